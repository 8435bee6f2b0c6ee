"""`--debug`: the first cell of a sweep on a few posts, in this process and without Ray."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from orchestrator.execution.downloads import fetch_downloads
from orchestrator.execution.progress import format_count
from orchestrator.planning.cells import count_training_examples
from orchestrator.planning.downloads import list_downloads
from orchestrator.planning.plan import Plan
from orchestrator.store.directory import Store
from orchestrator.workflows.planning import Request, check_needs, plan_sweep
from orchestrator.workflows.samples import prepare_sample_cell, sample_corpus
from trials.cells.cell import DATASET, Cell
from trials.cells.records import Prediction, Span
from trials.cells.settings import CheckpointConfig, DataConfig
from trials.data.corpus import Corpus
from trials.data.post import Post
from trials.errors import InputError
from trials.experiment.activity import format_turn
from trials.experiment.workspace import Workspace
from trials.features.pending import Pending
from trials.logs import logger

POST_COUNT = 8
STEP_COUNT = 2


class DebugPrediction(NamedTuple):
    """A post of the sample, with its gold and predicted aspects as `words (polarity)`."""

    text: str
    gold: list[str]
    predicted: list[str]


@dataclass(frozen=True)
class DebugSession:
    """A shortened cell, whose samples and downloads are ready in a temporary workspace."""

    plan: Plan
    cell: Cell
    workspace: Workspace
    pending: Pending
    may_use_gpu: bool

    def run(self) -> list[DebugPrediction]:
        """Compute the features, train, validate and predict. Any error of the user's code propagates unchanged."""
        return copy_context().run(self._run_in_eager_mode)

    def _run_in_eager_mode(self) -> list[DebugPrediction]:
        import torch

        from trials.experiment.run import Run
        from trials.features.extractor import extract_in_process
        from trials.networks import cuda_graphs
        from trials.networks.hardware import get_default_device

        cuda_graphs.allowed.set(False)  # a replayed step runs no Python
        device = get_default_device() if self.may_use_gpu else torch.device("cpu")
        if self.pending:
            logger.info(f"Computing {format_count(len(self.pending), 'feature')}")
            extract_in_process(self.pending, device, self.plan.registry)
        run = Run(self.cell, self.workspace, device, self.plan.registry)
        checkpoint_config = CheckpointConfig(every_seconds=10**9, weights=False)
        run.train(checkpoint_config)
        logger.info(format_turn(run.history[-1]))
        run.finish(checkpoint_config)
        return list(map(_describe_prediction, run.test.posts, run.files.read_predictions()))


@contextmanager
def open_debug_session(request: Request) -> Iterator[DebugSession]:
    """Plan the sweep of `request`, and prepare its first cell. Only the downloads outlast the block."""
    store = Store(request.out, request.features)
    with tempfile.TemporaryDirectory(prefix="mabsa-debug-") as temp_directory:
        temp_store = Store(Path(temp_directory))
        plan = plan_sweep(request, store, temp_store.out)
        check_needs(plan)
        for note in plan.notes:
            logger.warning(f"Note: {note}")
        if not plan.cells:
            raise InputError(f"--debug runs a cell, and {request.sweep} has none")
        cell = next(iter(plan.cells.values()))
        hint = f" It is the first of {len(plan.cells):,} cells; model=, strategy= or task= picks another."
        logger.info(f"Debugging {cell.title}, on a few training posts.{hint if len(plan.cells) > 1 else ''}")
        may_use_gpu = plan.requirements[cell.id].resources.gpus != 0
        samples = {corpus_id: _sample_annotated_posts(plan.corpora[corpus_id]) for corpus_id in cell.corpora.values()}
        pending = Pending(temp_store.workspace.cache)
        cell = _shorten_training(cell, samples[cell.corpora[DATASET]])
        cell = prepare_sample_cell(cell, samples, temp_store.workspace, pending)
        downloads = list_downloads(pending.features.values(), [cell], plan.recipes, plan.registry)
        fetch_downloads(downloads, store.directories, record_in=temp_store.directories)
        yield DebugSession(plan, cell, temp_store.workspace, pending, may_use_gpu)


def _sample_annotated_posts(corpus: Corpus) -> Corpus:
    """Sample the training posts that have aspects. An extra corpus has none, so all its posts count."""
    posts = corpus.splits["train"]
    return sample_corpus(corpus, [post for post in posts if post.aspects] or posts, POST_COUNT)


def _shorten_training(cell: Cell, sample: Corpus) -> Cell:
    """Return a copy of `cell` that passes over `sample` in `STEP_COUNT` steps. A zero-shot cell takes none."""
    batch_size = math.ceil(count_training_examples(sample, DataConfig(), cell.task) / STEP_COUNT)
    changes = {"epochs": min(cell.train.epochs, 1), "turns": 1, "batch_size": batch_size}
    return cell.model_copy(update={"train": cell.train.model_copy(update=changes)})


def _describe_prediction(post: Post, prediction: Prediction) -> DebugPrediction:
    def format_span(span: Span) -> str:
        words = " ".join(post.words[math.floor(span.start) : math.ceil(span.end)])
        return f"{words} ({span.polarity})" if span.polarity else words

    return DebugPrediction(
        post.text, list(map(format_span, prediction.gold)), list(map(format_span, prediction.predicted))
    )
