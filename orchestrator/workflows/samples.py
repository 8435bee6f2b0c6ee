"""Copies of planned cells on a few posts, which `--rehearse` and `--debug` run in a temporary workspace."""

from collections.abc import Mapping
from dataclasses import replace
from random import Random

from trials.cells.cell import Cell
from trials.cells.settings import DataConfig
from trials.data.corpus import Corpus
from trials.data.dataset import SPLITS
from trials.data.post import Post
from trials.experiment.inputs import CellInputs
from trials.experiment.workspace import Workspace
from trials.features.pending import Pending


def sample_corpus(corpus: Corpus, posts: list[Post], post_count: int) -> Corpus:
    """Return a copy of `corpus` in which every split is the same sample of at most `post_count` of `posts`."""
    sample = Random(0).sample(posts, min(post_count, len(posts)))
    return replace(corpus, splits=dict.fromkeys(SPLITS, sample))


def prepare_sample_cell(cell: Cell, samples: Mapping[str, Corpus], workspace: Workspace, pending: Pending) -> Cell:
    """Return a copy of `cell` that reads `samples`, which are keyed by the ids of its corpora.

    The samples are saved in `workspace`, and the features that they lack are added to `pending`.
    """
    corpora = {role: samples[corpus_id] for role, corpus_id in cell.corpora.items()}
    for corpus in corpora.values():
        workspace.save_corpus(corpus)
    corpus_ids = {role: corpus.id for role, corpus in corpora.items()}
    cell = cell.model_copy(update={"corpora": corpus_ids, "data": DataConfig(images=cell.data.images)}).assign_id()
    for requirement in CellInputs(cell, corpora, workspace.cache).iter_required_features():
        pending.add_missing(*requirement)
    return cell
