"""What overrides what, and that no table can misstate what was run."""

import json
import re
import shutil
from typing import Literal, get_args, get_origin

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from orchestrator.settings.catalog import load_recipes
from orchestrator.settings.schema import SECTIONS
from orchestrator.settings.sweeps import load_sweep
from orchestrator.workflows.publish import Publisher
from orchestrator.workflows.sweep import Request, preview_sweep
from tests.support import DATA, plan_tables, read_csv, real_data, search_mlflow_runs, write_sweep
from trials.errors import InputError

PUBLISHED = {"name": "Theirs", "model": "tombert", "strategy": "dynamic", "published": {"small": [70.0, 60.0]}}


@pytest.fixture(autouse=True)
def no_datasets(monkeypatch, tmp_path):
    monkeypatch.setenv("MABSA_DATA", str(tmp_path / "absent"))


def plan_sweep(sweep, *overrides):
    return plan_tables(load_sweep(str(sweep), overrides), None, allow_missing=True)


def plan_rows(sweep, *overrides):
    return {row.name: row for row in plan_sweep(sweep, *overrides).tables[0].sections[0].rows}


def write_table_sweep(directory, data, *table_rows, **keys):
    table = {"columns": {"masc": ["accuracy", "macro_f1"]}, "rows": list(table_rows)} | keys.pop("table", {})
    return write_sweep(directory, data, table=table, **keys)


@pytest.mark.parametrize(
    ("override", "departure"),
    [
        ("train.epochs=1", "train.epochs is 1 instead of 6"),
        (
            "encoder=FacebookAI/roberta-base",
            "encoder is FacebookAI/roberta-base instead of google-bert/bert-base-uncased",
        ),
        ("data.shots=5", "data.shots is 5 instead of null"),
        ("data.swapped=0.5", "data.swapped is 0.5 instead of 0"),
    ],
)
def test_an_override_of_a_published_row_is_a_departure(override, departure):
    assert plan_rows("a2ii/table2", "model=capbert")["CapBERT"].departures == {"masc": []}
    assert departure in map(str, plan_rows("a2ii/table2", "model=capbert", override)["CapBERT"].departures["masc"])


@real_data
def test_other_captions_than_the_published_ones_are_a_departure(tmp_path):
    def list_departures(captions):
        files = f"datasets.t={{path: {DATA}/twitter2015/tsv, captions: {captions}}}"
        return list(map(str, plan_rows("a2ii/table2", "model=capbert", files)["CapBERT"].departures["masc"]))

    published = DATA / "twitter2015" / "captions.json"
    (tmp_path / "mine.json").write_text(published.read_text().replace("A man", "Someone"))
    assert list_departures(published) == []
    assert list_departures(tmp_path / "mine.json") == ["captions is mine.json instead of the published file"]


def test_another_strategy_is_another_row_and_never_its_own_baseline():
    rows = plan_rows("a2ii/table2", "model=capbert", "strategy=[none,dynamic]")
    assert [(name, bool(row.published), row.baseline) for name, row in rows.items()] == [
        ("CapBERT", True, None),
        ("CapBERT, dynamic", False, "CapBERT"),
    ]
    dynamic_rows = plan_rows("a2ii/table2", "strategy=dynamic")
    assert dynamic_rows
    assert all(row.baseline != name and not row.published for name, row in dynamic_rows.items())


def test_the_command_line_beats_a_row():
    assert {cell.train.epochs for cell in plan_sweep("benchmark", "train.epochs=1").cells.values()} == {1}


