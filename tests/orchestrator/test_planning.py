"""Plans, which need no Ray: what they hold, what they refuse, and what gives a cell its id."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from orchestrator.settings.catalog import list_sweep_files
from orchestrator.settings.sweeps import load_sweep
from orchestrator.workflows.sweep import Request, preview_sweep
from tests.support import (
    DATA,
    SHARED,
    InProcessRunner,
    plan_tables,
    read_csv,
    real_data,
    run_mabsa,
    write_csv,
    write_sweep,
)
from trials.errors import InputError


@pytest.fixture(autouse=True)
def no_datasets(monkeypatch, tmp_path):
    monkeypatch.setenv("MABSA_DATA", str(tmp_path / "absent"))


def preview_plan(sweep, tmp_path, *overrides, **options):
    return preview_sweep(Request(str(sweep), overrides, tmp_path / "out", **options)).model_dump()


@pytest.mark.parametrize("name", list_sweep_files())
def test_every_shipped_sweep_plans_with_no_dataset(name, tmp_path):
    plan = preview_plan(name, tmp_path)
    assert all(plan["tables"].values())
    assert not (tmp_path / "out").exists()


@real_data
def test_all_lists_every_published_row_and_counts_shared_cells_once():
    plan = json.loads(run_mabsa("sweep", "all", "--dry-run", "--json").stdout)
    published = read_csv(SHARED / "papers" / "published.csv")
    assert [row for row in published if row["row"] not in plan["tables"][row["table"]]] == []
    assert len({cell["cell"] for cell in plan["cells"]}) == len(plan["cells"])
    assert any({"m2df/table3", "m2df/table6", "m2df/table9"} <= set(cell["tables"]) for cell in plan["cells"])


@real_data
def test_the_shipped_numbers_are_the_published_ones(tmp_path):
    actual = {
        (table.name, row.name, section.dataset, column.task, column.name, value.mean, value.deviation)
        for table in plan_tables(load_sweep("all"), tmp_path, allow_departures=False, allow_missing=True).tables
        for section in table.sections
        for row in section.rows
        for column, value in zip(table.columns, row.published)
        if value is not None and not table.statistics
    }
    expected = {
        (
            r["table"],
            r["row"],
            r["dataset"],
            r["task"],
            r["metric"],
            float(r["mean"]),
            float(r["sd"]) if r["sd"] else None,
        )
        for r in read_csv(SHARED / "papers" / "published.csv")
    }
    assert actual == expected


@real_data
def test_published_numbers_stand_only_beside_their_own_data(tmp_path):
    def list_published(path):
        parts = load_sweep("m2df/table9", ["profile=quick", f"datasets.twitter2015.path={DATA / path}"])
        return [row.published for row in plan_tables(parts, tmp_path).tables[0].sections[0].rows]

    assert all(list_published("twitter2015/bio")) and not any(list_published("mvsa"))


def test_the_plan_lists_every_need_at_once_with_its_key(small, tmp_path):
    data = f"datasets.small.path={small}"
    unmet = "\n".join(preview_plan("all", tmp_path, data)["unmet"])
    for key in ("checkpoint", "small.regions", "small.captions", "small.faces", "extras.relations", "extras.matching"):
        assert key in unmet
    assert "detectron2" in run_mabsa("sweep", "m2df/table6", data, "--out", tmp_path / "out", code=2).stderr
    allowed = preview_plan("all", tmp_path, data, allow_departures=True)
    assert allowed["unmet"] == [] and any("ViLBERT" in note for note in allowed["notes"])
    assert all(cell["departures"] for cell in allowed["cells"] if cell["model"] == "vlp-mabsa")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.epoch=2", "Did you mean 'train.epochs'?"),
        ("epochs=2", "Did you mean 'train.epochs'?"),
        ("model=tombret", "Did you mean 'tombert'?"),
        ("strategy=dinamic", "Did you mean 'dynamic'?"),
        ("profile=qiuck", "Did you mean 'quick'?"),
        ("datasets.small.image=x", "Did you mean 'images'?"),
        ("datasets.small.images={data}/imgs", "Did you mean 'images'?"),
        ("train.epochs=many", "train.epochs: Input should be a valid integer"),
        ("seed=-1", "a seed is a whole number"),
        ("task=mate", "no model of the grid supports"),
        ("beams=2", "no model of this sweep has the setting"),
        (f"grid={{seed: {list(range(300))}, train.epochs: {list(range(300))}}}", "more than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named(small, tmp_path, override, message):
    with pytest.raises(InputError, match=re.escape(message)):
        plan_tables(
            load_sweep(str(write_sweep(tmp_path, small, model="bert")), [override.replace("{data}", str(small))]),
            tmp_path,
        )


def test_a_mistake_is_found_before_ray_or_torch_is_imported(small, tmp_path):
    arguments = ["-X", "importtime", "-m", "orchestrator", "sweep", write_sweep(tmp_path, small, model="bret")]
    process = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=tmp_path)
    assert process.returncode == 2 and "sweep.yaml, line 8: unknown model 'bret'" in process.stderr
    assert not re.search(r"\| +(ray|torch|mlflow)$", process.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grid:\n  model: [bert\n", "line 3"),
        ("profile: quick\nprofile: paper\n", "line 2.*duplicate key"),
        ("a: " + "[" * 50 + "]" * 50, "past the limit"),
        ("a0: &a0 [1, 2]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30)), "past the limit"),
        ("a: !!python/object/apply:os.getcwd []", "line 1"),
        ("- bert", "expected keys and values"),
    ],
    ids=range(6),
)
def test_a_bad_sweep_file_is_refused(tmp_path, text, message):
    (tmp_path / "sweep.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_sweep(str(tmp_path / "sweep.yaml"))


def test_a_users_files_are_not_overwritten(copied, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    assert (
        "would be lost"
        in run_mabsa("sweep", write_sweep(tmp_path, copied, model="bert"), "--out", tmp_path, code=2).stderr
    )
    assert "Name another" in run_mabsa("noise", copied, "--out", copied / "dev.csv", code=2).stderr


def test_mostly_missing_images_are_a_wrong_path_only_where_pixels_are_needed(runner, copied):
    for image in sorted((copied / "images").iterdir())[10:]:
        image.unlink()
    assert runner.plan("model=bert", data=copied).cells
    with pytest.raises(InputError, match=r"nothing for \d+ of the 24 images of the train split"):
        runner.plan("model=tombert", data=copied)


def test_posts_in_two_splits_are_reported(copied):
    write_csv(copied / "test.csv", read_csv(copied / "test.csv") + read_csv(copied / "train.csv")[:1])
    report = json.loads(run_mabsa("data", "check", copied, "--json").stdout)
    assert [post["splits"] for post in report["in_several_splits"]] == [["train", "test"]]


def create_row_editor(**changes):
    def rewrite_first_row(directory):
        first, *rest = read_csv(directory / "dev.csv")
        write_csv(directory / "dev.csv", [first | {key: change(first[key]) for key, change in changes.items()}, *rest])

    return rewrite_first_row


def rewrite_captions(directory):
    path = directory / "c.json"
    path.write_text(path.read_text().replace("cat", "dog"))


@pytest.mark.parametrize(
    ("change", "affected"),
    [
        (create_row_editor(text=lambda text: text + " now"), {"bert", "tombert", "capbert"}),
        (
            create_row_editor(polarity=lambda p: "neutral" if p != "neutral" else "positive"),
            {"bert", "tombert", "capbert"},
        ),
        (lambda directory: Image.new("RGB", (9, 9)).save(next((directory / "images").iterdir())), {"tombert"}),
        (rewrite_captions, {"capbert"}),
        (lambda directory: None, set()),
    ],
)
def test_content_gives_new_cells_and_moving_does_not(runner, copied, change, affected):
    (copied / "c.json").write_text(json.dumps({image.name: "a cat" for image in (copied / "images").iterdir()}))

    def get_ids(directory):
        plan = runner.plan(
            "model=[bert,tombert,capbert]", f"datasets.small.captions={directory}/c.json", data=directory
        )
        return {cell.model: cell.id for cell in plan.cells.values()}

    before = get_ids(copied)
    moved = shutil.move(copied, copied.with_name("moved"))
    change(moved)
    assert {model for model, cell in get_ids(moved).items() if cell != before[model]} == affected


def test_imported_scores_and_plugin_code_are_part_of_the_id(runner, small, tmp_path):
    def get_cell_id(score, comment):
        (tmp_path / "n.json").write_text(json.dumps({image.name: score for image in (small / "images").iterdir()}))
        source = f"from mabsa import model\nmodel('mine', like='bert')(lambda: 0)  # {comment}"
        (tmp_path / "mine.py").write_text(source)
        files = [f"plugins={tmp_path}/mine.py", f"datasets.small.noise.coarse={tmp_path}/n.json"]
        return next(iter(runner.plan("model=mine", "strategy=coarse", *files).cells))

    assert len({get_cell_id(0.1, "a"), get_cell_id(0.2, "a"), get_cell_id(0.1, "b"), get_cell_id(0.1, "a")}) == 3


USED = {"seed": [2, 3], "train.epochs": [1, 2], "train.lr": [0.1, 0.2], "max_pieces": [20, 30], "data.shots": [1, 2]}
UNUSED = {"resources.cpus": [1, 2], "keep": ["all"], "curriculum.start": [0.5], "features.detector_side": [99]}
choices = st.fixed_dictionaries({}, optional={key: st.sampled_from(values) for key, values in (USED | UNUSED).items()})


@given(choices, choices)
def test_two_cells_share_an_id_exactly_when_the_settings_in_use_agree(small, first, second):
    def get_cell_ids(settings):
        return set(
            InProcessRunner(small, small / "unused", None)
            .plan("model=bert", *(f"{k}={v}" for k, v in settings.items()))
            .cells
        )

    assert (get_cell_ids(first) == get_cell_ids(second)) == all(first.get(key) == second.get(key) for key in USED)


def test_only_cells_that_a_long_post_can_reach_get_the_correction(runner, copied):
    runner.out.mkdir()
    (runner.out / "mabsa.json").write_text('{"format": 1, "experiment": "old"}')

    def get_corrected_models():
        cells = runner.plan("model=[bert,fite,memnet,bart]", data=copied).cells.values()
        return {cell.model for cell in cells if cell.content.code.corrections}

    assert get_corrected_models() == set()
    create_row_editor(text=lambda text: text + " so" * 70)(copied)
    assert get_corrected_models() == {"bert"}
    create_row_editor(text=lambda text: text + " so" * 700)(copied)
    assert get_corrected_models() == {"bert", "fite", "bart"}
