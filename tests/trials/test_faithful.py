"""Details in which a model or a sweep must follow its authors, and the choices that its table must state."""

from dataclasses import replace

import pytest
import torch
from torch import nn

from benchmarks.random_models import create_random_model, create_random_posts
from orchestrator.results.filling import compare_with_baselines
from orchestrator.results.formats import format_markdown
from orchestrator.results.layout import build_layout
from orchestrator.results.measures import FilledRow, FilledTable, Measure
from orchestrator.settings.catalog import load_recipes
from orchestrator.settings.sweeps import load_sweep
from orchestrator.store.tables import Replicate
from tests.support import compute_missing, plan_tables
from trials.cells.scoring import score
from trials.data.post import Aspect, Post
from trials.experiment import run
from trials.experiment.inputs import CellInputs
from trials.modeling.batches import Batches
from trials.modeling.model import Guess
from trials.networks import hub
from trials.networks.pretrained import load_tokenizer
from trials.training.evaluation import Evaluator

VISUAL_FEATURES = {"grid", "regions", "regions100", "pixels", "patches", "objects", "caption", "description", "faces"}


@pytest.fixture(scope="module")
def build_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("random")

    def build_model(name, task=None):
        torch.manual_seed(0)
        posts = create_random_posts(name, 4, False, directory)
        return create_random_model(name, task or load_recipes()[name].tasks[-1], posts, False, directory), posts

    return build_model


@pytest.fixture
def plan_shipped(tmp_path, monkeypatch):
    monkeypatch.setenv("MABSA_DATA", str(tmp_path / "absent"))
    return lambda name, *overrides: plan_tables(load_sweep(name, overrides), tmp_path, allow_missing=True)


def test_itms_regions_are_not_drowned_by_a_bias(build_model):
    model, _ = build_model("itm")
    regions = nn.functional.normalize(torch.rand(1, 100 * 64)).view(100, 64)
    projected = model.project(regions)
    assert projected.var(0).sum() / projected.square().mean(0).sum() > 0.2  # a quarter of uniform values' power
    assert not any(layer.bias.any() for layer in model.relevance if isinstance(layer, nn.Linear))


def test_fresh_layers_have_their_authors_spread(build_model):
    assert float(build_model("oscga")[0].characters.weight.detach().norm(dim=1).mean()) == pytest.approx(1, abs=0.05)
    assert float(build_model("jml")[0].for_text.attention.query.weight.detach().std()) == pytest.approx(0.02, rel=0.05)


def test_jml_squashes_a_span_before_it_looks_at_the_image(build_model):
    model = build_model("jml")[0].eval()
    queries = []
    model.for_spans.register_forward_pre_hook(lambda _, inputs: queries.append(inputs[0]))
    pooled = 100 * torch.randn(1, 2, 64)
    model.classify(pooled, torch.randn(1, 4, 64))
    torch.testing.assert_close(queries[0], model.dense[0](pooled).tanh())


def test_jml_also_scores_strings_at_any_position(build_model):
    model, posts = build_model("jml")
    words = ("The", "U.S.", "and", "us", "or", "them")
    post = Post(posts.posts[0].words, "", (Aspect(0, 2, "positive"), Aspect(5, 6, "neutral")))
    evaluator = Evaluator(model, replace(posts, posts=[post]))
    evaluator.posts = [replace(post, words=words)]
    model.predict = lambda batch: [[Guess(3, 4, "positive", 1), Guess(5, 6, "negative", 1), Guess(2, 3, "neutral", 1)]]
    scores = score("jmasa", evaluator.predict())
    assert (scores["f1"], scores["string_recall"], scores["string_f1"]) == (0, 50, pytest.approx(40))


def test_instructblip_reads_with_its_language_models_tokenizer(instructblip):
    text = "Sentence: a fine café aspect: café OPTIONS: -positive"
    assert load_tokenizer(instructblip).encode(text) == load_tokenizer(hub.fetch("google/flan-t5-small")).encode(text)


def test_the_released_pacing_starts_where_the_authors_scripts_do(plan_shipped):
    cells = [c for c in plan_shipped("controls").cells.values() if c.curriculum and c.curriculum.admit == "quantile"]
    pacings = {(cell.dataset, cell.curriculum.start, cell.curriculum.duration * cell.train.epochs) for cell in cells}
    assert pacings == {("twitter2015", 0.7, 35), ("twitter2017", 0.2025, 35)}


