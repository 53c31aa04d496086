"""Learn trading decisions under costs, and see whether they can be trusted."""

import importlib
from typing import TYPE_CHECKING

lazy from tailhedge.agent.audit import AgentAudit, DeadTermError, audit_agent
lazy from tailhedge.agent.reward import Reward, RewardTerm
lazy from tailhedge.agent.run import AgentRun, load_agent, train_agent
lazy from tailhedge.agent.spec import Agent, AgentEvaluation, AgentSpec, load_agent_spec
lazy from tailhedge.agent.sweep import sweep_agent
lazy from tailhedge.agent.sweep_results import AgentSweep, load_agent_sweep
lazy from tailhedge.agent.trace import trace_agent
lazy from tailhedge.audit import HealthyRange
lazy from tailhedge.backtesting.result import Backtest, load_backtest
lazy from tailhedge.backtesting.run import backtest
lazy from tailhedge.backtesting.spec import BacktestSpec, load_backtest_spec
lazy from tailhedge.calibration.result import Calibration
lazy from tailhedge.calibration.run import calibrate
lazy from tailhedge.contracts import (
    Asian,
    Barrier,
    Basket,
    Call,
    CallHedge,
    Digital,
    European,
    FormulaLeg,
    ForwardStart,
    Future,
    Leg,
    Lookback,
    OneTouch,
    PathPayoff,
    Put,
    PutHedge,
    Spot,
    VarianceSwap,
    VarianceSwapHedge,
)
lazy from tailhedge.costs import Costs
lazy from tailhedge.data import read_prices
lazy from tailhedge.data.chains import read_chain
lazy from tailhedge.desk.book_reader import read_book
lazy from tailhedge.desk.desk import Desk, Refused
lazy from tailhedge.desk.legs import DatedOption
lazy from tailhedge.desk.rehearsal import rehearse
lazy from tailhedge.desk.results import Decision
lazy from tailhedge.desk.spec import DeskSpec, load_desk_spec
lazy from tailhedge.errors import InputError, TailhedgeError, TrainingError
lazy from tailhedge.hedging.marks import View
lazy from tailhedge.hedging.policies import (
    GRU,
    Anchored,
    Delta,
    NoHedge,
    PerStep,
    Policy,
    Rule,
    Shared,
    WhalleyWilmott,
)
lazy from tailhedge.hedging.problem import Problem
lazy from tailhedge.hedging.recipe import Training
lazy from tailhedge.hedging.robustness import Robustness
lazy from tailhedge.history import History
lazy from tailhedge.limits import Limits
lazy from tailhedge.markets import (
    CIR,
    GARCH,
    GBM,
    Heston,
    Historical,
    Kou,
    LocalVolatility,
    Market,
    Merton,
    RoughBergomi,
    StoredPaths,
    Vasicek,
)
lazy from tailhedge.report.agent.pages import agent_report, agent_sweep_report
lazy from tailhedge.report.backtest.page import backtest_report
lazy from tailhedge.report.calibration import calibration_report
lazy from tailhedge.report.hedge.run import hedge_report
lazy from tailhedge.report.hedge.sweep import sweep_report
lazy from tailhedge.risk import (
    OCE,
    CVaR,
    CVaRMix,
    Entropic,
    MeanStd,
    Quadratic,
    RiskMeasure,
    SemiQuadratic,
    cvar,
    value_at_risk,
)
lazy from tailhedge.schedule import Schedule
lazy from tailhedge.studies.audit import audit_hedge
lazy from tailhedge.studies.band import no_trade_band
lazy from tailhedge.studies.batch import batch
lazy from tailhedge.studies.export import export_pnl, pnl_frame
lazy from tailhedge.studies.inaction import inaction
lazy from tailhedge.studies.intervals import compare
lazy from tailhedge.studies.price import price
lazy from tailhedge.studies.run import Run, load, run
lazy from tailhedge.studies.seeds import repeat
lazy from tailhedge.studies.simulation import simulate
lazy from tailhedge.studies.spec import Evaluation, Spec, load_spec
lazy from tailhedge.studies.stress import Scenario, stress
lazy from tailhedge.studies.sweep import sweep
lazy from tailhedge.studies.sweep_results import Sweep, load_sweep
lazy from tailhedge.studies.trace import trace
lazy from tailhedge.valuation.calculator import black_scholes, implied_volatility

__all__ = [
    "CIR",
    "GARCH",
    "GBM",
    "GRU",
    "OCE",
    "Agent",
    "AgentAudit",
    "AgentEvaluation",
    "AgentRun",
    "AgentSpec",
    "AgentSweep",
    "Anchored",
    "Asian",
    "Backtest",
    "BacktestSpec",
    "Barrier",
    "Basket",
    "CVaR",
    "CVaRMix",
    "Calibration",
    "Call",
    "CallHedge",
    "Costs",
    "DatedOption",
    "DeadTermError",
    "Decision",
    "Delta",
    "Desk",
    "DeskSpec",
    "Digital",
    "Entropic",
    "European",
    "Evaluation",
    "FormulaLeg",
    "ForwardStart",
    "Future",
    "HealthyRange",
    "Heston",
    "Historical",
    "History",
    "InputError",
    "Kou",
    "Leg",
    "Limits",
    "LocalVolatility",
    "Lookback",
    "Market",
    "MeanStd",
    "Merton",
    "NoHedge",
    "OneTouch",
    "PathPayoff",
    "PerStep",
    "Policy",
    "Problem",
    "Put",
    "PutHedge",
    "Quadratic",
    "Refused",
    "Reward",
    "RewardTerm",
    "RiskMeasure",
    "Robustness",
    "RoughBergomi",
    "Rule",
    "Run",
    "Scenario",
    "Schedule",
    "SemiQuadratic",
    "Shared",
    "Spec",
    "Spot",
    "StoredPaths",
    "Sweep",
    "TailhedgeError",
    "Training",
    "TrainingError",
    "VarianceSwap",
    "VarianceSwapHedge",
    "Vasicek",
    "View",
    "WhalleyWilmott",
    "agent_report",
    "agent_sweep_report",
    "audit_agent",
    "audit_hedge",
    "backtest",
    "backtest_report",
    "batch",
    "black_scholes",
    "calibrate",
    "calibration_report",
    "compare",
    "cvar",
    "export_pnl",
    "hedge_report",
    "implied_volatility",
    "inaction",
    "load",
    "load_agent",
    "load_agent_spec",
    "load_agent_sweep",
    "load_backtest",
    "load_backtest_spec",
    "load_desk_spec",
    "load_spec",
    "load_sweep",
    "no_trade_band",
    "pnl_frame",
    "price",
    "read_book",
    "read_chain",
    "read_prices",
    "rehearse",
    "repeat",
    "run",
    "simulate",
    "stress",
    "sweep",
    "sweep_agent",
    "sweep_report",
    "trace",
    "trace_agent",
    "train_agent",
    "value_at_risk",
]

if not TYPE_CHECKING:
    # A lazy import would be listed by `dir`, and so break `help` without the `gym` extra.
    def __getattr__(name: str) -> object:
        if name == "gym":
            return importlib.import_module("tailhedge.gym")
        raise AttributeError(f"module 'tailhedge' has no attribute '{name}'")
