"""A job's market, as one of pfhedge's instruments."""

from pfhedge import instruments


def stock_of(model, terms):
    """Local volatility comes as a level and a skew, since a job is JSON."""
    terms = dict(terms)
    if skew := terms.pop("skew", None):
        level = terms.pop("volatility")
        terms["sigma_fn"] = lambda time, spot: level * spot**skew
    return getattr(instruments, model)(dt=1 / 252, **terms)


def years(steps):
    """A hair short, or rounding adds a date."""
    return steps / 252 - 1e-9
