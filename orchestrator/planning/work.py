"""What a plan still has to do in an output directory."""

import math
from dataclasses import dataclass

from orchestrator.planning.downloads import Downloads, list_downloads
from orchestrator.planning.inputs import POST_FIELDS
from orchestrator.planning.plan import Plan
from orchestrator.store.directory import Store
from orchestrator.store.retention import find_cells_with_lost_weights
from trials.cells.cell import Cell, Feature
from trials.experiment.inputs import CellInputs
from trials.features.catalog import EXTRACTORS
from trials.features.pending import Pending


@dataclass
class Work:
    """The cells to run, the features to compute, and the downloads that they need."""

    cells: list[Cell]  # the longest first, so that no long one is left for the end
    pending: Pending
    downloads: Downloads

    @property
    def feature_megabytes(self) -> int:
        return math.ceil(
            sum(count * EXTRACTORS[name].kilobytes for name, count in self.pending.count_by_extractor().items()) / 1000
        )


def find_missing_work(plan: Plan, store: Store, every_cell: bool = False) -> Work:
    """Find the cells of `plan` that `store` lacks, or `every_cell`, with their missing features and networks."""
    workspace = store.workspace
    explicit_keeps = {
        cell_id: requirements.keep
        for cell_id, requirements in plan.requirements.items()
        if requirements.keep_is_explicit and plan.cells[cell_id].train.epochs
    }
    rerun_ids = set(plan.cells) if every_cell else find_cells_with_lost_weights(store, explicit_keeps)
    cells = [
        cell
        for cell in plan.cells.values()
        if cell.id in rerun_ids or not workspace.get_cell_files(cell.id).result.exists()
    ]
    pending = Pending(workspace.cache)
    seen_keys: set[tuple[object, ...]] = set()
    for cell in cells:
        if cell.corpora.keys() != cell.content.data.keys():
            continue  # a dry run has gone past a dataset that is absent
        features = {
            name: feature
            for name, feature in cell.features.items()
            if _get_coverage_key(cell, feature, "model") not in seen_keys
        }
        noise = {
            metric: source
            for metric, source in cell.noise.items()
            if any(_get_coverage_key(cell, feature, "noise") not in seen_keys for feature in source.list_features())
        }
        if features or noise:
            seen_keys |= {_get_coverage_key(cell, feature, "model") for feature in features.values()}
            seen_keys |= {
                _get_coverage_key(cell, feature, "noise")
                for source in noise.values()
                for feature in source.list_features()
            }
            corpora = {role: plan.corpora[name] for role, name in cell.corpora.items()}
            uncovered_cell = cell.model_copy(update={"features": features, "noise": noise})
            for requirement in CellInputs(uncovered_cell, corpora, workspace.cache).iter_required_features():
                pending.add_missing(*requirement)
    for section in (section for table in plan.tables for section in table.sections):
        if section.noise and section.corpus:
            corpus = plan.corpora[section.corpus]
            for feature in section.noise.list_features():
                pending.add_missing(feature, corpus.splits["test"], corpus)
    to_compute = [feature for name, feature in pending.features.items() if pending.missing[name]]
    longest_first = sorted(cells, key=lambda cell: -plan.requirements[cell.id].gflop)
    return Work(longest_first, pending, list_downloads(to_compute, cells, plan.recipes, plan.registry))


def list_plan_downloads(plan: Plan) -> Downloads:
    """List the downloads of all cells and features of `plan`, including finished ones."""
    features = [feature for cell in plan.cells.values() for feature in cell.list_features()]
    for section in (section for table in plan.tables for section in table.sections):
        features += section.noise.list_features() if section.noise else []
    return list_downloads(features, plan.cells.values(), plan.recipes, plan.registry)


def _get_coverage_key(cell: Cell, feature: Feature, reader: str) -> tuple[object, ...]:
    """Return a key that is equal for cells that read the same entries of `feature`.

    A swap matters only to a feature of both text and image.
    """
    is_paired = cell.data.swapped and len({kind in POST_FIELDS for kind in feature.reads}) > 1
    return tuple(cell.corpora.items()), cell.data, reader, feature.id, cell.seed if is_paired else None
