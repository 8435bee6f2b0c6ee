"""How closely our noise metrics rank training posts as M2DF's released scores do."""

from pathlib import Path
from random import Random

from pydantic import StrictFloat
from scipy.stats import spearmanr

import mabsa
from orchestrator.settings.catalog import get_data_directory, load_benchmarks
from trials.data.imported import read_by_image

IMAGE_COUNT = 500
IMAGE_COLUMN = 2
METRICS = {
    "coarse": ("coarse", "jmasa"),
    "fine, from gold aspects": ("fine", "masc"),
    "fine, from noun phrases": ("fine", "jmasa"),
}
"""Each printed name stands for a metric and the task that decides what it reads."""


def measure_agreement(temp_directory: Path) -> None:
    """Print Spearman's correlation on a sample of each fetched benchmark. Features are cached in `MABSA_DATA`."""
    for name in load_benchmarks():
        directory = get_data_directory() / name
        if not (directory / "images").is_dir():
            print(f"{name}: skipped. Run `mabsa data fetch {name}` first.")
            continue
        sample_path = temp_directory / f"{name}.tsv"
        write_sample(directory / "train.tsv", sample_path)
        settings = {"profile": "quick", "images": directory / "images"}
        frames = {
            task: mabsa.noise(sample_path, settings | {"task": task}, features=get_data_directory() / "features")
            for task in ("masc", "jmasa")
        }
        for label, (metric, task) in METRICS.items():
            frame = frames[task]
            released = read_by_image(directory / f"noise_{metric}.json", frame["image"].tolist(), StrictFloat)
            correlation = spearmanr(frame[metric], frame["image"].map(released)).statistic
            print(f"{name}, {len(frame)} posts, {label}: {correlation:.2f}")


def write_sample(source: Path, target: Path) -> None:
    """Copy the header of a benchmark's split, and the rows of `IMAGE_COUNT` random images."""
    header, *rows = source.read_bytes().splitlines(keepends=True)
    images = [row.split(b"\t")[IMAGE_COLUMN] for row in rows]
    sampled = set(Random(0).sample(sorted(set(images)), IMAGE_COUNT))
    target.write_bytes(b"".join([header, *(row for row, image in zip(rows, images) if image in sampled)]))
