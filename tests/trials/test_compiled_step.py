"""The compiled step against the eager one. A recording here runs its function again, so no GPU is needed."""

from copy import deepcopy

import pytest
import torch
from torch.nn.utils import parameters_to_vector

from benchmarks.random_models import create_random_model, create_random_posts
from orchestrator.settings.catalog import load_recipes
from trials.cells.settings import TrainingConfig
from trials.networks import cuda_graphs
from trials.training import fused_update, step, trainer

RECIPES = {
    "adamw": {"optimizer": "adamw", "weight_decay": 0.5, "clip_norm": 0.01, "eps": 1e-5},
    "bertadam": {"optimizer": "bertadam", "weight_decay": 0.5, "clip_norm": 0.001, "eps": 1e-5},
    "adam": {"optimizer": "adam", "weight_decay": 0.01, "clip_value": 1e-4, "head_factor": 3},
}


def build_model(name, directory):
    torch.manual_seed(0)
    posts = create_random_posts(name, 10, False, directory)
    return create_random_model(name, load_recipes()[name].tasks[-1], posts, False, directory), posts


def train(model, posts, recipe, step_count=9):
    """Return the change of the weights, and the trainer. Every third batch is short, so it runs in eager mode."""
    start = parameters_to_vector(model.parameters())
    torch.manual_seed(0)
    settings = TrainingConfig(epochs=9, batch_size=4, lr=1e-3, warmup=0.1, precision="bfloat16", **RECIPES[recipe])
    model_trainer = trainer.Trainer(deepcopy(model), posts, settings, seed=0)
    model_trainer.run([[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]][n % 3] for n in range(step_count))
    return parameters_to_vector(model_trainer.model.parameters()) - start, model_trainer


@pytest.fixture(autouse=True)
def record_on_cpu(monkeypatch):
    monkeypatch.setattr(cuda_graphs, "create_recorder", lambda device: lambda function: function)
    monkeypatch.setattr(cuda_graphs._Trial, "_seconds", lambda _, function: function.__name__ != "run")
    monkeypatch.setattr(fused_update, "MIN_FUSED_SIZE", 4096)


@pytest.fixture
def without_compiler():
    with torch.compiler.set_stance("force_eager"):
        yield


def assert_compiled_steps_match(name, recipe, tolerance, directory, monkeypatch):
    model, posts = build_model(name, directory)
    expected, short_trainer = train(model, posts, recipe)
    assert short_trainer.step.replayer.outcome == "replayed"
    monkeypatch.setattr(trainer, "MIN_COMPILED_STEPS", 1)
    actual, long_trainer = train(model, posts, recipe)
    assert long_trainer.step.replayer.outcome == "compiled and replayed"
    assert (actual - expected).norm() < tolerance * expected.norm()
    assert long_trainer.model.state_dict().keys() == model.state_dict().keys()


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_fused_update_trains_what_torchs_optimizer_does(recipe, tmp_path, monkeypatch, without_compiler):
    assert_compiled_steps_match("capbert", recipe, 0.02, tmp_path, monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vlp-mabsa", "a2ii"])
def test_compiled_blocks_train_what_eager_ones_do(name, tmp_path, monkeypatch):
    assert_compiled_steps_match(name, "adamw", 0.1, tmp_path, monkeypatch)


@pytest.mark.parametrize("step_count", [5, 7])
def test_the_copies_equal_the_weights_after_a_compiled_step(step_count, tmp_path, monkeypatch, without_compiler):
    monkeypatch.setattr(trainer, "MIN_COMPILED_STEPS", 1)
    copies = train(*build_model("capbert", tmp_path), "adamw", step_count)[1].step.copies.by_weight
    assert copies and all(torch.equal(copy, weight.bfloat16()) for weight, copy in copies.items())


def test_without_a_compiler_the_eager_step_is_replayed(tmp_path, monkeypatch):
    def fail_to_compile(model):
        raise RuntimeError("no working C compiler")

    model, posts = build_model("capbert", tmp_path)
    expected, _ = train(model, posts, "adamw")
    monkeypatch.setattr(trainer, "MIN_COMPILED_STEPS", 1)
    monkeypatch.setattr(step, "use_compiled_blocks", fail_to_compile)
    actual, long_trainer = train(model, posts, "adamw")
    assert "replayed; not compiled" in long_trainer.step.replayer.outcome and torch.equal(actual, expected)
