"""docs/results.csv: one line for each full-size cell, and for each ensemble of seeds."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from orchestrator.execution.progress import format_count
from orchestrator.results.ensembles import combine_files, group_member_cells
from orchestrator.results.spreadsheet import CELL_COLUMNS, SCORE_COLUMNS, build_results_frame
from orchestrator.settings.catalog import load_recipes
from orchestrator.store.directory import Store, StoredCell
from orchestrator.store.tables import AnyRow, EnsembleRow, PlannedRow
from trials.cells.departures import Departure
from trials.cells.scoring import MAIN_SCORE, score
from trials.cells.settings import Task

DEPARTURES = TypeAdapter(list[Departure])
MEMBER_SEPARATOR = "+"
"""An ensemble's `cell` is its members' ids, joined by this."""


@dataclass
class Runs:
    """The seeds of one system, on one task and dataset."""

    dataset: str
    task: Task
    model: str
    strategy: str
    settings: dict[str, str]  # those that differ from the recipe
    departures: list[Departure]
    seeds: pd.DataFrame
    ensemble_size: int  # of the one ensemble in `seeds`, or 0 for single runs

    @property
    def system(self) -> dict[str, str]:
        """The settings that identify the system. Training settings and departures are not among them."""
        departure_keys = {departure.key for departure in self.departures if departure.kind == "setting"}
        system_settings = {
            key: text
            for key, text in self.settings.items()
            if not key.startswith("train.") and key not in departure_keys
        }
        return {"model": self.model, "strategy": self.strategy} | system_settings

    @property
    def has_images(self) -> bool:
        """Whether the images were left as they are. It is also true of a model that reads none."""
        return self.settings.get("data.images") != "false"

    @property
    def epochs(self) -> int:
        return int(self.settings.get("train.epochs", load_recipes()[self.model].train["epochs"]))

    def describe_seeds(self) -> str:
        """Return the number of seeds, or the size of the ensemble."""
        return f"ensemble of {self.ensemble_size}" if self.ensemble_size else format_count(len(self.seeds), "seed")

    def list_scores(self, name: str) -> list[float]:
        """List each seed's score `name`, by its paper's convention. Those by noise level are not in a results.csv."""
        if name not in self.seeds or self.seeds[name].isna().all():
            return []
        return self.seeds[load_recipes()[self.model].conventions.get(name, name)].tolist()

    def format_score(self, name: str) -> str:
        """Format the mean of the score `name`, with its deviation if there are several seeds."""
        values = self.list_scores(name)
        if not values:
            return "–"
        return f"{mean(values):.1f}" + (f" ± {stdev(values):.1f}" if len(values) > 1 else "")


def group_seeds(results: pd.DataFrame) -> Iterator[Runs]:
    """Group the rows of docs/results.csv that differ only in their seed."""
    keys = ["dataset", "task", "model", "strategy", "variant_settings", "departure_records"]
    member_counts = results["cell"].str.split(MEMBER_SEPARATOR, regex=False).str.len()
    for (*names, settings, departures, member_count), seeds in results.groupby([*keys, member_counts]):
        dataset, task, model, strategy = names
        records = json.loads(settings), DEPARTURES.validate_json(departures)
        yield Runs(dataset, task, model, strategy, *records, seeds, member_count if member_count > 1 else 0)


def encode_records(variant_settings: dict[str, str], departures: Iterable[Departure]) -> dict[str, str]:
    """Return the two JSON columns that docs/results.csv has besides those of a sweep's results.csv."""
    records = DEPARTURES.dump_json(list(departures), exclude_defaults=True).decode()
    return {"variant_settings": json.dumps(variant_settings), "departure_records": records}


def read_results(path: Path) -> pd.DataFrame:
    """Read a results.csv, with cell ids as strings."""
    return pd.read_csv(path, dtype={"cell": str})


def read_sweep_results(store: Store) -> pd.DataFrame:
    """Read the finished cells and ensembles of an output directory, as lines of docs/results.csv."""
    frame = build_results_frame(store)
    records = (
        encode_records(stored.cell.variant_settings, store.list_departures(stored))
        for stored in map(store.get, frame["cell"])
    )
    frame = frame.join(pd.DataFrame(records))
    identities = frame.set_index("cell")[[*CELL_COLUMNS[1:], *encode_records({}, [])]].drop(columns="seed")
    scored = ((ids[0], _score_ensemble(list(map(store.get, ids)))) for ids in _list_ensembles(store))
    ensembles = [identities.loc[first_id].to_dict() | scores for first_id, scores in scored if scores]
    return pd.concat([frame, pd.DataFrame(ensembles)], ignore_index=True) if ensembles else frame


def _list_ensembles(store: Store) -> list[list[str]]:
    """List the cell ids of each ensemble that is made of one row's seeds."""
    return [
        cell_ids
        for table in store.list_tables()
        for section in table.sections
        for row in section.rows
        if _is_sole_member(row, section.rows)
        for task in MAIN_SCORE
        for cell_ids in group_member_cells([row], task).values()
        if len(cell_ids) > 1
    ]


def _score_ensemble(members: list[StoredCell]) -> dict[str, Any]:
    """Return an ensemble's id and scores, or nothing unless all `members` have their dev and test predictions."""
    cell = members[0].cell
    test = combine_files([member.files.predictions for member in members], cell.classes)
    dev = combine_files([member.files.dev_predictions for member in members], cell.classes)
    if not (test and dev):
        return {}
    scores = {name: value for name, value in score(cell.task, test).items() if name in SCORE_COLUMNS}
    ensemble_id = MEMBER_SEPARATOR.join(member.cell.id for member in members)
    return scores | {"cell": ensemble_id, "dev_score": score(cell.task, dev)[MAIN_SCORE[cell.task]]}


def _is_sole_member(row: PlannedRow, rows: list[AnyRow]) -> bool:
    return any(isinstance(other, EnsembleRow) and other.members == (row.name,) for other in rows)


def drop_replaced_runs(results: pd.DataFrame) -> pd.DataFrame:
    """Drop each run without images whose system has also been run with them."""
    all_runs = list(group_seeds(results))
    with_images = [(runs.dataset, runs.task, runs.system) for runs in all_runs if runs.has_images]
    replaced = (
        runs for runs in all_runs if not runs.has_images and (runs.dataset, runs.task, runs.system) in with_images
    )
    return results[~results["cell"].isin([cell for runs in replaced for cell in runs.seeds["cell"]])]
