"""Values that Python itself cannot parse, copy or print get a message."""

from pathlib import Path

import pytest

import tailhedge as th

DIGITS = "7" * 6000
VALUES = {
    "lists": ("[" * 2000 + "]" * 2000, "nested over 32 deep"),
    "fewer lists": ("[" * 300 + "]" * 300, "nested over 32 deep"),
    "tables": ("{a = " * 2000 + "1" + "}" * 2000, "nested over 32 deep"),
    "dots": ("{" + "a." * 2000 + "a = 1}", "nested over 32 deep"),
    "integer": (DIGITS, "over 100 digits"),
    "hexadecimal": (f"0x{DIGITS}", "over 100 digits"),
    "in a list": (f"[1, -{DIGITS[:400]}]", "over 100 digits"),
}


@pytest.fixture
def refusal(command):
    command("init", "reference")

    def refuse(*arguments):
        code, output, errors = command(*arguments)
        assert (code, output, errors.count("\n")) == (2, "", 1)
        return errors

    return refuse


@pytest.mark.parametrize(("value", "cause"), VALUES.values(), ids=VALUES)
def test_in_a_file_or_an_option(refusal, value, cause):
    Path("large.toml").write_text(f"seed = {value}")
    assert cause in refusal("run", "large.toml")
    assert cause in refusal("run", "reference.toml", "--set", f"seed={value}")
    assert cause in refusal("sweep", "reference.toml", "--over", f"seed=1,{value}")


def test_in_a_key(refusal):
    assert "nested over" in refusal("run", "reference.toml", "--set", "a." * 2000 + "a=1")
    assert "a position" in refusal("run", "reference.toml", "--set", f"book.{DIGITS}.strike=1")


@pytest.mark.parametrize(
    "formula",
    [
        DIGITS,
        DIGITS[:1900],
        f"prices[{DIGITS[:1900]}]",
        "-" * 1990 + "1",
        "(" * 990 + "1" + ")" * 990,
    ],
    ids=range(5),
)
def test_in_a_formula(refusal, formula):
    leg = f'book.0={{type = "path_payoff", quantity = 1, formula = "{formula}"}}'
    assert "book.0.formula" in refusal("run", "reference.toml", "--set", leg)


def test_from_python():
    with pytest.raises(th.InputError, match="steps has an integer of over 100 digits"):
        th.Schedule(steps=10**6000)
