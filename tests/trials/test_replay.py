"""Replayed steps. No GPU is needed: a recording here runs its function again, on the tensors that it was made with."""

import time
from copy import deepcopy

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.random_models import create_random_model, create_random_posts
from orchestrator.settings.catalog import load_recipes
from trials.cells.settings import TrainingConfig
from trials.modeling.batches import Batches
from trials.networks import cuda_graphs
from trials.networks.dropout import Dropout
from trials.training.evaluation import Evaluator
from trials.training.trainer import Trainer

M2DF_MODELS = ["umt", "oscga", "rpbert", "rds", "jml", "vlp-mabsa", "tombert", "capbert", "fite", "itm"]
OTHER_MODELS = [
    "a2ii",
    "span",
    "d-gcn",
    "esafn",
    "mimn",
    "memnet",
    "ram",
    "ae-lstm",
    "pvlm",
    "up-mpf",
    "saliencybert",
    "tandem",
]
PAIRS = [(name, task) for name in (*M2DF_MODELS, *OTHER_MODELS) for task in load_recipes()[name].tasks]


@pytest.fixture(scope="module")
def build_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("random")

    def build_model(name, task):
        torch.manual_seed(0)
        posts = create_random_posts(name, 12, False, directory)
        return create_random_model(name, task, posts, False, directory), posts

    return build_model


class OperationRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        """A graph also holds the numbers that come from the host, so those must be the same too."""
        non_sequences = (argument for argument in arguments if not isinstance(argument, list | tuple))
        signature = [argument.shape if torch.is_tensor(argument) else argument for argument in non_sequences]
        self.calls.append((function, signature))
        return function(*arguments, **options or {})


@pytest.mark.parametrize(("name", "task"), PAIRS)
def test_fixed_shapes_change_no_loss_and_give_one_sequence_of_operations(build_model, name, task):
    model, posts = build_model(name, task)
    batches = Batches(model, posts)
    by_length = sorted(range(len(batches)), key=lambda n: len(batches.examples[n].post.words))
    first = by_length[:2]
    second = by_length[2:4]
    for module in model.train().modules():  # batch statistics are part of the loss, and dropout is not
        if isinstance(module, Dropout | torch.nn.Dropout) or "Attention" in type(module).__name__:
            module.eval()
    eager = batches[first]
    fixed = batches.collate_in_fixed_shape(first)
    assert sum(map(torch.numel, cuda_graphs.iter_leaves(fixed))) > sum(map(torch.numel, cuda_graphs.iter_leaves(eager)))
    with torch.no_grad():
        assert float(model.loss(fixed)) == pytest.approx(float(model.loss(eager)), rel=1e-4)

    # The meta device holds no values, so any wait for one fails.
    batches.collate.device = torch.device("meta")
    sequences = []
    model.to("meta").train()
    for batch in map(batches.collate_in_fixed_shape, (first, second)):
        model.zero_grad()
        with OperationRecorder() as operations:
            model.loss(batch).backward()
        sequences.append(operations.calls)
    assert sequences[0] == sequences[1]


def train(model, posts, optimizer):
    settings = TrainingConfig(
        epochs=3, batch_size=4, lr=1e-3, warmup=0.3, optimizer=optimizer, clip_norm=1, precision="float32"
    )
    torch.manual_seed(0)
    model = deepcopy(model)
    trainer = Trainer(model, posts, settings, seed=0)
    trainer.run([trainer.sampler.draw() for _ in range(9)])
    return torch.nn.utils.parameters_to_vector(model.parameters()), trainer.step.replayer


@pytest.fixture
def patch_recorder(monkeypatch):
    def patch(record, faster=True):
        monkeypatch.setattr(cuda_graphs, "create_recorder", lambda device: record)
        if faster:
            monkeypatch.setattr(cuda_graphs._Trial, "_seconds", lambda _, function: function.__name__ != "run")

    return patch


@pytest.mark.parametrize("optimizer", ["adamw", "bertadam", "sgd"])
def test_replayed_steps_train_what_plain_ones_do(build_model, patch_recorder, optimizer):
    model, posts = build_model("ram", "masc")
    expected, _ = train(model, posts, optimizer)
    patch_recorder(lambda function: function)
    weights, graph_runner = train(model, posts, optimizer)
    start = torch.nn.utils.parameters_to_vector(model.parameters())
    assert graph_runner.outcome == "replayed" and (weights - expected).norm() < 0.02 * (expected - start).norm()


def record_stale_graph(function):
    output = function()
    return lambda: output


def record_slow_graph(function):
    return lambda: (time.sleep(0.2), function())[1]


def record_synchronizing_graph(function):
    function()
    raise RuntimeError("called a synchronizing CUDA operation")


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (record_stale_graph, "another result"),
        (record_slow_graph, "no faster"),
        (record_synchronizing_graph, "synchron"),
    ],
)
def test_a_recording_that_fails_its_trial_is_not_used_and_leaves_no_trace(build_model, patch_recorder, record, reason):
    model, posts = build_model("ram", "masc")
    expected, _ = train(model, posts, "sgd")
    patch_recorder(record, faster=record is not record_slow_graph)
    weights, graph_runner = train(model, posts, "sgd")
    assert reason in graph_runner.outcome and torch.allclose(weights, expected, atol=1e-6)


@pytest.mark.parametrize("task", ["masc", "jmasa"])
def test_unrolled_greedy_decoding_finds_what_the_search_finds_without_waiting(build_model, patch_recorder, task):
    model, posts = build_model("vlp-mabsa", task)
    trainer = Trainer(
        model, posts, TrainingConfig(epochs=99, lr=3e-3, schedule="constant", precision="float32"), seed=0
    )
    trainer.run([trainer.sampler.draw() for _ in range(25)])
    expected = Evaluator(model, posts).predict(validating=True)
    patch_recorder(lambda function: function)
    evaluator = Evaluator(model, posts)
    with torch.no_grad():
        assert model._replayed_greedy(evaluator.batches[evaluator.order]) and model.greedy.outcome == "replayed"
    actual = evaluator.predict(validating=True)
    assert any(prediction.predicted for prediction in actual)
    assert [e.predicted for e in actual] == [e.predicted for e in expected]
    evaluator.batches.collate.device = torch.device("meta")
    assert model.to("meta").decode_greedily(evaluator.batches[[0, 1]]).is_meta


def test_an_evaluation_batch_shrinks_until_it_fits(build_model):
    model, posts = build_model("memnet", "masc")
    expected = Evaluator(model, posts).predict()
    predict = model.predict

    def predict_with_memory_limit(batch):
        if len(batch["label"]) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return predict(batch)

    model.predict = predict_with_memory_limit
    assert [prediction.predicted for prediction in Evaluator(model, posts).predict()] == [
        prediction.predicted for prediction in expected
    ]
