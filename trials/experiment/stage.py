"""Training that a model does before its run, once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from filelock import FileLock
from torch import nn

from trials.cells.cell import Cell
from trials.cells.records import Prediction
from trials.curriculum.selector import EVERYTHING, Turn
from trials.experiment.workspace import Workspace
from trials.features.cache import Entry
from trials.modeling.examples import Posts
from trials.modeling.model import Model
from trials.storage.digests import compute_digest, replace_paths_with_digests
from trials.training.evaluation import Evaluator
from trials.training.trainer import Trainer
from trials.training.weights import load_weights, save_weights


@dataclass
class CachedStage:
    """The `Stage` that a model gets in a run. What it trains is kept in the feature cache."""

    cell: Cell
    workspace: Workspace
    posts: dict[str, Posts]

    def fit(self, model: Model, posts: Posts, **changes: Any) -> None:
        """Train `model` on `posts`, with `changes` applied to the cell's training settings."""
        trainer = Trainer(model, posts, self.cell.train.model_copy(update=changes), self.cell.seed)
        trainer.run(trainer.sampler.batches(Turn(EVERYTHING, 0), trainer.total_steps))

    def predictions(self, model: Model, posts: Posts) -> list[Prediction]:
        """Return the predictions of `model` for `posts`."""
        return Evaluator(model, posts).predict()

    def cached(self, module: nn.Module, train: Callable[[], None], corpus: str | None = None) -> None:
        """Load the cached weights of `module`, and call `train` first if there are none."""
        cell = self.cell
        key = cell.id
        if corpus:
            features = {name: feature.id for name, feature in self.posts[corpus].features.items()}
            recipe = [
                cell.architecture,
                replace_paths_with_digests(cell.options),
                cell.train.dump_identity(),
                cell.content.code.dump_identity(),
            ]
            key = compute_digest([*recipe, cell.seed, cell.content.data[corpus], features])
        path = self.workspace.get_stage_path(key)
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not Entry(str(path)).is_whole():
                torch.manual_seed(cell.seed)
                train()
                save_weights(module, path)
        module.load_state_dict(load_weights(path))