def test_each_layer_overrides_those_before_it_and_is_named_as_the_source(small, tmp_path):
    def resolve_rate(levels):
        """Set train.lr in the first `levels` layers, each to its rank, and return the resolved value and source."""

        def get_layer(level):
            return {"train.lr": level} if level <= levels else {}

        table = {"protocol": get_layer(1), "rates": {"bert": 2} if levels >= 2 else {}}
        row = {"model": "bert", "only_on": {"small": get_layer(6)}, "departures": get_layer(7)} | get_layer(5)
        inner = write_table_sweep(
            tmp_path, small, row, table=table, profile="quick" if levels >= 3 else "paper", **get_layer(4)
        )
        (tmp_path / "outer.yaml").write_text(json.dumps({"include": str(inner)} | get_layer(8)))
        overrides = [f"{key}={value}" for key, value in get_layer(9).items()]
        setting = (
            preview_sweep(Request(str(tmp_path / "outer.yaml"), overrides, tmp_path / "out"))
            .cells[0]
            .settings["train.lr"]
        )
        return setting.value, re.sub(r"^/.*/|, line \d+", "", setting.source)

    assert [resolve_rate(levels) for levels in range(10)] == [
        (5e-5, "the recipe of bert"),
        *((level, "sweep.yaml") for level in (1, 2)),
        (3e-4, "the quick profile"),
        *((level, "sweep.yaml") for level in (4, 5, 6, 7)),
        (8, "outer.yaml"),
        (9, "the command line"),
    ]


def list_sample_values(annotation):
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    samples = {int: [1, 7], float: [0.125, 1.0], bool: [True, False], str: ["some/network"], type(None): [None]}
    return samples.get(annotation) or [value for part in get_args(annotation) for value in list_sample_values(part)]


OVERRIDES = [
    (f"{section}.{name}", value)
    for section, schema in SECTIONS.items()
    for name, field in schema.model_fields.items()
    for value in list_sample_values(field.annotation)
    if not name.endswith("rcnn_checkpoint") and (name, value) not in (("folds", 1), ("fold", 1), ("fold", 7))
]


@given(st.data())
def test_any_override_leaves_a_published_cell_as_it_is_or_is_footnoted(small, tmp_path_factory, data):
    model = data.draw(st.sampled_from(["tombert", "fite", "a2ii", "itm", "esafn", "up-mpf", "vlp-mabsa"]))
    recipe = load_recipes()[model]
    profile = data.draw(st.sampled_from(["paper", "quick"]))
    options = [
        (name, value)
        for name, default in recipe.options.items()
        for value in recipe.choices.get(name) or list_sample_values(type(default))
    ]
    sweep = write_table_sweep(tmp_path_factory.mktemp("sweep"), small, PUBLISHED | {"model": model}, profile=profile)
    (before,) = plan_rows(sweep).values()
    for key, value in data.draw(st.lists(st.sampled_from(OVERRIDES + options), min_size=3, max_size=3)):
        try:
            (after,) = plan_rows(sweep, f"{key}={json.dumps(value)}").values()
        except InputError as error:
            assert key in ("train.warmup", "train.decay") and f"{key} has no effect" in str(error)
            continue
        assume(not after.not_run)
        new_departures = set(map(str, after.departures["masc"])) - set(map(str, before.departures["masc"]))
        assert after.cells == before.cells or any(departure.startswith(f"{key} is") for departure in new_departures), (
            key
        )


def test_a_departure_reaches_the_table_the_spreadsheet_the_report_and_mlflow(runner, small, tmp_path):
    sweep = write_table_sweep(tmp_path, small, PUBLISHED | {"model": "bert", "strategy": "none"})
    runner.finish(runner.start(*runner.prepare(plan_sweep(sweep, "train.epochs=1"))))
    with Publisher(runner.store):
        departure = "train.epochs is 1 instead of the quick profile"
    assert departure in (runner.out / "tables" / "sweep.md").read_text()
    assert departure in (runner.out / "report.html").read_text()
    assert departure in read_csv(runner.out / "results.csv")[0]["departures"]
    assert any(departure in run.data.tags.get("departures", "") for run in search_mlflow_runs(runner.out)[1])


