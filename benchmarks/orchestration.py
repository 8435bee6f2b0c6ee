"""What the driver costs."""

import json
import shutil
from pathlib import Path

import pandas as pd

from benchmarks.forms import write_forms
from benchmarks.measure import run_mabsa, write_dataset
from orchestrator.planning.dataset_cache import DatasetCache
from orchestrator.planning.plan import make_plan
from orchestrator.planning.work import find_missing_work
from orchestrator.settings.sweeps import load_sweep
from orchestrator.store.directory import Store
from trials.data.dataset import read_posts, split_files
from trials.features.cache import Entry

SMALL_CELL_COUNT = 4
LARGE_CELL_COUNT = 44
BENCHMARK_POSTS = 3502, 2910


def _write_sweep(temp_directory: Path) -> Path:
    data = {"d": {"path": str(write_dataset(temp_directory / "data", 50, images=1))}}
    sweep = {"profile": "quick", "datasets": data, "model": "bert", "train": {"epochs": 1, "batch_size": 2}}
    (temp_directory / "sweep.yaml").write_text(json.dumps(sweep))
    return temp_directory / "sweep.yaml"


def measure_cell_overhead(temp_directory: Path) -> None:
    """Print the time that a sweep and each of its cells take besides training and decoding."""
    print(f"--help: {min(run_mabsa('--help') for _ in range(3))}")
    sweep = _write_sweep(temp_directory)
    overheads = []
    for count in (SMALL_CELL_COUNT, LARGE_CELL_COUNT):
        out = temp_directory / str(count)
        arguments = ["sweep", sweep, f"seed={list(range(count))}", "resources.cpus=2", "--out", out]
        cost = run_mabsa(*arguments)
        frame = pd.read_csv(out / "results.csv")
        overheads.append(cost.seconds - frame["train_seconds"].sum() - frame["eval_seconds"].sum())
        print(
            f"{count} tiny cells of 20 turns, one at a time: {cost}; again, with nothing to do: {run_mabsa(*arguments)}"
        )
    cell_seconds = (overheads[1] - overheads[0]) / (LARGE_CELL_COUNT - SMALL_CELL_COUNT)
    sweep_seconds = overheads[0] - SMALL_CELL_COUNT * cell_seconds
    print(f"All but training and decoding: {sweep_seconds:.1f} s a sweep and {cell_seconds:.2f} s a cell")


def measure_planning(temp_directory: Path) -> None:
    """Print the cost of planning and of resuming the sweep `all`.

    The worst case of resuming is that every feature is cached and no cell is finished.
    """
    overrides = [
        f"datasets.d{post_count}.path={write_dataset(temp_directory / str(post_count), post_count, images=post_count)}"
        for post_count in BENCHMARK_POSTS
    ]
    store = Store(temp_directory / "out")
    dry_run = ["sweep", "all", *overrides, "--dry-run", "--allow-departures", "--out", store.out]
    print(f"Planning all: {min(run_mabsa(*dry_run) for _ in range(3))}")
    with store.lock():
        pending = find_missing_work(
            make_plan(load_sweep("all", overrides), DatasetCache(), allow_departures=True), store
        ).pending
        for job in (job for stage in pending.group_by_depth() for _, jobs in stage for job in jobs):
            Entry(*job.entry).write({"text": "A plan reads only the header of an entry."})
    print(f"Resuming it, with {len(pending):,} cached features: {min(run_mabsa(*dry_run) for _ in range(3))}")


def measure_data_scaling(temp_directory: Path) -> None:
    """Print the cost of `data check` on each file format, and of one epoch of a small cell."""
    sweep = _write_sweep(temp_directory)
    for aspect_count in (3_000, 30_000):
        directory = write_dataset(temp_directory / str(aspect_count), aspect_count, images=1)
        forms_directory = directory / "forms"
        forms_directory.mkdir()
        write_forms(forms_directory, [post for path in split_files(directory).values() for post in read_posts(path)])
        for path in sorted(forms_directory.iterdir()):
            print(f"{aspect_count:,} aspects, {path.name}: {run_mabsa('data', 'check', path)}")
        arguments = [f"datasets.d.path={directory}", "train.batch_size=32", "train.turns=1", "--out", directory / "out"]
        print(f"{aspect_count:,} aspects, a cell: {run_mabsa('sweep', sweep, *arguments)}", flush=True)


def measure_sweep_scaling(temp_directory: Path) -> None:
    """Print the cost of planning and reporting many cells. The large directories hold copies of one trained cell."""
    sweep = _write_sweep(temp_directory)
    run_mabsa("sweep", sweep, "keep=none", "--out", temp_directory / "one")
    for count in (500, 5_000):
        overrides = [f"seed={list(range(5))}", f"grid.train.lr={[n / 1e6 for n in range(1, count // 5 + 1)]}"]
        store = Store(temp_directory / f"out{count}")
        plan = make_plan(load_sweep(str(sweep), overrides), DatasetCache())
        with store.lock():
            for cell in plan.cells.values():
                shutil.copytree(
                    next(temp_directory.glob("one/cells/*")), store.workspace.get_cell_files(cell.id).directory
                )
                store.prepare(cell)
        print(f"{count:,} cells: planning {run_mabsa('sweep', sweep, *overrides, '--dry-run')}", end="; ")
        print(f"tables, report and MLflow {run_mabsa('sweep', sweep, *overrides, '--out', store.out)}", end="; ")
        print(f"report again {run_mabsa('report', store.out)}", flush=True)