def test_the_rows_of_a_comparison_get_the_same_supervision_and_sources(plan_shipped):
    few_shot = plan_shipped("a2ii/table5").cells.values()
    assert {(cell.data.shots, cell.data.full_dev) for cell in few_shot} == {(12, False)}
    assert all(any("balanced" in departure for departure in map(str, cell.departures)) for cell in few_shot)
    fite = [cell for cell in plan_shipped("a2ii/figure2").cells.values() if cell.model == "fite"]
    assert {cell.data.swapped for cell in fite} == {0, 1} and len({cell.features["faces"].id for cell in fite}) == 1


def test_our_own_choices_reach_the_tables(plan_shipped):
    tables = {
        table.name: {
            row.name: str([list(map(str, departures)) for departures in row.departures.values()])
            for row in table.list_rows()
        }
        for table in plan_shipped("all").tables
    }
    assert "TextBlob" in tables["m2df/table3"]["JML + M2DF"] and "TextBlob" not in tables["m2df/table5"]["JML + M2DF"]
    assert "duration T" in tables["m2df/table5"]["FITE + M2DF"] and "duration" not in tables["m2df/table5"]["FITE"]
    assert "gold aspects" in tables["m2df/table5"]["JML"] and "gold aspects" not in tables["m2df/table3"]["JML"]
    assert "template" in tables["a2ii/table5"]["PVLM"] and "settings" in tables["a2ii/table2"]["RAM"]
    assert "settings" not in tables["a2ii/table2"]["ESAFN"]


def test_table_7_has_the_papers_line_of_gains(plan_shipped):
    (table,) = plan_shipped("m2df/table7", "dataset=twitter2017", "seed=1").tables

    def fill_row(row, value):
        published_by_column = zip(table.columns, row.published)
        return FilledRow(
            row, {column: Measure({Replicate(1): value}, published.mean) for column, published in published_by_column}
        )

    rows = [fill_row(row, value) for row, value in zip(table.list_rows(), (60, 61.5))]
    compare_with_baselines(rows, 1234)
    text = format_markdown(build_layout(FilledTable(table, table.columns, {"twitter2017": rows})))
    assert "| Δ |" + " +1.5 |" * 9 in text
    assert "| +0.2 | +0.5 | +2.0 | +0.2 | +0.8 | +3.3 | +0.6 | +1.4 | +2.2 |" in text


VISUAL_MODELS = [
    name for name, recipe in load_recipes().items() if VISUAL_FEATURES & set(recipe.needs) and name != "instructblip"
]


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in VISUAL_MODELS if not name.endswith("-de")])
def test_at_full_size_and_untrained_a_models_output_varies_with_the_picture(runner, name):
    """The nearest weights stand in for those that may not be at hand. They have the same sizes, or are smaller."""
    substitutes = ["features.backbone=timm/resnet50.a1_in1k", "features.detector=detr", "features.detector_side=320"]
    substitutes += ["features.vision=facebook/dinov2-small", "features.vectors=google-bert/bert-base-uncased"]
    options = {"backbone": "timm/resnet50.a1_in1k", "qformer": "google-bert/bert-base-uncased", "fusion": "fresh"}
    substitutes += [f"{key}={value}" for key, value in options.items() if key in load_recipes()[name].options]
    settings = [f"model={name}", f"task={load_recipes()[name].tasks[-1]}", "profile=paper", "features.captioner=null"]
    (cell,) = runner.prepare(runner.plan(*settings, *substitutes))
    workspace = runner.store.workspace
    inputs = CellInputs(
        cell, {role: workspace.read_corpus(corpus_id) for role, corpus_id in cell.corpora.items()}, workspace.cache
    )
    model = run.build(cell, inputs, {}, runner.registry)[0].eval()
    train = inputs.posts["train"]
    post = next(post for post in train.posts if len(post.aspects) == 1)
    same_words = replace(train, posts=[replace(post, image=other.image) for other in train.posts[:6]])
    compute_missing(same_words)
    batches = Batches(model, same_words)
    with torch.no_grad():
        losses = torch.stack([model.loss(batches[[n]]) for n in range(len(batches))])
    print(f"{name}: the loss varies by {losses.std() / losses.mean():.1e} of itself")
    assert losses.std() / losses.mean() > 1e-4  # float32's rounding gives 1e-7
