"""Ensembles that average the probabilities of tags and polarities."""

import itertools
import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mabsa
from tests.support import create_prediction
from trials.cells.records import Prediction
from trials.cells.tag_distribution import TagDistribution, WordProbabilities
from trials.data.ensemble import combine_predictions
from trials.data.post import POLARITIES
from trials.training.evaluation import Evaluator

WEIGHTS = st.lists(st.tuples(*[st.floats(0.01, 1)] * 3), min_size=1, max_size=5)


def create_member(marginals, predicted=(), polarities=None):
    prediction = create_prediction([], predicted)
    prediction.tags = TagDistribution.from_marginals(marginals)
    prediction.tags.polarities = polarities or {}
    return [Prediction.from_line(prediction.to_line())]


@given(WEIGHTS)
def test_decoding_finds_the_most_probable_valid_tag_sequence(weights):
    rows = [dict(zip("OBI", (weight / sum(row) for weight in row))) for row in weights]
    distribution = TagDistribution({n: WordProbabilities(row["B"], row["I"]) for n, row in enumerate(rows)})
    actual = ["O"] * len(rows)
    for start, end in distribution.decode_spans():
        actual[start:end] = "B" + "I" * (end - start - 1)
    valid_paths = [path for path in itertools.product("OBI", repeat=len(rows)) if "OI" not in "".join(("O", *path))]
    probabilities = {path: math.prod(row[tag] for row, tag in zip(rows, path)) for path in valid_paths}
    assert probabilities[tuple(actual)] == pytest.approx(max(probabilities.values()))


def test_one_confident_tagger_outweighs_two_uncertain_ones():
    confident = create_member([[0, 0], [0.95, 0]], [(1, 2, "positive")], {(1, 2): [0.0, 0.4, 0.6]})
    uncertain = create_member([[0, 0], [0.4, 0]], [], {(1, 2): [0.1, 0.7, 0.2]})
    (combined,) = combine_predictions([confident, uncertain, uncertain], POLARITIES)
    assert combined.predicted == [(1, 2, "neutral")]
    assert combined.notes["probabilities"] == [pytest.approx([0.2 / 3, 0.6, 1 / 3], abs=1e-6)]
    assert combined.confidence == [pytest.approx(1.75 / 3 * 0.6, abs=1e-4)]


def test_a_span_that_no_member_classified_takes_the_polarity_of_overlapping_ones():
    left = create_member([[0.9, 0], [0, 0.9], [0, 0.4]], [(0, 2, "negative")], {(0, 2): [0.9, 0.1, 0.0]})
    right = create_member([[0.4, 0], [0.4, 0.4], [0, 0.8]], [(1, 3, "neutral")], {(1, 3): [0.3, 0.7, 0.0]})
    assert combine_predictions([left, right], POLARITIES)[0].predicted == [(0, 3, "negative")]


def test_a_member_without_tag_probabilities_votes():
    tagger = create_member([[0.3, 0], [0, 0.3], [0, 0], [0.6, 0]], [(3, 4, None)])
    assert combine_predictions([tagger, [create_prediction([], [(0, 2, None)])]], POLARITIES)[0].predicted == [
        (0, 2, None)
    ]


def test_plausible_spans_cover_each_uncertain_boundary():
    distribution = TagDistribution.from_marginals([[0.7, 0], [0.3, 0.7], [0, 0.2], [0, 0], [0.001, 0]])
    assert distribution.list_plausible_spans() == [(0, 2), (1, 2), (0, 3), (1, 3)]


@pytest.mark.parametrize("model", [["model=tandem", "descriptions=false"], ["model=d-gcn"]])
def test_a_cell_stores_the_tags_of_posts_that_it_reads_in_windows(runner, model):
    run = runner.run(*model, "task=jmasa", "max_pieces=10", "train.turns=1", "train.epochs=6", "train.lr=0.002")
    runner.finish(run)
    evaluator = Evaluator(run.model, run.test)
    stored = run.files.read_predictions()
    assert evaluator.batches.count_long_posts() and any(prediction.predicted for prediction in stored)
    for prediction, expected in zip(stored, evaluator.predict(validating=True), strict=True):
        assert prediction.predicted == expected.predicted and expected.tags is None
        assert {span[:2] for span in prediction.predicted} <= prediction.tags.polarities.keys()
        # A confidence is at most the probability of the span's first tag, which is one of those that B sums.
        for (start, _, _), confidence in zip(prediction.predicted, prediction.confidence):
            assert 1 - prediction.tags.get_word(start).outside > confidence - 1e-3


def test_an_export_of_several_cells_predicts_as_their_stored_predictions_combine(runner, tmp_path):
    rows = [{"name": "Ours", "model": "tandem"}, {"name": "Together", "ensemble": "Ours"}]
    settings = ["descriptions=false", "task=jmasa", "train.turns=1", "train.batch_size=4", "seed=[1,2]"]
    runs = [runner.start(cell) for cell in runner.prepare(runner.plan(*settings, f"table.rows={json.dumps(rows)}"))]
    for run in runs:
        runner.finish(run)
    mabsa.export(runner.out, "Together", to=tmp_path / "model")
    posts = runs[0].test.posts
    records = mabsa.Predictor(tmp_path / "model").predict(post.text for post in posts)
    combined = combine_predictions([run.files.read_predictions() for run in runs], POLARITIES)
    assert any(prediction.predicted for prediction in combined)
    for post, record, prediction in zip(posts, records, combined, strict=True):
        expected = [(post.get_term(span), span.polarity) for span in prediction.predicted]
        assert [(aspect["text"], aspect["polarity"]) for aspect in record["aspects"]] == expected
        assert [aspect["confidence"] for aspect in record["aspects"]] == pytest.approx(prediction.confidence, abs=1e-3)
    with pytest.raises(mabsa.InputError, match="is named 2 times"):
        mabsa.export(runner.out, ["Ours", "Together"], to=tmp_path / "other")
