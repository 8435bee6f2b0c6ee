"""The Python functions that export, apply and evaluate a model."""

import os
from collections.abc import Iterable, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

import pandas as pd

from orchestrator.planning.datasets import parse_dataset_files
from orchestrator.settings.schema import DatasetFiles
from orchestrator.workflows.api.arguments import Data, PathLike, Predictions, create_temp_directory, materialize_data
from orchestrator.workflows.evaluate import IMAGE_ABLATIONS, Evaluation, find_source_classes
from orchestrator.workflows.export import export_cell
from trials.cells.settings import Task
from trials.errors import InputError, create_unknown_name_error
from trials.storage.digests import compute_digest
from trials.storage.files import write_text

INPUT_OPTIONS = ("images", "captions", "descriptions", "faces", "regions", "columns", "format")


def export(out: PathLike, cell: str | Sequence[str] | None = None, *, to: PathLike) -> None:
    """Save finished cells as a self-contained directory that `Predictor` and MLflow load.

    Args:
        out: The output directory of a sweep.
        cell: A cell id from `results.csv`, a unique prefix of one, or the name of a table's row for its best seed on
            dev. A sequence of them, or an `ensemble` row, is exported as one ensemble.
            The default is the best cell on dev.
        to: The directory to write, which must be absent or empty.

    Raises:
        InputError: If `out` is not an output directory, `to` is neither absent nor empty, or a cell is unknown,
            ambiguous, repeated, unfinished or has no weights. Also if the cells' tasks differ, or if `cell` is None
            and `out` holds several tasks or datasets.
    """
    export_cell(Path(out), cell, Path(to))


def predict(
    export: PathLike,
    posts: Data,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    task: Task | None = None,
    plugins: Iterable[str] = (),
    trust_code: bool = False,
    **options: Any,
) -> pd.DataFrame | int:
    """Predict the aspects and polarities of posts with an exported model.

    Args:
        export: A directory that `mabsa.export` wrote.
        posts: A file or a DataFrame with `text`, optionally `image`, and for `masc` the `aspect`.
        out: A `.csv` or `.jsonl` file to write instead of returning the rows.
        overwrite: Whether to replace `out` even if it is not an unchanged earlier output.
        task: `"masc"` makes a `jmasa` model label the given aspects. The default is the task that it was trained on.
        plugins: The files or packages that define the model, if it is a plug-in.
        trust_code: Whether to run the plug-in that the export holds, in place of `plugins`.
        **options: `images`, `captions`, `faces`, `regions`, `columns` and `format`, as in `mabsa predict`.

    Returns:
        A row for each aspect of each input row, and one for an input row without any. The rows have the input's order
        and columns, and the index of a DataFrame. A post that cannot be predicted raises no exception: its row has the
        cause in `error`. If `out` is given, the result is the number of such posts.

    Raises:
        InputError: If `export` is not an exported model, `posts` or an option is invalid, the model cannot do
            `task`, or `out` has another suffix or may not be replaced.
    """
    from orchestrator.workflows.predict import (  # torch is slow to import
        FilePrediction,
        create_output_file,
        write_predictions,
    )

    with create_temp_directory() as temp_directory:
        path = materialize_data(posts, temp_directory)
        files = _parse_options(path, options, INPUT_OPTIONS, temp_directory)
        output = create_output_file(Path(out), path, overwrite) if out else None
        file_prediction = FilePrediction(
            Path(export), files, list(plugins), _get_base_directory(posts), task, trust_code
        )
        if output:
            write_predictions(file_prediction, output)
            return file_prediction.error_count
        numbered_rows = list(file_prediction.iter_rows())
    frame = pd.DataFrame([row for _, row in numbered_rows], columns=file_prediction.columns)
    if isinstance(posts, pd.DataFrame):
        input_rows = posts.take([line - 1 for line, _ in numbered_rows])
        frame.index = input_rows.index
        positions = {str(name): position for position, name in enumerate(posts.columns)}
        for output_name, name in file_prediction.formatter.input_names.items():  # JSON does not keep their dtypes
            frame[output_name] = input_rows.iloc[:, positions[name]].array
    return frame


