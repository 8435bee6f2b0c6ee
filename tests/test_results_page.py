"""docs/results.md says what docs/results.csv holds, and that holds runs of the shipped sweeps."""

import re
import shutil

import pandas as pd
import pytest

from benchmarks.results.__main__ import render_pages, update_results
from benchmarks.results.runs import drop_replaced_runs, encode_records, read_results
from benchmarks.results.summary import format_table, list_lines
from benchmarks.results.tables import Tables
from orchestrator.results.spreadsheet import COLUMNS
from orchestrator.settings.catalog import list_sweep_files
from orchestrator.settings.sweeps import load_sweep
from tests.support import ROOT, plan_tables, read_csv
from trials.cells.departures import Departure
from trials.errors import InputError
from trials.training.optimizers import compute_rate_factor

KEYS = "dataset", "task", "model", "strategy", "variant"
DOCS = ROOT / "docs"


def create_run(settings=None, departures=(), **values):
    defaults = {
        "cell": "a",
        "dataset": "twitter2015",
        "task": "masc",
        "strategy": "none",
    }
    return (
        defaults
        | encode_records(settings or {}, departures)
        | {"dev_score": 50.0, "accuracy": 61.0, "macro_f1": 52.0, "related_share": 9.0}
        | values
    )


def render_rows(*runs):
    """Map each row that shows one of these runs to its entry on Twitter-2015."""
    entries = {}
    for line in Tables(pd.DataFrame(runs)).format_runs().splitlines():
        if title := re.match(r"\| \*\*(.+?)[:,]", line):
            table = title[1]
        elif "epochs)" in line:
            name, _, entry, *_ = line.removeprefix("| ").split(" | ")
            entries[table, name] = entry
    return entries


def test_the_pages_are_what_make_results_writes():
    for path, text in render_pages(ROOT, Tables(read_results(DOCS / "results.csv"))).items():
        assert path.read_text() == text


def test_a_published_row_is_listed_as_not_run_until_it_has_a_run_on_each_dataset():
    def count_missing_rows(*runs):
        return len(re.findall(r"^\| [^*]", Tables(pd.DataFrame(runs)).format_missing_rows(), re.MULTILINE)) - 1

    first = create_run(model="bert")
    assert count_missing_rows(first) == 72
    assert count_missing_rows(first, create_run(model="bert", cell="b", dataset="twitter2017")) == 71


def test_a_run_with_images_replaces_the_same_systems_run_without_them():
    blank = {"data.images": "false"}, [Departure(kind="setting", key="data.images", actual="false")]
    runs = [create_run(*blank, model="tombert"), create_run(*blank, model="itm", cell="b")]
    results = drop_replaced_runs(pd.DataFrame([*runs, create_run(model="tombert", cell="c")]))
    assert results["cell"].tolist() == ["b", "c"]


def test_the_summary_takes_the_most_complete_run_whatever_its_score():
    short = create_run({"train.epochs": "3"}, model="fite", cell="b", accuracy=99.0)
    ensemble = create_run(model="tandem", task="jmasa", cell="c+d+e", f1=70.0, accuracy=None)
    table = format_table(list_lines(Tables(pd.DataFrame([create_run(model="fite"), short, ensemble])).entries))
    assert table.splitlines()[2:] == [
        "| FITE |  |  | 61.0 (78.49) |  | 1 seed |",
        "| tandem | 70.0 (67.6) |  |  |  | ensemble of 3 |",
    ]


def test_every_run_is_a_cell_of_a_shipped_sweep_and_each_of_those_has_a_row(tmp_path, monkeypatch):
    monkeypatch.setenv("MABSA_DATA", str(tmp_path))
    names = [name for name in list_sweep_files() if name.startswith(("benchmark", "tandem"))]
    plans = (plan_tables(load_sweep(name, ["seed=1"]), tmp_path, allow_missing=True) for name in names)
    cells = [cell for plan in plans for cell in plan.cells.values()]
    shipped = [{key: str(getattr(cell, key)) for key in KEYS} for cell in cells]
    assert [row for row in read_csv(DOCS / "results.csv") if {key: row[key] for key in KEYS} not in shipped] == []
    planned = [
        dict.fromkeys(COLUMNS, 50.0)
        | fields
        | {
            "cell": cell.id,
        }
        | encode_records(cell.variant_settings, cell.departures)
        for cell, fields in zip(cells, shipped)
    ]
    assert "*without images*" in render_rows(*planned)["M2DF Table 3", "JML"]


