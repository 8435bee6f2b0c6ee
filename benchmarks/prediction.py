"""`predict` on a whole file, beside a batched transformers pipeline with the same weights."""

from pathlib import Path
from random import Random
from time import perf_counter
from typing import Any

import pandas as pd
from transformers import BertForSequenceClassification, pipeline

from benchmarks.measure import run_mabsa, write_dataset
from trials.blocks.text import TextEncoder
from trials.data.dataset import read_posts
from trials.data.options import ReadOptions
from trials.data.post import POLARITIES
from trials.experiment.predictor import Predictor
from trials.modeling.setup import Setup

SIZES = {"quick": (2_000, 20_000), "paper": (100, 1_100)}
BATCH_SIZE = 32
WORDS = "we had a great slow day at the awful old market with friends and #sun @home 2day !"


def measure_prediction(temp_directory: Path) -> None:
    """Print the throughput of `predict` and of the pipeline, and how often they agree.

    Our rate counts what the large file adds to the small one, and the pipeline's leaves out its loading.
    """
    data = write_dataset(temp_directory / "data", 20, images=1)
    for profile, sizes in SIZES.items():
        settings = [f"profile={profile}", f"datasets.d.path={data}", "model=bert", "train.epochs=1", "train.turns=1"]
        run_mabsa("sweep", "tandem", *settings, "task=masc", "--out", temp_directory / profile)
        export = temp_directory / f"{profile}-model"
        run_mabsa("export", temp_directory / profile, "--to", export)
        posts_path = temp_directory / "posts.csv"
        output_path = temp_directory / "answers.csv"
        small, large = (
            run_mabsa("predict", export, _write_posts(posts_path, size), "--out", output_path) for size in sizes
        )
        rate = (sizes[1] - sizes[0]) / (large.seconds - small.seconds)
        pipeline_rate, labels = _measure_pipeline(export, posts_path)
        agreement = (pd.read_csv(output_path)["polarity"] == labels).mean()
        print(f"bert under {profile}: {sizes[0]:,} posts {small}; {sizes[1]:,} posts {large}; {agreement:.1%} agree")
        print(f"  {rate:.1f} posts/s, the pipeline {pipeline_rate:.1f}: {rate / pipeline_rate:.2f}×", flush=True)


def _write_posts(path: Path, count: int) -> Path:
    """The posts have 4 to 30 words, as tweets do."""
    rng = Random(0)
    words = WORDS.split()
    texts = [" ".join([*rng.choices(words, k=rng.randint(2, 28)), "coffee", str(n)]) for n in range(count)]
    pd.DataFrame({"text": texts, "aspect": "coffee"}).to_csv(path, index=False)
    return path


def _measure_pipeline(export: Path, posts_path: Path) -> tuple[float, list[str]]:
    predictor: Any = Predictor(export)
    name = predictor.cell.options["encoder"]
    setup = Setup("masc", {}, [], [])
    network = BertForSequenceClassification.from_pretrained(
        setup.get_network_directory(name), id2label=dict(enumerate(POLARITIES))
    )
    encoder = TextEncoder(setup, name, 64, network.bert)
    encoder.load_state_dict(predictor.model.encoder.state_dict())  # it shares its tensors with `network`
    network.classifier.load_state_dict(predictor.model.head[1].state_dict())
    classify = pipeline(
        "text-classification", network.eval(), tokenizer=setup.load_tokenizer(name), batch_size=BATCH_SIZE
    )
    unlabelled = read_posts(posts_path, ReadOptions(labelled=False))
    pairs = [
        {"text": post.mark_aspect(post.aspects[0]), "text_pair": post.get_term(post.aspects[0])} for post in unlabelled
    ]
    start_time = perf_counter()
    labels = [prediction["label"] for prediction in classify(pairs)]
    return len(pairs) / (perf_counter() - start_time), labels
