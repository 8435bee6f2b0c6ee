"""The output of `mabsa noise` is a sweep's input, in each format that it writes."""

import numpy as np
import pandas as pd
import pytest

from orchestrator.planning.datasets import open_dataset, parse_dataset_files
from orchestrator.workflows.noise import write_noise
from orchestrator.workflows.noise_output import SERIALIZERS, format_summary, serialize_noise
from trials.cells.cell import NoiseSource
from trials.data.corpus import Corpus
from trials.errors import InputError
from trials.features.catalog import IMPORTED, make_feature
from trials.features.noise import NoiseReader

FRAME = pd.DataFrame(
    {
        "split": "train",
        "image": ["1.jpg", "1.jpg", "-2.jpg", ""],
        "text": ['"hot" tea', "@teapot\tno \x1b[2J", "=cold tea", " just tea "],
        "coarse": [0.0, 0.25, 0.5, 1.0],
        "fine": [0.75, 0.5, 0.125, 1.0],
        "coarse_cosine": [0.4, 0.3, 0.2, np.nan],
    }
)


def open_with_noise(directory, frame, name):
    FRAME[["text", "image"]].assign(aspect="tea", polarity="pos").to_json(directory / "train.json", orient="records")
    (directory / name).write_bytes(serialize_noise(frame, directory / name))
    paths = {f"noise.{metric}": directory / name for metric in ("coarse", "fine")}
    return open_dataset("a", parse_dataset_files(path=directory, **paths)).corpus


@pytest.mark.parametrize("extension", SERIALIZERS)
def test_each_post_gets_its_own_score_back(tmp_path, extension):
    corpus = open_with_noise(tmp_path, FRAME, f"noise{extension}")
    snapshot = Corpus.from_json(corpus.resolve_for_task("masc").to_json())
    for metric in ("coarse", "fine"):
        reader = NoiseReader(NoiseSource(scores=make_feature(IMPORTED, (f"noise.{metric}",))), snapshot, None)
        assert reader.compute_noise(snapshot.splits)["train"].tolist() == FRAME[metric].tolist()


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.drop(columns="fine"), "line 2: the row lacks 'fine'"),
        (FRAME.assign(fine=[0, 2, 0, 0]), "line 3: fine must be a number from 0 to 1, not '2'"),
        (FRAME[1:], "no score for 1 training posts"),
    ],
)
def test_an_invalid_noise_table_is_refused(tmp_path, frame, message):
    with pytest.raises(InputError, match=message):
        open_with_noise(tmp_path, frame, "noise.csv")


def test_an_unknown_extension_is_refused_before_any_work(tmp_path):
    with pytest.raises(InputError, match=r"--out must end in one of \.csv"):
        write_noise(tmp_path / "absent", [], None, tmp_path / "noise.xlsx")


def test_the_summary_has_the_distribution_and_the_noisiest_posts_first():
    lines = format_summary(FRAME).splitlines()
    assert lines[0] == "coarse noise" and lines[2].split() == ["train", "4", "0.438", "0.375", "1.000"]
    assert [line.split()[0] for line in lines[4:8]] == ["1.000", "0.500", "0.250", "0.000"]
    assert all(map(str.isprintable, lines)) and "coarse_cosine noise" not in lines