def evaluate(
    *sources: Predictions,
    on: Data,
    against: Predictions | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    task: Task | None = None,
    plugins: Iterable[str] = (),
    trust_code: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Score exports or predictions on labelled posts. Several sources are ensembled.

    Args:
        *sources: Each is an export; the output of `predict` as a file, a DataFrame or a list of records; a cell's
            `predictions.jsonl`; or one label for each aspect of `on`, in order, as a file, a list, an array, a Series
            or a one-column DataFrame.
        on: The labelled file or DataFrame.
        against: A further source, as the baseline that `sources` are compared with.
        out: A CSV file to write, with each aspect's gold label, prediction and probabilities.
        overwrite: Whether to replace `out` even if it is not an unchanged earlier output.
        task: What the sources are scored on; the default is their own task. A `jmasa` source can be scored on `mate`,
            and a `jmasa` export also on `masc`.
        plugins: The files or packages that define the exported models, if they are plug-ins.
        trust_code: Whether to run the plug-ins that the exports hold, in place of `plugins`.
        **options: `images`, `captions`, `faces`, `regions`, `columns`, `format`, `classes` and `labels`, as in
            `mabsa evaluate`. `classes` defaults to those of an export or a cell among the sources. `images="none"`
            removes the images, and `images="swapped"` permutes them among the posts.

    Returns:
        `task`, `posts` (the number of posts), the task's scores in percent under their names in `results.csv`,
        `calibration_error` (None without confidences), and `per_class`, which maps each class to its `precision`,
        `recall`, `f1` and `gold` count. With `against`, or with `images` "none" or "swapped", `comparison` maps each
        score to its `baseline` value, the `gain` over it, and the `low` and `high` ends of the gain's 95% interval.

    Raises:
        InputError: If there is no source, a source or an option is invalid, the sources' tasks or classes differ,
            `on` has no labelled aspects, `images` is "none" or "swapped" beside `against` or for a source that is not
            an export, or `out` may not be replaced.
    """
    image_ablation = options.pop("images") if options.get("images") in IMAGE_ABLATIONS else None
    with create_temp_directory() as temp_directory:
        path = materialize_data(on, temp_directory)
        source_paths = [_materialize_predictions(source, temp_directory) for source in sources]
        baseline_path = None if against is None else _materialize_predictions(against, temp_directory)
        if options.get("classes") is None:
            options["classes"] = find_source_classes([*source_paths, baseline_path] if baseline_path else source_paths)
        files = _parse_options(path, options, (*INPUT_OPTIONS, "classes", "labels"), temp_directory)
        evaluation = Evaluation(files, task, image_ablation, list(plugins), _get_base_directory(on), trust_code)
        return evaluation.run(source_paths, Path(out) if out else None, overwrite, baseline_path)


def _materialize_predictions(source: Predictions, directory: Path) -> Path:
    """Return the path of `source`. Records are saved as JSON Lines, and labels one a line, a missing one blank."""
    if isinstance(source, str | os.PathLike):
        return Path(source)
    if not isinstance(source, Iterable) or isinstance(source, Mapping | Set):
        raise InputError(f"a source must be a path, a DataFrame or a sequence, not {type(source).__name__}")
    values = source if isinstance(source, pd.DataFrame) else _to_list(source)
    frame = pd.DataFrame(values)
    if frame.shape[1] > 1:
        if isinstance(frame.columns, pd.RangeIndex):
            raise InputError(f"a source must have one label for each aspect, but its shape is {frame.shape}")
        return materialize_data(frame, directory)
    text = "".join("\n" if pd.isna(label) else f"{label}\n" for label in frame.to_numpy().ravel())
    path = directory / f"labels-{compute_digest(text)[:8]}.txt"
    write_text(path, text)
    return path


def _to_list(values: Iterable[Any]) -> list[Any]:
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _parse_options(path: Path, options: dict[str, Any], names: Sequence[str], directory: Path) -> DatasetFiles:
    """Parse the `options` of the file at `path`, which must be among `names`. DataFrames are saved in `directory`."""
    values = {}
    for name, value in options.items():
        if name not in names:
            raise create_unknown_name_error("option", name, names)
        values[name] = materialize_data(value, directory) if isinstance(value, pd.DataFrame) else value
    return parse_dataset_files(path=path, **values)


def _get_base_directory(data: Data) -> Path | None:
    return Path.cwd() if isinstance(data, pd.DataFrame) else None
