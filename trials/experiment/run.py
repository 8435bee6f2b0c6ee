"""One cell from its inputs to its result: turns of training and validation, then the test split once."""

import platform
from collections.abc import Callable
from functools import partial
from importlib.metadata import distributions
from pathlib import Path
from random import Random
from time import perf_counter, time
from typing import Any

import torch

from trials.cells.cell import Cell
from trials.cells.departures import Departure
from trials.cells.records import History, Prediction, Result, TurnRecord, get_start_time
from trials.cells.scoring import MAIN_SCORE, score
from trials.cells.settings import CheckpointConfig
from trials.curriculum.selector import Selector
from trials.curriculum.strategies import create_strategy
from trials.data.post import count_classes
from trials.errors import InputError
from trials.experiment.inputs import CellInputs
from trials.experiment.selection import COMPONENT_SCORE, get_component_score_name, select_turns, should_stop_early
from trials.experiment.stage import CachedStage
from trials.experiment.transfer import load_initial_weights
from trials.experiment.workspace import Workspace
from trials.modeling.batches import Batches
from trials.modeling.model import Model, Stage
from trials.modeling.setup import Setup
from trials.networks import hub
from trials.networks.hardware import get_device_name
from trials.plugins.registry import Registry
from trials.storage.digests import list_local_paths
from trials.storage.files import write_json, write_text
from trials.training.checkpoint import load_checkpoint, save_checkpoint
from trials.training.evaluation import Evaluator
from trials.training.trainer import Trainer
from trials.training.weights import copy_weights, save_weights

LIBRARIES = ("torch", "transformers", "timm", "open_clip_torch", "numpy")


def build(cell: Cell, inputs: CellInputs, commits: dict[str, str], registry: Registry) -> tuple[Model, Setup]:
    """Create the model of `cell` under its seed, and return it with its `Setup`."""
    paths = list_local_paths(cell.options | {"init_from": cell.init_from})
    if paths and cell.assign_id().id != cell.id:
        raise InputError(f"{' or '.join(paths)} has changed since the sweep was planned. Run the sweep again.")
    train = inputs.posts["train"]
    words = {word.lower() for post in train.posts for word in post.words} if "vectors" in cell.features else set()
    setup = Setup(
        cell.task, train.get_feature_shapes(), sorted(words), inputs.extras, commits=commits, own_image_format=True
    )
    setup.revision = cell.content.code.recipe
    setup.classes = cell.classes
    if cell.train.class_weights:
        setup.class_weights = compute_balanced_weights(count_classes(train.posts, cell.classes))
    registration = registry.find("model", cell.architecture)
    setup.plugin = registration.plugin if registration else None
    torch.manual_seed(cell.seed)
    return registry.load_model_class(cell.architecture)(setup, **cell.options), setup


def compute_balanced_weights(counts: list[int]) -> list[float]:
    """Return weights under which all classes with these `counts` have the same total. An absent class gets 1."""
    present_count = sum(map(bool, counts))
    return [sum(counts) / (present_count * count) if count else 1.0 for count in counts]


def _get_versions() -> dict[str, str]:
    """Name the versions of Python and of those libraries that are installed. A node that only trains may lack some."""
    installed = {name: distribution.version for name in LIBRARIES for distribution in distributions(name=name)}
    return {"python": platform.python_version()} | installed


def _describe_long_posts(**splits: Batches) -> list[Departure]:
    count_by_split = {split: batches.count_long_posts() for split, batches in splits.items()}
    counts = [f"{count:,} of {split}" for split, count in count_by_split.items() if count]
    description = f"Posts that are longer than the model's input are read in windows: {', '.join(counts)}"
    return [Departure(kind="data", description=description)] if counts else []


