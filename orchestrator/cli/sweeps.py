"""Commands that train, and those that show what is shipped."""

import shlex
import traceback
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.cli.options import Overrides, format_program_name, print_json
from trials.errors import InputError

if TYPE_CHECKING:
    from orchestrator.workflows.planning import Request


def sweep(
    sweep: str,
    /,
    *overrides: Overrides,
    out: Path | None = None,
    features: Path | None = None,
    allow_departures: bool = False,
    dry_run: bool = False,
    json: bool = False,
    download_only: bool = False,
    rehearse: bool = False,
    debug: bool = False,
) -> int:
    """Run a sweep's missing cells, and write its tables.

    Parameters
    ----------
    sweep
        A YAML file, or a shipped name such as demo, all or m2df/table6.
    overrides
        Settings such as profile=quick, train.epochs=2 or grid.seed=[1,2].
    out
        The output directory. The default is runs/NAME.
    features
        A feature cache that several sweeps share.
    allow_departures
        Continue with substitutes for what is missing, and footnote them.
    dry_run
        Show cells, settings with their sources, features and unmet needs, and run nothing.
    json
        With --dry-run, print JSON.
    download_only
        Fill the model cache, for nodes that have no internet.
    rehearse
        Run each model and extractor for a few steps, forecast the sweep's time, and keep nothing.
    debug
        Run the first cell on a few posts in this process, where breakpoints and prints work, and keep nothing.
    """
    from orchestrator.cli import display
    from orchestrator.workflows.planning import Request, get_default_out
    from orchestrator.workflows.sweep import download_models, preview_sweep, run_sweep

    request = Request(sweep, overrides, out or get_default_out(sweep), features, allow_departures)
    modes = {"--dry-run": dry_run, "--download-only": download_only, "--rehearse": rehearse, "--debug": debug}
    if sum(modes.values()) > 1:
        raise InputError(f"{' and '.join(name for name, is_set in modes.items() if is_set)} exclude each other")
    if json and not dry_run:
        raise InputError("--json goes with --dry-run")
    if dry_run:
        preview = preview_sweep(request)
        if json:
            print_json(preview.model_dump())
        else:
            display.print_preview(preview)
        return 0
    if download_only:
        download_models(request)
        return 0
    if debug:
        _debug_first_cell(request)
        return 0
    if rehearse:
        from orchestrator.workflows.rehearse import run_rehearsal

        rehearsal = run_rehearsal(request)
        display.print_rehearsal(rehearsal)
        return int(bool(rehearsal.failures))
    store, plan = run_sweep(request)
    display.print_tables(store, plan.tables)
    has_unfinished_cells = display.print_unfinished_cells([store.get(cell) for cell in plan.cells])
    print(f"\nTables and report.html are in {store.out}. To compare runs in MLflow:")
    print(f"  {format_program_name()} ui {shlex.quote(str(request.out))}")
    return int(has_unfinished_cells)


def _debug_first_cell(request: "Request") -> None:
    from orchestrator.cli import display
    from orchestrator.workflows.debug import DebugPrediction, open_debug_session

    with open_debug_session(request) as session:
        try:
            predictions = session.run()
        except (InputError, OSError):  # `main` would print only their messages
            traceback.print_exc()
            raise
    rows = ([post.text, "; ".join(post.gold), "; ".join(post.predicted)] for post in predictions)
    display.print_table(DebugPrediction._fields, rows)
    print("The cell runs. Nothing was written.")


def tune(
    sweep: str,
    /,
    *overrides: Overrides,
    out: Path | None = None,
    features: Path | None = None,
    allow_departures: bool = False,
    overwrite: bool = False,
) -> int:
    """Choose among a sweep's `search` on dev, and write best.yaml. The test split is never read.

    Parameters
    ----------
    sweep
        A YAML file with `search`, and one model, task and dataset.
    overrides
        Settings such as trials=30 or profile=quick.
    out
        The output directory. The default is runs/NAME-tune.
    features
        A feature cache that several sweeps share.
    allow_departures
        Continue with substitutes for what is missing.
    overwrite
        Replace best.yaml even if it is not an unchanged earlier output.
    """
    from orchestrator.cli import display
    from orchestrator.workflows.planning import Request
    from orchestrator.workflows.tune import run_tune

    out = out or Path("runs") / f"{Path(sweep).stem}-tune"
    trials = run_tune(Request(sweep, overrides, out, features, allow_departures), overwrite)
    display.print_trials(trials)
    best_path = shlex.quote(str(out / "best.yaml"))
    print("To train the best with several seeds, and score it on test:")
    print(f"  {format_program_name()} sweep {best_path} 'seed=[1,2,3]'")
    return int((trials["state"] == "failed").any())


def show(sweep: str, /) -> None:
    """Print a shipped sweep's file, as a start for your own or to see what `extends` builds on.

    Parameters
    ----------
    sweep
        A shipped name such as m2df/table5. `mabsa list` has them all.
    """
    from orchestrator.settings.sweeps import read_sweep_text

    print(read_sweep_text(sweep), end="")


def list_all() -> None:
    """List sweeps, models, strategies and profiles."""
    from orchestrator.cli import display

    display.print_catalog()
