"""The Python functions that run sweeps and searches."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from orchestrator.results.spreadsheet import build_results_frame
from orchestrator.settings.layers import flatten
from orchestrator.settings.sweeps import read_sweep_text
from orchestrator.workflows.api.arguments import (
    PathLike,
    Settings,
    create_temp_directory,
    format_overrides,
    infer_image_option,
)
from orchestrator.workflows.debug import open_debug_session
from orchestrator.workflows.planning import Request, get_default_out
from orchestrator.workflows.sweep import run_sweep


class UnfinishedError(RuntimeError):
    """Raised when cells of a sweep failed or were interrupted. `results` still returns the finished cells."""


def sweep(
    name: PathLike,
    settings: Settings = None,
    *,
    out: PathLike | None = None,
    features: PathLike | None = None,
    allow_departures: bool = False,
    debug: bool = False,
) -> pd.DataFrame:
    """Train the missing cells of a sweep, and write its tables and report.

    Args:
        name: A YAML file, or the name of a shipped sweep such as `demo` or `m2df/table6`.
        settings: Overrides of the sweep's settings, nested or with dotted keys. A dataset's file may be a DataFrame.
        out: The output directory. Its finished cells are not trained again. The default is `runs/NAME`.
        features: A feature cache that several sweeps share. The default is one inside `out`.
        allow_departures: Whether to substitute for missing requirements, and record the substitutions as departures.
        debug: Whether to run only the first cell, on a few training posts and in this process. Nothing is written, and
            an error of the model's code propagates unchanged.

    Returns:
        This sweep's rows of `results.csv`, one for each cell. With `debug`, a row for each of those posts, with its
        `text` and its `gold` and `predicted` aspects.

    Raises:
        InputError: If a setting or a dataset is invalid, a requirement is unmet, or another sweep is running in `out`.
        UnfinishedError: If a cell failed or was interrupted. The same call resumes the sweep.
        ConnectionError: If Ray does not start, or the cluster cannot be reached.
    """
    out = out or get_default_out(str(name))
    if debug:
        with create_temp_directory() as temp_directory:
            request = _build_request(name, settings, temp_directory, features, allow_departures)
            return _debug_first_cell(replace(request, out=Path(out)))
    store, plan = run_sweep(_build_request(name, settings, out, features, allow_departures))
    unfinished = [stored for stored in map(store.get, plan.cells) if stored.failure or not stored.result]
    if unfinished:
        causes = [f"{stored.cell.title}: {stored.failure or 'unfinished'}" for stored in unfinished]
        raise UnfinishedError("\n".join(causes))
    frame = build_results_frame(store)
    return frame[frame["cell"].isin(plan.cells)].reset_index(drop=True)


def tune(
    name: PathLike,
    settings: Settings = None,
    *,
    out: PathLike,
    features: PathLike | None = None,
    allow_departures: bool = False,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Search a sweep's `search` space on the dev split, and write `best.yaml` and `trials.csv` to `out`.

    The test split is never read.

    Args:
        name: A YAML file with `search`, and one model, task, dataset and strategy.
        settings: Overrides of the sweep's settings, nested or with dotted keys. A dataset's file may be a DataFrame.
        out: The output directory. A search that it already holds is resumed.
        features: A feature cache that several sweeps share. The default is one inside `out`.
        allow_departures: Whether to substitute for missing requirements, and record the substitutions as departures.
        overwrite: Whether to replace `best.yaml` even if it is not an unchanged earlier output.

    Returns:
        A row for each trial, with its searched values, `cell`, `state`, `dev_score` and `steps`. Finished trials come
        first, in descending order of `dev_score`. With several seeds, that is their mean, beside `dev_deviation`.

    Raises:
        InputError: If a setting, the search space or a dataset is invalid, a requirement is unmet, `out` is locked or
            holds a `best.yaml` that `tune` did not write, or no trial finished.
        ConnectionError: If Ray does not start, or the cluster cannot be reached.
    """
    from orchestrator.workflows.tune import run_tune

    return run_tune(_build_request(name, settings, out, features, allow_departures), overwrite)


def show(name: str) -> str:
    """Return the file of a shipped sweep.

    Args:
        name: The name of a shipped sweep, such as `m2df/table5`.

    Returns:
        The file's YAML text.

    Raises:
        InputError: If no sweep has that name.
    """
    return read_sweep_text(name)


def _debug_first_cell(request: Request) -> pd.DataFrame:
    with open_debug_session(request) as session:
        return pd.DataFrame(session.run())


def _build_request(
    name: PathLike, settings: Settings, out: PathLike, features: PathLike | None, allow_departures: bool
) -> Request:
    """Build a `Request`. DataFrames are saved in the output directory, since `best.yaml` refers to their files."""
    flat_settings = flatten(settings or {})
    for key, value in list(flat_settings.items()):
        section, _, option = key.rpartition(".")
        if section.startswith("datasets.") and option in ("train", "dev", "test"):
            defaults = {f"{section}.{default_key}": path for default_key, path in infer_image_option(value).items()}
            flat_settings = defaults | flat_settings
    overrides = format_overrides(flat_settings, Path(out).absolute() / "frames")
    return Request(str(name), overrides, Path(out), Path(features) if features else None, allow_departures)
