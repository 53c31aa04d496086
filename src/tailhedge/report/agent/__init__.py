"""The agent's results as sections, for the page and the terminal."""

lazy from tailhedge.report.agent.environment import env_report

__all__ = ["env_report"]
