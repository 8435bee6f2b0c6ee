"""Commands that export a trained model and use it."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from orchestrator.cli.options import (
    NO_SIDE_FILES,
    Classes,
    Columns,
    Format,
    Labels,
    Overwrite,
    Plugin,
    SideFiles,
    print_json,
)

TaskName = Literal["mate", "masc", "jmasa"]
TrustCode = Annotated[bool, Parameter(help="Run the plug-in that the export holds, in place of --plugin.")]


def export(directory: Path, /, *cells: Annotated[str, Parameter(name="CELL")], to: Path) -> None:
    """Save a finished cell as a self-contained model. Several become one ensemble.

    Parameters
    ----------
    directory
        A sweep's output directory.
    cells
        An id from results.csv or its first letters, or the name of a table's row. The default is the best cell on dev.
    to
        The new directory to write.
    """
    from orchestrator.workflows.export import export_cell

    for stored in export_cell(directory, cells or None, to):
        print(f"Exported {stored.cell.id} ({stored.cell.title}) to {to}", file=sys.stderr)


def predict(
    directory: Path,
    file: Path,
    /,
    *,
    out: Path | None = None,
    overwrite: Overwrite = False,
    images: Path | None = None,
    task: TaskName | None = None,
    files: SideFiles = NO_SIDE_FILES,
    columns: Columns = None,
    format: Format = None,
    plugin: Plugin = None,
    trust_code: TrustCode = False,
) -> int:
    """Label the posts of a file. A row that cannot be predicted gets an error, and the exit code is 1.

    Parameters
    ----------
    directory
        An exported model.
    file
        Posts with text and image, and for masc the aspect.
    out
        A .csv or .jsonl file to write. The default is JSON Lines on standard output.
    images
        The directory of the images. The default is beside the file, or images/ there.
    task
        With masc, a jmasa model labels the given aspects. The default is the task that it was trained on.
    """
    from orchestrator.planning.datasets import parse_dataset_files
    from orchestrator.workflows.predict import FilePrediction, create_output_file, write_predictions
    from trials.networks.hardware import configure_allocator

    configure_allocator()
    output = create_output_file(out, file, overwrite) if out else None
    dataset_files = parse_dataset_files(path=file, images=images, columns=columns, format=format, **asdict(files))
    file_prediction = FilePrediction(
        directory, dataset_files, [plugin] if plugin else [], task=task, trust_code=trust_code
    )
    write_predictions(file_prediction, output)
    return int(file_prediction.error_count > 0)


def evaluate(
    *sources: Annotated[Path, Parameter(name="SOURCE")],
    on: Path,
    against: Path | None = None,
    json: bool = False,
    out: Path | None = None,
    overwrite: Overwrite = False,
    images: str | None = None,
    task: TaskName | None = None,
    files: SideFiles = NO_SIDE_FILES,
    columns: Columns = None,
    format: Format = None,
    classes: Classes = None,
    labels: Labels = None,
    plugin: Plugin = None,
    trust_code: TrustCode = False,
) -> None:
    """Score an export or a file of predictions on labelled posts. Several are ensembled.

    Parameters
    ----------
    sources
        An export, predict's output, a cell's predictions.jsonl, or one label a line in the labelled file's order.
    on
        The labelled file.
    against
        Another source, as a baseline. Each gain over it gets a 95% interval.
    json
        Print JSON.
    out
        A CSV sheet to write, with each aspect's gold label, prediction and probabilities.
    images
        The directory of the images. With none or swapped instead, the scores show whether the model uses them.
    task
        What the sources are scored on. The default is their own task. With masc, a jmasa export labels the aspects.
    """
    from orchestrator.cli import display
    from orchestrator.workflows.api import models as api

    options = {"images": images, "columns": columns, "format": format, "classes": classes, "labels": labels}
    scores = api.evaluate(
        *sources,
        on=on,
        against=against,
        out=out,
        overwrite=overwrite,
        task=task,
        plugins=[plugin] if plugin else [],
        trust_code=trust_code,
        **options | asdict(files),
    )
    if json:
        print_json(scores)
        return
    display.print_scores(scores)
    if "comparison" in scores:
        rows = (
            [name, f"{gain['baseline']:.2f}", f"{gain['gain']:+.2f}", f"{gain['low']:+.2f} to {gain['high']:+.2f}"]
            for name, gain in scores["comparison"].items()
        )
        baseline_name = "baseline" if against else "real images"
        display.print_table(["score", baseline_name, "change", "95% interval over posts"], rows)
