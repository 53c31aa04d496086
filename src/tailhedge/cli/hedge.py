"""`tailhedge run` and `tailhedge score`."""

from pathlib import Path

from tailhedge.cli.init import EXAMPLES
from tailhedge.cli.options import (
    Device,
    DeviceChoice,
    Json,
    Out,
    Overwrite,
    Resume,
    RunFolder,
    Seeds,
    Set,
    SpecOrReference,
)
from tailhedge.cli.report import write_report
from tailhedge.cli.terminal import note, print_json, print_table, progress_bar
from tailhedge.errors import InputError
lazy import tailhedge
lazy from tailhedge.checkpoints import unfinished
lazy from tailhedge.compute.cache import enable_compile_cache
lazy from tailhedge.compute.devices import on_device
lazy from tailhedge.report.hedge.advice import advice_texts
lazy from tailhedge.report.hedge.seeds import seeds_section
lazy from tailhedge.report.hedge.verdict import FALLBACK, price_line, scores_table
lazy from tailhedge.spec.files import to_toml
lazy from tailhedge.spec.overrides import parse_overrides
lazy from tailhedge.storage import claim_folder
lazy from tailhedge.studies.run import Run


def run(
    spec: SpecOrReference = None,
    settings: Set = None,
    seeds: Seeds = 1,
    out: Out = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
    device: Device = DeviceChoice.auto,
    json: Json = False,
) -> None:
    """Learn a hedge, then score it and the baselines on unseen paths."""

    problem = tailhedge.load_spec(spec or EXAMPLES["reference"], parse_overrides(settings))
    folder = claim_folder(out, overwrite, resume)
    enable_compile_cache()
    with unfinished(folder, to_toml(problem), resume, overwrite) as checkpoints:
        with progress_bar() as progress:
            result = tailhedge.run(
                problem, device=device, checkpoints=checkpoints, progress=progress
            )
            if seeds > 1:
                result = tailhedge.repeat(result, seeds, progress=progress)
        result.save(folder, overwrite)
    _present(result, folder, json, full=problem.training.effort != "quick")


def score(
    run: RunFolder,
    settings: Set = None,
    out: Out = None,
    overwrite: Overwrite = False,
    device: Device = DeviceChoice.auto,
    json: Json = False,
) -> None:
    """Use a policy that was trained over ranges at another point of them, as a new run."""

    values, folder = parse_overrides(settings), claim_folder(out, overwrite)
    if not values:
        raise InputError("name the point with --set, as in --set book.0.strike=95")
    enable_compile_cache()
    result = tailhedge.load(run).at(values, device)
    result.save(folder, overwrite)
    _present(result, folder, json, full=False)


def _present(result: Run, folder: Path, json: bool, full: bool) -> None:

    if json:
        print_json(result.summary())
    else:
        _print_results(result)
    if result.fit.history.kept == "fallback":
        note(FALLBACK)
    with on_device(result.device):
        write_report(folder, lambda: tailhedge.hedge_report(result, full))


def _print_results(result: Run) -> None:

    table = scores_table(result, brief=True)
    print_table(table.title, table.header, table.cells)
    print(price_line(result))
    for paragraph in advice_texts(result):
        print(paragraph.text)
    if result.seeds:
        print(seeds_section(result, result.seeds).text)
    print(
        "Compiled in {compile:.1f} s and trained in {train:.1f} s".format(**result.seconds),
        f"on the {result.device.upper()}.",
    )
