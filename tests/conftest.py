import json
import os
import shutil
from types import SimpleNamespace

import pytest
from hypothesis import settings

from tests.support import SMALL_BERT, InProcessRunner, read_csv, read_predictions, write_csv, write_sweep

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
    os.environ.pop(name, None)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")

UNIT_MODULES = {
    *("test_curriculum", "test_forms", "test_images", "test_readers", "test_scoring", "test_words"),
    *("test_recipes", "test_results_page", "test_formats", "test_verdicts"),
}
NETWORK_FIXTURES = {"runner", "undisturbed", "instructblip"}


def pytest_itemcollected(item):
    if item.path.stem in UNIT_MODULES and NETWORK_FIXTURES.isdisjoint(item.fixturenames):
        item.add_marker("unit")


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """24, 8 and 8 of the demo's posts."""
    from trials.data.synthetic import generate

    whole, directory = generate(tmp_path_factory.mktemp("demo")), tmp_path_factory.mktemp("small")
    (directory / "images").mkdir()
    for split, size in (("train", 24), ("dev", 8), ("test", 8)):
        rows = read_csv(whole / f"{split}.csv")
        names = list(dict.fromkeys(row["image"] for row in rows))[::-11][:size]
        write_csv(directory / f"{split}.csv", [row for row in rows if row["image"] in names])
        for name in names:
            shutil.copy(whole / "images" / name, directory / "images")
    return directory


@pytest.fixture(scope="session")
def rated(small, tmp_path_factory):
    """The posts of `small` with the classes 1 to 5. The aspect's length divides each polarity but neutral in two."""
    directory = shutil.copytree(small, tmp_path_factory.mktemp("rated") / "data")
    stars = {"negative": (1, 2), "neutral": (3, 3), "positive": (4, 5)}
    for path in directory.glob("*.csv"):
        write_csv(path, [row | {"polarity": stars[row["polarity"]][len(row["aspect"]) % 2]} for row in read_csv(path)])
    return directory


@pytest.fixture
def copied(small, tmp_path):
    return shutil.copytree(small, tmp_path / "data")


@pytest.fixture(scope="session")
def features(tmp_path_factory):
    return tmp_path_factory.mktemp("features")


@pytest.fixture
def runner(small, features, tmp_path):
    yield InProcessRunner(small, tmp_path / "out", features)
    shutil.rmtree(tmp_path / "out", ignore_errors=True)


@pytest.fixture(scope="session")
def undisturbed(small, features, tmp_path_factory):
    """A two-cell sweep that saves every turn, and what it predicts on one thread without Ray."""
    import torch

    settings = ["model=tombert", "strategy=dynamic", "seed=[1,2]", "train.epochs=8", "train.batch_size=4"]
    runner, threads = InProcessRunner(small, tmp_path_factory.mktemp("undisturbed"), features), torch.get_num_threads()
    cells = runner.prepare(runner.plan(*settings))
    torch.set_num_threads(1)
    for cell in cells:
        runner.finish(runner.start(cell))
    torch.set_num_threads(threads)
    arguments = [write_sweep(runner.out, small), *settings, "checkpoint_seconds=0", "--features", features]
    return SimpleNamespace(arguments=arguments, predictions=read_predictions(runner.out), out=runner.out)


@pytest.fixture(scope="session")
def instructblip(tmp_path_factory):
    """A small random checkpoint, saved in shards by transformers' own class."""
    import torch
    from transformers import InstructBlipConfig, InstructBlipForConditionalGeneration

    from trials.networks import hub
    from trials.networks.pretrained import load_tokenizer

    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    text = {"model_type": "t5", "d_model": 32, "d_ff": 64, "d_kv": 16, "num_layers": 1, "num_heads": 2}
    config = InstructBlipConfig(
        vision_config=sizes | {"image_size": 56, "patch_size": 14, "initializer_range": 0.1},
        qformer_config=sizes | {"initializer_range": 0.1},
        text_config=text | {"decoder_start_token_id": 0},
        num_query_tokens=4,
        image_token_index=32099,
    )
    torch.manual_seed(0)
    network, directory = InstructBlipForConditionalGeneration(config), tmp_path_factory.mktemp("instructblip")
    torch.nn.init.normal_(network.query_tokens)
    network.save_pretrained(directory, max_shard_size="100KB")
    load_tokenizer(hub.fetch("google/flan-t5-small")).save_pretrained(directory)
    load_tokenizer(hub.fetch(SMALL_BERT)).save_pretrained(directory / "qformer_tokenizer")
    (directory / "preprocessor_config.json").write_text(json.dumps({"image_mean": [0.5] * 3, "image_std": [0.25] * 3}))
    return directory
