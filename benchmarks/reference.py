"""The reference problem: how near the optimum each effort gets, and how fast beside pfhedge."""

import statistics
import tempfile

from harness import EXAMPLES, NO_ROBUST, Timed, command, parser, row, table
from rival import Result, pfhedge

import tailhedge as th

EFFORTS = "quick", "default", "thorough"
TIMED = {
    "quick": (3, ["training.effort=quick"]),
    "default": (1, []),
    "default, no robust": (1, ["robust.enabled=false"]),
    "thorough, no robust": (1, ["training.effort=thorough", "robust.enabled=false"]),
}
"""Each run's timings in a round, and its settings."""
ROUNDS = 3
"""The peer's runs and ours alternate, so that a slow spell of the machine falls on both."""
TAILS = "cvar95", "cvar99", "cvar999"


def cold_and_warm(settings: list[str]) -> tuple[Timed, Timed]:
    with tempfile.TemporaryDirectory() as folder:
        run = "run", "--json", *(f"--set={each}" for each in settings), f"--out={folder}/run"
        return command(*run, cache=folder), command(*run, "--overwrite", cache=folder)


def speed(peers: str) -> None:
    spec, rivals = th.load_spec(EXAMPLES["reference"]), []
    pairs: dict[str, list[tuple[Timed, Timed]]] = {effort: [] for effort in TIMED}
    for _ in range(ROUNDS):
        rivals.append(pfhedge(peers, spec, ("BrownianStock", {"sigma": 0.2, "mu": 0.05})))
        for effort, (repeats, settings) in TIMED.items():
            pairs[effort] += [cold_and_warm(settings) for _ in range(repeats)]
    rival = Result(*map(statistics.median, zip(*rivals, strict=True)))
    table("", "CVaR 95%", "cold command", "warm cache", "training alone", "peak memory")
    row("pfhedge", f"{rival.risk:.3f}", f"{rival.total:.1f} s", "", f"{rival.train:.1f} s", "")
    for effort in TIMED:
        cold, warm = zip(*pairs[effort], strict=True)
        times = (
            (statistics.median(each.seconds for each in cold), rival.total),
            (statistics.median(each.seconds for each in warm), rival.total),
            (statistics.median(each.json["seconds"]["train"] for each in cold), rival.train),
        )
        risk = cold[0].json["strategies"]["learned"]["cvar95"]
        cells = (f"{ours:.2f} s, {theirs / ours:.1f}x" for ours, theirs in times)
        row(effort, f"{risk:.3f}", *cells, f"{cold[0].megabytes:.0f} MB")


def quality() -> None:
    table("seeds 1, 2 and 3", "CVaR 95%", "CVaR 99%", "CVaR 99.9%")

    def scores(name: str, strategy: str, runs: list[th.Run]) -> None:
        figures = ([getattr(run.scores[strategy], key) for run in runs] for key in TAILS)
        row(name, *(", ".join(f"{figure:.3f}" for figure in seeds) for seeds in figures))

    def repeated(example: str, **settings: str) -> list[th.Run]:
        spec = th.load_spec(EXAMPLES[example], settings | {"evaluation.paths": 10**6})
        return [th.run(spec, seed=seed, robust=NO_ROBUST) for seed in (1, 2, 3)]

    for effort in EFFORTS:
        runs = repeated("reference", **{"training.effort": effort})
        scores(effort, "learned", runs)
    for baseline in ("delta", "whalley_wilmott", "rule"):
        scores(baseline, baseline, runs)
    scores("classic recipe", "learned", repeated("classic"))


if __name__ == "__main__":
    options = parser(__doc__, peers=True)
    options.add_argument("--only", choices=["speed", "quality"])
    chosen = options.parse_args()
    if chosen.only != "quality":
        speed(chosen.peers)
    if chosen.only != "speed":
        quality()
