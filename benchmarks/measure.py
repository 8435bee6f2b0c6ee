"""Time and memory measurements, and inputs of a given size."""

import subprocess
import sys
import tempfile
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import pandas as pd
import psutil
from PIL import Image

from trials.data.synthetic import generate


class Cost(NamedTuple):
    """The wall-clock time and the peak memory of a command."""

    seconds: float
    megabytes: float  # of its largest process

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def run_python(*arguments: object) -> Cost:
    """Run Python with `arguments`, and return its cost. Exit with its output if it fails."""
    with tempfile.TemporaryFile("w+") as log:
        start_time = perf_counter()
        peak_bytes = 0
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak_bytes = max(
                    peak_bytes, *(member.memory_info().rss for member in [process, *process.children(recursive=True)])
                )
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(min(0.5, (perf_counter() - start_time) / 20))
        if process.returncode:
            log.seek(0)
            raise SystemExit(log.read())
        return Cost(perf_counter() - start_time, peak_bytes / 1e6)


def run_mabsa(*arguments: object) -> Cost:
    """Run the `mabsa` command with `arguments`, and return its cost."""
    return run_python("-m", "orchestrator", *arguments)


def measure_matmul_rate(precision: str) -> float:
    """Return the best of several timings of a matrix product, in GFLOP/s on all cores."""
    import torch

    matrix = torch.randn(2048, 2048, dtype=getattr(torch, precision))
    times = []
    for _ in range(10):
        start_time = perf_counter()
        matrix @ matrix
        times.append(perf_counter() - start_time)
    return 2 * 2048**3 / min(times) / 1e9


def write_dataset(directory: Path, aspects: int, images: int) -> Path:
    """Write distinct posts of a tweet's length, 80% of them for training, with distinct 600×450 photographs."""
    demo = generate(directory.parent / "demo")
    (directory / "images").mkdir(parents=True)
    for index, source in enumerate(islice(cycle(sorted((demo / "images").iterdir())), images)):
        Image.open(source).resize((600, 450)).save(
            directory / "images" / f"{index}.jpg", comment=f"{directory.name} {index}"
        )
    rows = pd.read_csv(demo / "train.csv").sample(aspects, replace=True, random_state=0, ignore_index=True)
    rows["text"] += [f" It was stop number {index} on our way ." for index in rows.index]
    rows["image"] = [f"{index % images}.jpg" for index in rows.index]
    for split, start, end in (("train", 0, 8), ("dev", 8, 9), ("test", 9, 10)):
        rows[aspects * start // 10 : aspects * end // 10].to_csv(directory / f"{split}.csv", index=False)
    return directory
