"""Commands that show and manage an output directory."""

from collections import Counter
from pathlib import Path


def status(directory: Path, /) -> None:
    """Show an output directory's progress, its running cells and its failures.

    Parameters
    ----------
    directory
        A sweep's output directory.
    """
    from orchestrator.cli import display
    from orchestrator.store.directory import Store
    from orchestrator.workflows.status import read_status

    directory_status = read_status(Store.open(directory))
    cells = directory_status.cells
    states = ["finished", "running", "failed", "unfinished"]
    states += {cell.state for cell in cells.values()}.difference(states)
    ids_by_table = directory_status.ids_by_table | {"in all": set(cells)}
    counts = {name: Counter[str](cells[cell_id].state for cell_id in ids) for name, ids in ids_by_table.items()}
    display.print_table(
        ["table", *states], ([name, *(count[state] for state in states)] for name, count in counts.items())
    )
    running_cells = [cell for cell in cells.values() if cell.state == "running"]
    interrupted_cells = [cell for cell in cells.values() if cell.state == "unfinished" and cell.progress]
    for cell in (*running_cells, *interrupted_cells):
        label = "RUNNING" if cell.state == "running" else "INTERRUPTED"
        best_score = "" if cell.dev_score is None else f", best dev {cell.dev_score:.1f}"
        print(f"{label} {cell.stored.cell.id} {cell.stored.cell.title}: {cell.progress:.0%}{best_score}")
    display.print_unfinished_cells([cell.stored for cell in cells.values() if cell.state != "stopped early"])


def report(directory: Path, /) -> None:
    """Write tables and the report from what is finished, and bring MLflow up to date.

    Parameters
    ----------
    directory
        A sweep's output directory.
    """
    from orchestrator.cli import display
    from orchestrator.store.directory import Store
    from orchestrator.workflows.publish import publish

    store = Store.open(directory)
    publish(store)
    display.print_tables(store, store.list_tables())
    print(f"\nWrote {store.out / 'report.html'}")


def ui(directory: Path, /, *, port: int | None = None) -> int:
    """Serve the MLflow UI for an output directory, on loopback.

    Parameters
    ----------
    directory
        A sweep's output directory.
    port
        The port to listen on. The default is 5000, or a free one if that is taken.
    """
    from orchestrator.store.directory import Store
    from orchestrator.workflows.ui import serve

    return serve(Store.open(directory), port)


def clean(
    directory: Path,
    /,
    *,
    weights: bool = False,
    features: bool = False,
    failed: bool = False,
    cell: tuple[str, ...] = (),
    yes: bool = False,
) -> None:
    """Remove parts of an output directory, after showing how much that frees.

    Parameters
    ----------
    directory
        A sweep's output directory.
    weights
        Remove the trained weights: those of all cells, or only of those that --cell names. Results stay.
    features
        Remove the feature cache inside the directory.
    failed
        Remove the failed cells, with their logs and checkpoints.
    cell
        Remove the cell with this id, including its result. The option may be repeated.
    yes
        Do not ask.
    """
    from orchestrator.workflows.clean import Selection, clean_directory

    clean_directory(directory, Selection(weights, features, failed, cell), is_confirmed=yes)


def merge(*directories: Path, to: Path) -> None:
    """Copy the cells and tables of several output directories into one. Results that disagree are refused.

    Parameters
    ----------
    directories
        The output directories to copy from.
    to
        A new directory, or an output directory to add to.
    """
    from orchestrator.workflows.merge import merge_directories

    print(f"Tables and report.html are in {merge_directories(directories, to).out}")