@pytest.mark.parametrize(
    # Twitter-2015's training examples, and the recipe's steps of warm-up
    ("sweep", "model", "example_count", "warmup_steps"),
    [("benchmark/without-images", "tombert", 3179, 80), ("benchmark/d-gcn", "d-gcn", 2101, 119)],
)
def test_a_model_that_fails_on_a_shorter_warm_up_keeps_its_own(
    sweep, model, example_count, warmup_steps, tmp_path, monkeypatch
):
    monkeypatch.setenv("MABSA_DATA", str(tmp_path))
    plan = plan_tables(load_sweep(sweep, [f"model={model}"]), tmp_path, allow_missing=True)
    train = max((cell.train for cell in plan.cells.values()), key=lambda train: train.epochs)
    rates = [compute_rate_factor(train, train.count_steps(example_count), step) for step in range(warmup_steps)]
    assert rates == pytest.approx([step / warmup_steps for step in range(warmup_steps)], rel=0.02)


def test_seeds_are_averaged_and_a_run_without_images_says_so():
    without_images = {"model": "tombert", "settings": {"train.epochs": "3", "data.images": "false"}}
    without_images["departures"] = [
        Departure(kind="setting", key="data.images", actual="false", expected="true"),
        Departure(kind="stand_in", description="train.epochs is a phrase; another ResNet"),
    ]
    rows = render_rows(create_run(**without_images), create_run(**without_images, cell="b", accuracy=63.0))
    template = "**62.0 ± 1.4 / 52.0 ± 0.0** (*without images*, dev 50.0 ± 0.0, 2 seeds, 3 of {} epochs) [1]"
    assert rows == {("M2DF Table 5", "TomBERT"): template.format(50), ("A²II Table 2", "TomBERT"): template.format(8)}


@pytest.mark.parametrize(
    ("values", "rows"),
    [
        ({"settings": {"query": "post"}}, ["A²II Table 3: w/o Aspect"]),
        ({"settings": {"data.shots": "12"}}, ["A²II Table 5: A2II"]),
        ({"settings": {"fusion": "fresh"}}, ["A²II Table 3: w/o Fusion"]),
        (
            {"settings": {"fusion": "fresh"}, "departures": [Departure(kind="setting", key="fusion", actual="fresh")]},
            ["A²II Table 2: A2II", "A²II Table 3: A2II"],
        ),
        ({"model": "fite", "strategy": "dynamic"}, ["M2DF Table 5: FITE + M2DF"]),
        ({"model": "capbert", "dataset": "twitter2017"}, ["A²II Table 2: CapBERT"]),
    ],
)
def test_a_run_stands_only_beside_its_own_system(values, rows):
    assert [": ".join(key) for key in render_rows(create_run(**{"model": "a2ii"} | values))] == rows


def test_a_score_follows_its_papers_convention():
    rows = render_rows(create_run(model="jml", extracted_accuracy=77.0))
    assert rows["M2DF Table 5", "JML"].startswith("**77.0 / 52.0**")


def test_a_run_that_no_row_stands_for_is_refused():
    with pytest.raises(InputError, match="no row of the table stands for the cells a"):
        render_rows(create_run(model="bert", settings={"encoder": "FacebookAI/roberta-base"}))


def test_runs_with_small_networks_change_nothing(tmp_path):
    docs = shutil.copytree(DOCS, tmp_path / "docs")
    with pytest.raises(InputError, match="not trained at full size"):
        update_results(tmp_path, [shutil.copytree(ROOT / "tests" / "fixtures" / "format1" / "out", tmp_path / "out")])
    for name in ("results.csv", "results.md"):
        assert (docs / name).read_bytes() == (DOCS / name).read_bytes()