def test_a_row_without_a_paper_has_no_published_settings_to_depart_from(runner):
    (cell,) = runner.plan("model=bert", "train.turns=4").cells.values()
    assert cell.variant == "train.turns=4"
    assert [departure.kind for departure in cell.departures] == ["profile"]


def test_rows_that_an_override_makes_identical_say_so():
    rows = plan_rows("a2ii/table3", "query=post")
    assert rows["A2II"].identical_rows == rows["w/o Aspect"].identical_rows == ["A2II", "w/o Aspect"]
    assert rows["w/o Aspect"].baseline is None and rows["w/o Fusion"].identical_rows == []


def test_a_side_file_can_be_a_grid_axis(runner, small, tmp_path):
    for name in ("cat", "dog"):
        (tmp_path / f"{name}.json").write_text(json.dumps({image.name: name for image in (small / "images").iterdir()}))
    planned = runner.plan(
        "model=[capbert,bert]", f"grid.datasets.small.captions=[{tmp_path}/cat.json,{tmp_path}/dog.json]"
    )
    assert [row.name for row in planned.tables[0].list_rows()] == [
        "capbert, captions=cat.json",
        "capbert, captions=dog.json",
        "bert",
    ]
    captions = [
        set(planned.corpora[cell.corpora["dataset"]].sources["captions"].values()) for cell in planned.cells.values()
    ]
    assert captions[:2] == [{"cat"}, {"dog"}]


@pytest.mark.parametrize(
    ("row", "table", "message"),
    [
        ({"only_on": {"small": {"train.epoch": 1}}}, {}, "Did you mean 'train.epochs'"),
        ({"only_on": {"smal": {"train.epochs": 1}}}, {}, "Did you mean 'small'"),
        ({}, {"rates": {"tombret": 0.1}}, "Did you mean 'tombert'"),
        ({"published": {"small": ["70 +- 1"]}}, {}, "a published value is a number"),
        ({"published": {"small": [1, 2, 3]}}, {}, "3 published values for 2 columns"),
        ({"baseline": "Ours"}, {}, "unknown baseline"),
    ],
)
def test_a_mistake_in_a_table_is_named_with_its_line(small, tmp_path, row, table, message):
    with pytest.raises(InputError, match=rf"sweep\.yaml, line \d+: .*{message}"):
        plan_sweep(write_table_sweep(tmp_path, small, PUBLISHED | row, table=table))


def test_a_nested_key_under_only_on_applies(small, tmp_path):
    (cell,) = plan_sweep(
        write_table_sweep(tmp_path, small, PUBLISHED | {"only_on": {"small": {"train": {"epochs": 9}}}})
    ).cells.values()
    assert cell.train.epochs == 9


def test_each_include_keeps_its_own_name_weights_and_resources(small, tmp_path):
    for name, keys in (("a", {"model": "bert"}), ("b", {"model": "span", "keep": "all", "resources": {"cpus": 2}})):
        (tmp_path / name).mkdir()
        shutil.copy(write_sweep(tmp_path / name, small, **keys), tmp_path / f"{name}.yaml")
    (tmp_path / "all.yaml").write_text("include: [a/sweep.yaml, b/sweep.yaml]")
    with pytest.raises(InputError, match="would both be the table sweep"):
        plan_sweep(tmp_path / "all.yaml")
    requirements = plan_sweep(
        tmp_path / "all.yaml", f"include=[{tmp_path}/a.yaml,{tmp_path}/b.yaml]"
    ).requirements.values()
    assert [(requirement.keep, requirement.resources.cpus) for requirement in requirements] == [
        ("best", None),
        ("all", 2),
    ]


def test_few_shot_draws_that_are_not_the_published_ones_are_a_departure(small):
    def is_footnoted(*data):
        return [
            any("drawn at random" in d for d in map(str, row.departures["masc"]))
            for row in plan_rows("a2ii/table5", *data).values()
        ]

    assert is_footnoted() == [False] * 3
    assert is_footnoted(f"datasets.small.path={small}") == [True] * 3
