"""The run that M2DF's authors time, VLP-MABSA + M2DF for 50 epochs, on random inputs of Twitter-2015's size."""

import json
from itertools import islice
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from transformers import AutoModel

from benchmarks.forms import write_spans_json
from benchmarks.random_models import create_random_tweets, write_network_config
from benchmarks.sweep_size import POST_COUNTS
from orchestrator.planning.dataset_cache import DatasetCache
from orchestrator.planning.plan import make_plan
from orchestrator.settings.sweeps import load_sweep
from orchestrator.store.directory import Store
from orchestrator.workflows.sweep import prepare_sweep
from trials.cells.cell import Cell
from trials.cells.settings import CheckpointConfig
from trials.data.post import get_image_stem
from trials.experiment.run import Run
from trials.features.extractor import extract_in_process
from trials.networks.pretrained import load_config
from trials.plugins.registry import Registry

SMALL_SIZES = {"train": 32, "dev": 8, "test": 8}


def time_whole_run(temp_directory: Path, device: torch.device, full_size: bool) -> None:
    """Print the duration of one run.

    It covers what a trial does: building the model, every turn with its validation, the test and saving.
    """
    store = Store(temp_directory / "out")
    cell = _prepare_cell(temp_directory, store, full_size)
    start_time = perf_counter()
    run = Run(cell, store.workspace, device, Registry())
    run.train(CheckpointConfig())
    result = run.finish(CheckpointConfig())
    print(
        f"VLP-MABSA + M2DF, {cell.train.epochs} epochs: {perf_counter() - start_time:.0f} s, of which "
        f"{result.train_seconds:.0f} s train ({result.steps}) and {result.eval_seconds:.0f} s decode",
        flush=True,
    )


def _prepare_cell(temp_directory: Path, store: Store, full_size: bool) -> Cell:
    data = temp_directory / "tweets"
    bart = temp_directory / "bart"
    _write_dataset(data, POST_COUNTS["twitter2015"] if full_size else SMALL_SIZES)
    write_network_config("bart", "base", full_size, bart)
    AutoModel.from_config(load_config(bart, encoder_layers=6, decoder_layers=6)).save_pretrained(bart)
    files = {"path": data, "regions": data, "noise.coarse": data / "coarse.json", "noise.fine": data / "fine.json"}
    settings = ["seed=1", "strategy=dynamic", f"bart={bart}", *([] if full_size else ["train.epochs=1"])]
    settings += [f"datasets.random.{key}={path}" for key, path in files.items()]
    plan = make_plan(load_sweep("m2df/figure4", settings), DatasetCache(), allow_departures=True)
    with store.lock():
        work, _ = prepare_sweep(plan, store)
        extract_in_process(work.pending, torch.device("cpu"), plan.registry)
    (cell,) = plan.cells.values()
    return cell


def _write_dataset(directory: Path, sizes: dict[str, int]) -> None:
    directory.mkdir()
    rng = np.random.default_rng(0)
    posts = create_random_tweets(sum(sizes.values()))
    for post in posts:
        np.savez(directory / f"{get_image_stem(post.image)}.npz", feat=rng.random((36, 2048), np.float32))
    for metric in ("coarse", "fine"):
        (directory / f"{metric}.json").write_text(json.dumps({post.image: rng.random() for post in posts}))
    remaining_posts = iter(posts)
    for split, size in sizes.items():
        (directory / f"{split}.json").write_text(write_spans_json(list(islice(remaining_posts, size))))
