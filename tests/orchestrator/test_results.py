"""Tables, their files and the export of a directory."""

import json
import shutil
import subprocess
from html.parser import HTMLParser
from random import Random
from types import SimpleNamespace

import pytest
from sklearn.metrics import confusion_matrix, f1_score

from orchestrator.report.cases import count_confusions, count_errors, score_classes
from orchestrator.report.charts import plot_ratios
from orchestrator.results.filling import fill_table
from orchestrator.results.formats import format_latex
from orchestrator.results.layout import build_layout
from orchestrator.workflows.export import export_cell
from orchestrator.workflows.publish import Publisher
from tests.support import create_prediction, read_csv, write_csv
from trials.data.post import POLARITIES
from trials.errors import InputError
from trials.experiment.predictor import Predictor


def test_errors_are_split_by_kind_and_each_class_is_scored_as_scikit_learn_does():
    gold = [[0, 1, "neutral"], [2, 4, "neutral"], [5, 6, "neutral"], [7, 8, "neutral"]]
    predicted = [[0, 1, "neutral"], [2, 3, "neutral"], [5, 6, "positive"], [9, 10, "neutral"]]
    counts = count_errors([create_prediction(gold, predicted)])
    assert counts == {"missed": 1, "spurious": 1, "wrong boundary": 1, "wrong polarity": 1}
    gold_labels = Random(0).choices(POLARITIES, k=50)
    predicted_labels = Random(1).choices(POLARITIES, k=50)
    pairs = count_confusions(
        [create_prediction([[0, 1, a]], [[0, 1, b]]) for a, b in zip(gold_labels, predicted_labels)]
    )
    assert [[pairs[a, b] for b in POLARITIES] for a in POLARITIES] == confusion_matrix(
        gold_labels, predicted_labels
    ).tolist()
    expected = pytest.approx(100 * f1_score(gold_labels, predicted_labels, average=None))
    assert [scores.f1 for scores in score_classes(pairs, list(POLARITIES))] == expected


def test_one_huge_ratio_does_not_flatten_the_others():
    turns = [
        SimpleNamespace(turn=n, curriculum="fine", ratios={"fine": r}) for n, r in enumerate([704, 1.02, 0.99, 1.01])
    ]
    (axes,) = plot_ratios("dynamic", turns).axes
    low, high = axes.get_ylim()
    assert low < 0.99 and 1.02 < high < 1.2 and [text.get_text() for text in axes.texts] == ["704"]


def test_a_grid_over_settings_shows_dev_beside_test(runner):
    def list_metrics(*settings):
        return [column.metric for column in runner.plan("model=bert", *settings).tables[0].columns]

    assert list_metrics("grid.train.lr=[0.1,0.2]") == ["dev_score", "accuracy", "macro_f1"]
    assert list_metrics("strategy=[none,coarse]", "seed=[1,2]") == ["accuracy", "macro_f1"]


SPECIAL_CHARACTERS = "=1+<script>alert(1)</script> $x_ | \\input{a} & 100%"


@pytest.fixture
def published_runner(runner, copied):
    for split in ("train", "test"):
        rows = read_csv(copied / f"{split}.csv")
        write_csv(copied / f"{split}.csv", [row | {"text": f"{row['text']} {SPECIAL_CHARACTERS}"} for row in rows])
    plan = runner.plan("model=bert", "strategy=[none,coarse]", "train.epochs=1", data=copied)
    plan.tables[0].sections[0].dataset = plan.tables[0].title = SPECIAL_CHARACTERS
    plan.tables[0].plot = "bars"
    for cell in runner.prepare(plan):
        runner.finish(runner.start(cell))
    with Publisher(runner.store, track=False):
        return runner


def test_names_and_posts_stay_text(published_runner):
    assert read_csv(published_runner.out / "tables" / "lab.csv")[0]["dataset"] == f"'{SPECIAL_CHARACTERS}"
    assert (
        r"=1+\<script\>alert(1)\</script\> \$x\_ \| \\input{a} \& 100%"
        in (published_runner.out / "tables/lab.md").read_text()
    )
    assert (
        r"\$x\_ \textbar{} \textbackslash{}input\{a\} \& 100\%"
        in (published_runner.out / "tables" / "lab.tex").read_text()
    )
    parser = HTMLParser()
    texts = []
    parser.handle_data = texts.append
    page = (published_runner.out / "report.html").read_text()
    parser.feed(page)
    assert any(SPECIAL_CHARACTERS in text for text in texts) and "<script>alert" not in page


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(published_runner):
    body = format_latex(build_layout(fill_table(published_runner.store.list_tables()[0], published_runner.store)))
    source = rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{body}\end{{document}}"
    process = subprocess.run(
        ["pdflatex", "-halt-on-error"], input=source, cwd=published_runner.out, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout


def test_export_takes_the_best_cell_on_dev_of_the_latest_plan_and_of_one_task(runner, tmp_path):
    def prepare_cells(*settings):
        return runner.prepare(runner.plan("train.epochs=1", "train.turns=1", *settings))

    cells = prepare_cells("model=[bert,span]", "seed=[1,2]")
    for cell, dev_score in zip(cells, [50, 60, 40, 30], strict=True):
        run = runner.start(cell)
        run.files.result.write_text(json.dumps(runner.finish(run).model_dump() | {"dev_score": dev_score}))
    with pytest.raises(InputError, match="name a cell") as error:
        export_cell(runner.out, None, tmp_path / "unknown")
    assert [cell.id in str(error.value) for cell in cells] == [False, True, True, False]
    prepare_cells("model=span", "seed=[1,2]")
    export_cell(runner.out, None, tmp_path / "best")
    assert Predictor(tmp_path / "best").cell.id == cells[2].id


def test_noise_levels_are_thirds_of_the_test_split_from_the_cleanest(runner):
    """A post is right only if it is among the three whose image is nearest to its text."""
    columns = "table.columns.masc=[accuracy_level1,accuracy_level2,accuracy_level3]"
    run = runner.run("model=memnet", "train.epochs=1", "train.turns=1", columns)
    runner.finish(run)
    (planned,) = runner.store.list_tables()
    source = planned.sections[0].noise
    corpus = run.test.corpus
    cache = run.test.cache
    embeddings = [
        [cache.get_entry(f, post, corpus).read_array("embedding") for f in source.list_features()]
        for post in run.test.posts
    ]
    cleanest = sorted(range(8), key=lambda n: -float(embeddings[n][0] @ embeddings[n][1]))[:3]
    gold = [[0, 1, "neutral"]]
    lines = (create_prediction(gold, gold if n in cleanest else [[0, 1, "positive"]]).to_line() for n in range(8))
    run.files.predictions.write_text("".join(lines))
    (row,) = fill_table(planned, runner.store).sections["small"]
    assert [measure.mean for measure in row.measures.values()] == [100, 0, 0]