class Run:
    """The training and evaluation of one cell: call `train`, then `finish`."""

    def __init__(
        self,
        cell: Cell,
        workspace: Workspace,
        device: torch.device,
        registry: Registry,
        make_selector: Callable[[list[str], int], Any] | None = None,
        make_stage: Callable[..., Stage] = CachedStage,
    ) -> None:
        self.cell = cell
        self.files = workspace.get_cell_files(cell.id)
        self.stage_path = workspace.get_stage_path(cell.id)
        corpora = {role: workspace.read_corpus(name) for role, name in cell.corpora.items()}
        inputs = CellInputs(cell, corpora, workspace.cache)
        self.noise = inputs.compute_noise()
        self.departures = inputs.describe_unreadable_images()
        posts = dict(inputs.posts)
        curricula = create_strategy(cell.strategy, registry).curricula(self.noise, Random(cell.seed))
        make_selector = make_selector or partial(Selector, create_strategy(cell.strategy, registry))
        self.selector = make_selector(list(curricula), cell.seed)
        self.test = posts.pop("test", posts["dev"].select_posts([]))  # `tune` has none
        self.model, self.setup = build(cell, inputs, hub.read_commits(workspace.out), registry)
        self.model.to(device).before_training(make_stage(cell, workspace, posts))
        if cell.init_from:  # after the stage, whose cached weights other cells share
            self.departures += load_initial_weights(self.model, Path(cell.init_from))
        torch.manual_seed(cell.seed)  # whether or not that stage was cached
        auxiliary = posts[self.model.auxiliary] if self.model.auxiliary else None
        self.trainer = Trainer(self.model, posts["train"], cell.train, cell.seed, curricula, cell.curriculum, auxiliary)
        self.dev = Evaluator(self.model, posts["dev"], self.trainer.precision)
        self.component_devs = [
            Evaluator(
                component,
                posts["dev"].split_at_aspects() if component.task == "masc" else posts["dev"],
                self.dev.precision,
            )
            for component in self.model.get_components().values()
        ]
        self.turn_lengths = cell.train.compute_turn_lengths(len(self.trainer.batches))
        self.history: list[TurnRecord] = []
        self.best: dict[str, torch.Tensor] = {}

    def train(
        self, checkpoint_config: CheckpointConfig, report_progress: Callable[[float], None] = lambda fraction: None
    ) -> None:
        """Train until the last turn or an early stop, resuming from any checkpoint.

        `report_progress` gets the fraction of the planned turns that are done.
        """
        self._restore_checkpoint()
        saved_at = perf_counter()
        for steps in self.turn_lengths[len(self.history) :]:
            if should_stop_early(self.cell, self.model, self.history):
                break
            self.history.append(self._run_turn(steps))
            if steps:
                self._update_best_weights()
            if perf_counter() - saved_at >= checkpoint_config.every_seconds:
                self._save_checkpoint()
                saved_at = perf_counter()
            if not self.files.result.exists():  # a cell that trains again for its weights keeps its record meanwhile
                self._write_history(durable=False)
            report_progress(len(self.history) / len(self.turn_lengths))

    def _write_history(self, durable: bool) -> None:
        history = History(turns=len(self.turn_lengths), history=self.history)
        write_json(self.files.history, history.model_dump(), durable=durable)

    def _save_checkpoint(self) -> None:
        state = {"trainer": self.trainer.state_dict(), "selector": self.selector.state_dict(), "best": self.best}
        save_checkpoint(state | {"history": [turn.model_dump() for turn in self.history]}, self.files.checkpoint)

    def _restore_checkpoint(self) -> None:
        if state := load_checkpoint(self.files.checkpoint):
            self.trainer.load_state_dict(state["trainer"])
            self.selector.load_state_dict(state["selector"])
            self.history = [TurnRecord(**turn) for turn in state["history"]]
            self.best = state["best"]

    def _run_turn(self, steps: int) -> TurnRecord:
        turn = self.selector.choose()
        started = perf_counter()
        loss, example_count = self.trainer.run(self.trainer.sampler.batches(turn, steps))
        trained = perf_counter()
        dev = self._score_dev()
        dev_score = dev[MAIN_SCORE[self.cell.task]]
        competence, admitted = self.trainer.sampler.get_pool(turn.curriculum, turn.clock + steps - 1 if steps else 0)
        return TurnRecord(
            turn=len(self.history) + 1,
            step=self.trainer.update.step,
            curriculum=turn.curriculum,
            competence=competence,
            admitted=admitted / len(self.trainer.batches),
            ratios=self.selector.update(turn, steps, dev_score / 100),
            loss=loss,
            dev_score=dev_score,
            dev=dev,
            train_examples=example_count,
            train_seconds=trained - started,
            eval_examples=len(self.dev.batches),
            eval_seconds=perf_counter() - trained,
            ended_at=time(),
        )

    def _update_best_weights(self) -> None:
        """Copy the weights of each module whose best turn is the last one."""
        for path, turn in select_turns(self.cell, self.model, self.history).items():
            if turn is self.history[-1]:
                prefix = f"{path}." if path else ""
                # The old copy is freed first, so that the two never take memory at once.
                self.best = {name: tensor for name, tensor in self.best.items() if not name.startswith(prefix)}
                self.best |= copy_weights(self.model.get_submodule(path), prefix)

    def _score_dev(self) -> dict[str, float]:
        """Score the model on dev, and each of its components on its own task."""
        scores = score(self.cell.task, self.dev.predict(validating=True))
        for evaluator in self.component_devs:
            task = evaluator.model.task
            component_scores = score(task, evaluator.predict(validating=True))
            scores[get_component_score_name(evaluator.model)] = component_scores[COMPONENT_SCORE[task]]
        return scores

    def _score_test(self, predictions: list[Prediction]) -> dict[str, float]:
        """Score the test `predictions`. A component for `masc` adds its scores on the gold aspects."""
        scores = score(self.cell.task, predictions)
        for component in self.model.get_components().values():
            if component.task == "masc":
                scores |= score("masc", Evaluator(component, self.test.split_at_aspects()).predict())
        return scores

    def finish(self, checkpoint_config: CheckpointConfig, placement: dict[str, Any] | None = None) -> Result:
        """Score the test split with the best turn's weights, in float32 as `predict` does, and write the result."""
        steps = self.trainer.step.replayer.outcome if self.trainer.step.replayer else "plain"
        self.trainer.step.replayer = None
        self.trainer.update.optimizer.state.clear()
        if self.best:
            self.model.load_state_dict(self.best)
        turns = self.history
        selected = select_turns(self.cell, self.model, turns).values()
        best = max(selected, key=lambda turn: turn.turn)
        dev = best.dev if all(turn is best for turn in selected) else self._score_dev()
        test = Evaluator(self.model, self.test)
        started = perf_counter()
        predictions = test.predict()
        test_scores = self._score_test(predictions) if predictions else {}
        result = Result(
            train_examples=sum(turn.train_examples for turn in turns),
            train_seconds=sum(turn.train_seconds for turn in turns),
            eval_examples=sum(turn.eval_examples for turn in turns) + len(test.batches),
            eval_seconds=sum(turn.eval_seconds for turn in turns) + perf_counter() - started,
            dev_score=dev[MAIN_SCORE[self.cell.task]],
            best_turn=best.turn,
            seconds_to_best=sum(turn.seconds for turn in turns[: best.turn]),
            started_at=get_start_time(turns, time()),
            ended_at=time(),
            dev=dev,
            test=test_scores,
            arithmetic=self.trainer.precision,
            steps=steps,
            device=get_device_name(self.trainer.device),
            versions=_get_versions(),
            placement=placement or {},
            departures=[
                *self.departures,
                *_describe_long_posts(train=self.trainer.batches, dev=self.dev.batches, test=test.batches),
            ],
        )
        self._write_outputs(result, predictions, checkpoint_config)
        return result

    def _write_outputs(
        self, result: Result, predictions: list[Prediction], checkpoint_config: CheckpointConfig
    ) -> None:
        files = self.files
        if checkpoint_config.weights and self.best:
            files.result.unlink(missing_ok=True)  # an earlier run's result must never stand beside these weights
            write_json(files.setup, self.setup.to_json())
            save_weights(self.model, files.weights)
        write_text(files.predictions, "".join(prediction.to_line() for prediction in predictions))
        if predictions:  # ensembles are chosen on these
            write_text(files.dev_predictions, "".join(prediction.to_line() for prediction in self.dev.predict()))
        self._write_history(durable=True)
        write_json(files.noise, {name: [round(value, 5) for value in scores] for name, scores in self.noise.items()})
        write_json(files.result, result.model_dump())
        for obsolete_path in (files.checkpoint, self.stage_path):
            obsolete_path.unlink(missing_ok=True)
