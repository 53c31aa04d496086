"""Time pfhedge's simulation of each market at each size."""

import json
import sys
import timeit
from functools import partial

from pfhedge_market import stock_of, years

job, seconds = json.loads(sys.argv[1]), {}
for name, (model, terms) in job["markets"].items():
    stock = stock_of(model, terms)
    seconds[name] = []
    for paths, steps in job["sizes"]:
        draw = partial(stock.simulate, n_paths=paths, time_horizon=years(steps))
        draw()
        assert stock.spot.shape == (paths, steps + 1)
        calls, total = timeit.Timer(draw).autorange()
        seconds[name].append(total / calls)
print(json.dumps(seconds))
