"""Time pfhedge's simulation of each market at each size."""

import json
import sys
import timeit
from functools import partial

from pfhedge import instruments

job, seconds = json.loads(sys.argv[1]), {}
for name, (model, terms) in job["markets"].items():
    if skew := terms.pop("skew", None):
        level = terms.pop("volatility")
        terms["sigma_fn"] = lambda time, spot, level=level, skew=skew: level * spot**skew
    stock = getattr(instruments, model)(dt=1 / 252, **terms)
    seconds[name] = []
    for paths, steps in job["sizes"]:
        # A hair under the horizon, or rounding adds a date.
        draw = partial(stock.simulate, n_paths=paths, time_horizon=steps / 252 - 1e-9)
        draw()
        assert stock.spot.shape == (paths, steps + 1)
        calls, total = timeit.Timer(draw).autorange()
        seconds[name].append(total / calls)
print(json.dumps(seconds))
