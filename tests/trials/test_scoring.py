import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from tests.support import create_prediction
from trials.cells.scoring import score
from trials.data.post import POLARITIES
from trials.modeling.model import Guess
from trials.training.evaluation import find_best_threshold

polarities = st.sampled_from(POLARITIES)
spans = st.sets(st.tuples(st.integers(0, 2), st.integers(3, 4), polarities), max_size=4)


def create_classifications(pairs, **notes):
    return [create_prediction([[0, 1, g] for g, _ in pairs], [[0, 1, p] for _, p in pairs], **notes)]


def test_extraction_counts_exact_pairs():
    records = [
        create_prediction([[0, 2, "positive"], [4, 5, "neutral"]], [[0, 2, "positive"], [4, 5, "negative"]]),
        create_prediction([[1, 3, "neutral"]], [[1, 2, "neutral"]]),
        create_prediction([[0, 1, "neutral"], [2, 3, "neutral"]], [[0, 1, "neutral"]]),
    ]
    assert score("jmasa", records) == pytest.approx({"precision": 50, "recall": 40, "f1": 400 / 9})


def test_classification_and_its_published_conventions():
    negative, neutral, positive = POLARITIES
    pairs = [(negative, negative), (negative, neutral), (neutral, neutral), (positive, neutral)]
    # Precisions 1, 1/3, 0 and recalls 1/2, 1, 0, so F1s 2/3, 1/2, 0.
    assert score("masc", create_classifications(pairs, extracted=[True, True, True, False])) == pytest.approx(
        {"accuracy": 50, "macro_f1": 700 / 18, "harmonic_f1": 800 / 17, "extracted_accuracy": 200 / 3}
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(polarities, polarities), min_size=1))
def test_classification_agrees_with_scikit_learn(pairs):
    scores = score("masc", create_classifications(pairs))
    gold, predicted = zip(*pairs)
    assert scores["accuracy"] == pytest.approx(100 * metrics.accuracy_score(gold, predicted))
    assert scores["macro_f1"] == pytest.approx(100 * metrics.f1_score(gold, predicted, average="macro"))


@given(st.lists(st.tuples(spans, spans), min_size=1))
def test_extraction_agrees_with_scikit_learn(posts):
    names = [f"{(start, end, p)}" for start in range(3) for end in (3, 4) for p in POLARITIES]
    sides = (MultiLabelBinarizer(classes=names).fit_transform([map(str, s) for s in side]) for side in zip(*posts))
    expected = metrics.precision_recall_fscore_support(*sides, average="micro", zero_division=0)[:3]
    scores = score("jmasa", [create_prediction(gold, predicted) for gold, predicted in posts])
    assert list(scores.values()) == pytest.approx([100 * value for value in expected])


def test_the_threshold_lies_where_dev_f1_peaks():
    candidates = [[Guess(n, n + 1, None, 1, strength) for n, strength in enumerate([9, 7, 5, 3, 1])]]
    assert find_best_threshold(candidates, [[(0, 1, None), (2, 3, None)]]) == 4  # F1s 2/3, 1/2, 4/5, 2/3, 4/7
