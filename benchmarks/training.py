"""Training and decoding, as `results.csv` and the cells' histories record them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.forms import write_spans_json
from benchmarks.measure import measure_matmul_rate, run_mabsa, write_dataset
from orchestrator.settings.catalog import get_data_directory, load_recipes
from orchestrator.store.directory import Store
from trials.data.dataset import read_posts
from trials.data.post import get_image_stem

TRAIN_GFLOP = 20  # per post
DECODE_GFLOP = 6.7  # per post
POST_COUNTS = {"train": 960, "dev": 256, "test": 64}


def measure_m2df(temp_directory: Path) -> None:
    """Time full-size VLP-MABSA for one epoch, on the first posts of Twitter-2015 with 36 random regions."""
    source = get_data_directory() / "twitter2015"
    rng = np.random.default_rng(0)
    if not source.exists():
        print("This needs `mabsa data fetch twitter2015 --no-images`.")
        return
    for split, count in POST_COUNTS.items():
        posts = read_posts(source / f"{split}.tsv")[:count]
        for post in posts:
            np.savez(temp_directory / f"{get_image_stem(post.image)}.npz", feat=rng.random((36, 2048), np.float32))
        (temp_directory / f"{split}.json").write_text(write_spans_json(posts))
    files = {"path": temp_directory, "regions": temp_directory} | {
        f"noise.{metric}": source / f"noise_{metric}.json" for metric in ("coarse", "fine")
    }
    sweep = ["sweep", "m2df/figure4", "seed=1", "train.epochs=1", "train.turns=2", "keep=none", "--allow-departures"]
    sweep += [f"datasets.part.{key}={path}" for key, path in files.items()]
    for precision, strategy in (("auto", "none"), ("auto", "dynamic"), ("float32", "dynamic")):
        out = temp_directory / f"{precision}-{strategy}"
        cost = run_mabsa(*sweep, f"train.precision={precision}", f"strategy={strategy}", "--out", out)
        (stored,) = Store(out).list_cells()
        result = stored.result
        turns = stored.files.read_history().history
        assert result
        float32_rate = measure_matmul_rate("float32")
        matmul_rate = measure_matmul_rate(result.arithmetic)
        train_rate = result.train_examples / result.train_seconds
        greedy_rate = POST_COUNTS["dev"] / turns[-1].eval_seconds
        beam_rate = POST_COUNTS["test"] / (result.eval_seconds - sum(turn.eval_seconds for turn in turns))
        print(
            f"{strategy}, {result.arithmetic}: {cost}; "
            f"matrix rate {matmul_rate:.0f} GFLOP/s, {float32_rate:.0f} in float32"
        )
        for name, rate, gflop in (("train", train_rate, TRAIN_GFLOP), ("greedy", greedy_rate, DECODE_GFLOP)):
            print(f"  {name} {rate:.1f} posts/s: {rate * gflop / matmul_rate:.0%} of the matrix rate")
        print(
            f"  beam 4 in float32 {beam_rate:.1f} posts/s; a whole turn {2101 / train_rate + 727 / greedy_rate:.0f} s",
            flush=True,
        )


def measure_models(temp_directory: Path) -> None:
    """Time every model that `quick` runs, for one epoch on its last task."""
    rows = [{"name": name, "model": name} for name in load_recipes()]
    sizes = {
        str(size): {"path": str(write_dataset(temp_directory / str(size), size, images=10))} for size in (100, 500)
    }
    sweep = {"profile": "quick", "datasets": sizes, "train": {"epochs": 1, "turns": 1}, "keep": "none"}
    for task in ("masc", "jmasa"):
        task_rows = [row for row in rows if load_recipes()[row["model"]].tasks[-1] == task]
        path = temp_directory / f"{task}.yaml"
        path.write_text(json.dumps(sweep | {"task": task, "table": {"rows": task_rows}}))
        run_mabsa("sweep", path, "--out", temp_directory / "out")
    frame = pd.read_csv(temp_directory / "out" / "results.csv")
    rates = {part: frame[f"{part}_examples"] / frame[f"{part}_seconds"] for part in ("train", "eval")}
    print(f"Examples/s on one thread, by aspect count. Matrix rate {measure_matmul_rate('float32'):.0f} GFLOP/s")
    print(frame.assign(**rates).pivot(index="model", columns="dataset", values=list(rates)).round().to_string())
