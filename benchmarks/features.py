"""The feature stage."""

import json
from pathlib import Path
from time import perf_counter

from benchmarks.measure import measure_matmul_rate, run_mabsa, run_python, write_dataset
from orchestrator.settings.schema import FeatureConfig
from trials.data.dataset import read_posts
from trials.networks import hub

SMALL_POST_COUNT = 100
LARGE_POST_COUNT = 1500
NOISE_SCRIPT = """
import sys, mabsa
from orchestrator.execution.cluster import connect
with connect(num_cpus=int(sys.argv[2])):
    mabsa.noise(sys.argv[1], {"metrics": "coarse", "resources.cpus": 1})
"""


def measure_noise(temp_directory: Path) -> None:
    """Print the throughput of coarse noise on one and on two actors.

    A rate counts what the large input adds to the small one, so it leaves start-up out.
    """
    directories = [
        write_dataset(temp_directory / str(size), size, images=size) for size in (SMALL_POST_COUNT, LARGE_POST_COUNT)
    ]
    unbatched_rate = _measure_unbatched_rate(directories[0])
    rates = []
    matmul_rate = measure_matmul_rate("float32")
    print(f"Matrix rate {matmul_rate:.0f} GFLOP/s. One by one on all cores: {unbatched_rate:.1f} posts/s")
    for actor_count in (1, 2):
        small, large = (run_python("-c", NOISE_SCRIPT, directory, actor_count) for directory in directories)
        rates.append((LARGE_POST_COUNT - SMALL_POST_COUNT) / (large.seconds - small.seconds))
        print(
            f"{actor_count} single-threaded actors: {SMALL_POST_COUNT} posts {small}; "
            f"{LARGE_POST_COUNT} posts {large}; {rates[-1]:.1f} posts/s"
        )
    print(f"Two actors are {rates[1] / unbatched_rate:.2f}× the loop, and {rates[1] / rates[0]:.2f}× one actor")


def _measure_unbatched_rate(directory: Path) -> float:
    import open_clip
    import torch
    from PIL import Image

    name = f"local-dir:{hub.fetch(FeatureConfig().clip)}"
    posts = read_posts(directory / "train.csv")
    clip, _, transform = open_clip.create_model_and_transforms(name)
    tokenizer = open_clip.get_tokenizer(name)
    start_time = perf_counter()
    with torch.no_grad():
        for post in posts:
            image = clip.eval().encode_image(transform(Image.open(directory / "images" / post.image))[None])
            torch.cosine_similarity(image, clip.encode_text(tokenizer([post.text])))
    return len(posts) / (perf_counter() - start_time)


def measure_extractors(temp_directory: Path) -> None:
    """Print the throughput of every extractor of `quick` on one actor.

    It is computed from the modification times of the first and last entries.
    """
    sweep = {
        "profile": "quick",
        "datasets": {"d": {"path": str(write_dataset(temp_directory / "data", 160, images=160))}},
    }
    sweep |= {"model": ["fite", "rds", "a2ii", "oscga", "d-gcn", "rpbert"], "strategy": "fine", "keep": "none"}
    (temp_directory / "sweep.yaml").write_text(json.dumps(sweep | {"train": {"epochs": 0}, "resources": {"cpus": 2}}))
    run_mabsa("sweep", temp_directory / "sweep.yaml", "--out", temp_directory / "out")
    for directory in sorted(temp_directory.glob("out/features/v*/*")):
        times = sorted(entry.stat().st_mtime for entry in directory.iterdir())[31:]  # from the first chunk's end
        print(f"{directory.name.rpartition('-')[0]:12} {(len(times) - 1) / (times[-1] - times[0]):7.0f} entries/s")
