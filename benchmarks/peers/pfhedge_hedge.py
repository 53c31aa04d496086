"""Train pfhedge with the best of its settings tried, then hedge the given paths."""

import json
import sys
import time

began = time.perf_counter()

import numpy as np  # noqa: E402
import torch  # noqa: E402
from pfhedge import instruments, nn  # noqa: E402
from pfhedge_market import stock_of, years  # noqa: E402

job = json.loads(sys.argv[1])
torch.manual_seed(job["seed"])
(model, terms), (payoff, clauses) = job["market"], job["payoff"]
stock = stock_of(model, terms | {"cost": job["cost"]})
option = getattr(instruments, payoff)(stock, maturity=years(job["steps"]), **clauses)
if "start" in clauses:
    # pfhedge pays on the return since the start; the usual contract pays on the price.
    start = int(clauses["start"] * 252)
    option.add_clause("price", lambda option, paid: paid * stock.spot[:, start])
hedger = nn.Hedger(nn.MultiLayerPerceptron(), job["features"], nn.ExpectedShortfall(0.05))
hedger.compute_loss(option, n_paths=8)  # sizes the lazy first layer
assert stock.spot.shape[1] == job["steps"] + 1

ready = time.perf_counter()
optimiser = torch.optim.Adam(hedger.parameters(), lr=0.005)
hedger.fit(
    option, n_epochs=1000, n_paths=2048, optimizer=optimiser, validation=False, verbose=False
)
done = time.perf_counter()

for name, series in np.load(job["paths"]).items():
    stock.register_buffer(name, torch.as_tensor(series))
if "skew" in terms:
    stock.register_buffer("volatility", stock.sigma_fn(0, stock.spot))
with torch.no_grad():
    np.save(job["positions"], hedger.compute_hedge(option)[:, 0, :-1].numpy())
print(json.dumps({"train": done - ready, "total": done - began}))
