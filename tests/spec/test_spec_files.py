import numpy as np
import pytest

import tailhedge as th
from tailhedge.cli.init import EXAMPLES
from tailhedge.spec.files import to_toml
from tailhedge.spec.overrides import parse_overrides

REFERENCE = EXAMPLES["reference"]


def load(*settings):
    return th.load_spec(REFERENCE, parse_overrides(list(settings)))


def test_overrides_are_toml_or_bare_strings():
    spec = load("book.0.strike=105", "training.effort=quick", "policy.hidden=[4, 8]", "name=a=b")
    assert (spec.book[0].strike, spec.training.effort) == (105.0, "quick")
    assert (spec.policy.hidden, spec.name) == ((4, 8), "a=b")


def test_overriding_a_kind_drops_the_files_keys_that_only_the_old_kind_had():
    assert load("risk.measure=quadratic").risk == th.Quadratic()
    assert load("risk.aversion=2", "risk.measure=entropic").risk == th.Entropic(2)
    assert load("book.0.type=variance_swap").book == (th.VarianceSwap(quantity=-1),)
    assert load("book.0.type=put").book == (th.Put(100, quantity=-1),)
    with pytest.raises(th.InputError, match=r"risk\.level: unknown key"):
        load("risk.level=0.9", "risk.measure=entropic")


def test_waiving_the_closing_trade_covers_a_hedge_with_its_own_costs():
    own = "hedges=[{type='spot', costs={proportional=0.01}}]"
    assert load(own).hedge_costs == [th.Costs(0.01)]
    assert load(own, "costs.unwind=false").hedge_costs == [th.Costs(0.01, unwind=False)]


def test_overrides_can_add_a_leg_and_a_range():
    spec = load(
        "book.1.type=put", "book.1.strike=90", "book.1.quantity=2", "ranges.book.0.strike=[95, 105]"
    )
    assert spec.book[1] == th.Put(90, quantity=2)
    assert spec.ranges == {"book.0.strike": (95, 105)}
    assert load('ranges."book.0.strike"=[95, 105]').ranges == spec.ranges


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("market.volatility=-0.2", "market.volatility: should be greater than 0, got -0.2"),
        ("market.volatility=20", "market.volatility: should be a fraction under 5 (write 0.20"),
        ("market.volatility=nan", "market.volatility: should be a finite number"),
        ("market.volatility=true", "market.volatility: true and false are not"),
        ("market.volatilty=0.3", "market.volatilty: unknown key; did you mean 'volatility'?"),
        ("market.model=gmb", "market.model: unknown name 'gmb'; did you mean 'gbm'?"),
        ("market.rate=4.5", "market.rate: should be a fraction under 1"),
        ("risk.level=1", "risk.level: should be at least 0.5 and less than 1"),
        ("risk.level=0.05", "(0.95 is the worst 5%)"),
        ("schedule.steps=0", "schedule.steps: should be greater than 0"),
        ("schedule.steps=2.5", "schedule.steps: should be a valid integer"),
        ("schedule.steps=1000000", "schedule.steps: should be less than or equal to 10000"),
        ("costs.proportional=10", "write 0.001 for 10 bp"),
        ("cost.proportional=0", "cost: unknown key; did you mean 'costs'?"),
        ("book.0.strike=0", "book.0.strike: should be greater than 0"),
        ("book.5.strike=1", "book.5.strike: '5' should be a position"),
        ("book.1.type=put", "book.1.quantity: this key is required"),
        (f"book.0.expiry={10**30}", "book.0.expiry: should be less than"),
        ("book.0.asset=1", "book.0.asset: the market has 1"),
        ("seed.x=1", "seed.x: 'x' cannot be set"),
        ("market=3", "market: should be a table"),
        ("policy.features=['delat']", "policy.features.0: unknown feature (did you mean 'delta'?)"),
        ("training.effort=fast", "training.effort: should be 'quick', 'default' or 'thorough'"),
        ("training.epochs=3", "training.epochs: this is for stored paths"),
        ("hedges=[{type='call', strike=100, expiry=3}]", "hedges.0.expiry: a hedge must last"),
        ("limits.max_trade=[1, 2]", "limits.max_trade: give one number, or one for each of the 1"),
        ("ranges.market.volatility=[0.1, 20]", "ranges.market.volatility: should be a fraction"),
        ("ranges.market.vol=[0.1, 0.2]", "ranges.market.vol: there is no 'vol' here"),
        ("ranges.seed=[1, 2]", "ranges.seed: only keys under market, book, costs"),
        ("oops", "--set takes key=value"),
    ],
)
def test_bad_values_name_their_key(setting, message):
    with pytest.raises(th.InputError) as error:
        load(setting).resolved()
    assert message in str(error.value)


def test_python_objects_are_checked_like_files():
    with pytest.raises(th.InputError, match="volatility: should be a fraction"):
        th.GBM(volatility=20)
    assert th.GBM(np.float32(50), volatility=np.array(0.25)) == th.GBM(50, volatility=0.25)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_spec_reads_the_same_as_editors_save_it(tmp_path, encoding, newline):
    spec = load("name=Zürich – März").resolved()  # noqa: RUF001
    (tmp_path / "spec.toml").write_text(to_toml(spec), encoding=encoding, newline=newline)
    assert th.load_spec(tmp_path / "spec.toml") == spec


def test_a_specs_encoding_is_never_guessed(tmp_path):
    file, text = tmp_path / "spec.toml", REFERENCE.read_text()
    file.write_text(f'name = "{"喇噶殆酬" * 3}"\n{text}', encoding="utf-8")
    assert th.load_spec(file).name == "喇噶殆酬" * 3
    file.write_text(f'\nname = "Zürich"\n{text}', encoding="cp1252")
    with pytest.raises(th.InputError, match=r"spec\.toml, line 2: .*save it as UTF-8"):
        th.load_spec(file)


def test_broken_toml_names_the_file_and_line(tmp_path):
    (tmp_path / "spec.toml").write_text("seed = 1\n[market]\nvolatility = 0,2\n")
    with pytest.raises(th.InputError, match=r"spec\.toml is not valid TOML.*line 3"):
        th.load_spec(tmp_path / "spec.toml")


@pytest.mark.parametrize("name", ["reference", "classic"])
def test_examples_are_the_known_problems(shared, name):
    assert th.load_spec(EXAMPLES[name]) == th.load_spec(shared / "specs" / f"{name}.toml")


def test_an_override_of_the_source_of_prices_displaces_the_other(tmp_path):
    path = tmp_path / "agent.toml"
    path.write_text('[history]\nsample = "sp500"\n')
    spec = th.load_agent_spec(path, {"history.prices": "bars.csv"})
    assert (spec.history.prices, spec.history.sample) == (tmp_path / "bars.csv", None)
    assert spec.changed({"history.sample": "nasdaq"}).history.prices is None
    with pytest.raises(th.InputError, match=r"history\.sample"):
        th.load_agent_spec(path, {"history.prices": "bars.csv", "history.sample": "vix"})


def test_a_tilde_that_names_no_user_is_part_of_the_name(tmp_path):
    (tmp_path / "agent.toml").write_text('[history]\nprices = "~$bars.csv"\n')
    assert th.load_agent_spec(tmp_path / "agent.toml").history.prices == tmp_path / "~$bars.csv"
