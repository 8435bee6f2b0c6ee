"""One prediction from those of several runs."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from trials.cells.records import PROBABILITIES, Prediction, Span
from trials.cells.tag_distribution import TagDistribution, WordProbabilities

Boundaries = tuple[float, float]


def combine_predictions(runs: Sequence[Sequence[Prediction]], classes: Sequence[str]) -> list[Prediction]:
    """Combine the predictions of `runs`, whose probabilities are those of `classes`, post by post.

    Spans are decoded from the mean of the tag probabilities, or chosen by majority if no run has any. A span's polarity
    is that of the highest mean probability. A run without probabilities puts all its weight on its own answer.
    """
    if len(runs) == 1:
        return list(runs[0])
    return [_combine_post_predictions(members, classes) for members in zip(*runs, strict=True)]


def _combine_post_predictions(members: Sequence[Prediction], classes: Sequence[str]) -> Prediction:
    has_tags = any(member.tags for member in members)
    span_probabilities = _decode_mean_tags(members) if has_tags else _select_majority_spans(members)
    classified = [_get_polarity_probabilities(member, classes) for member in members]
    has_polarities = any(classified)  # if so, a span that overlaps no classified one is dropped
    combined = Prediction(members[0].gold, [], image=members[0].image)
    for span, span_probability in span_probabilities.items():
        votes = [by_span[span] for by_span in classified if span in by_span]
        if has_tags:  # its boundaries may be those of no member
            votes = [vote for by_span in classified if (vote := _find_closest_vote(by_span, span))]
        if votes:
            mean = [fmean(values) for values in zip(*votes)]
            # In a tie, the polarity of the earlier run wins.
            indices = [*(vote.index(max(vote)) for vote in votes), *range(len(classes))]
            combined.predicted.append(Span(*span, classes[max(indices, key=mean.__getitem__)]))
            combined.confidence.append(round(span_probability * max(mean), 4))
            combined.notes.setdefault(PROBABILITIES, []).append([round(value, 6) for value in mean])
        elif not has_polarities:
            combined.predicted.append(Span(*span, None))
            combined.confidence.append(round(span_probability, 4))
    return combined


def _select_majority_spans(members: Sequence[Prediction]) -> dict[Boundaries, float]:
    """Return the spans that most `members` give, each with the fraction that does."""
    counts = Counter(span[:2] for member in members for span in member.predicted)
    return {span: count / len(members) for span, count in sorted(counts.items()) if 2 * count > len(members)}


def _decode_mean_tags(members: Sequence[Prediction]) -> dict[Boundaries, float]:
    """Return the spans of the mean tag probabilities of `members`, each with the lowest probability of its tags."""
    distributions = [member.tags or _encode_spans(member.predicted) for member in members]
    mean = TagDistribution()
    for index in {index for distribution in distributions for index in distribution.words}:
        words = (distribution.get_word(index) for distribution in distributions)
        mean.words[index] = WordProbabilities(*map(fmean, zip(*words)))
    return {
        (start, end): min([mean.get_word(start).begin, *(mean.get_word(n).inside for n in range(start + 1, end))])
        for start, end in mean.decode_spans()
    }


def _encode_spans(spans: list[Span]) -> TagDistribution:
    """Give all probability to the tags of `spans`. One that overlaps an earlier one is skipped."""
    words: dict[int, WordProbabilities] = {}
    for start, end, _ in spans:
        indices = range(math.floor(start), math.ceil(end))
        if words.keys().isdisjoint(indices):
            words |= {n: WordProbabilities(float(n == indices.start), float(n > indices.start)) for n in indices}
    return TagDistribution(words)


def _get_polarity_probabilities(member: Prediction, classes: Sequence[str]) -> dict[Boundaries, list[float]]:
    """Return the probabilities of each span that `member` has classified."""
    predicted = {
        span[:2]: probabilities or [float(span.polarity == name) for name in classes]
        for span, probabilities in zip(member.predicted, member.list_probabilities())
        if span.polarity
    }
    return dict([*predicted.items(), *(member.tags.polarities.items() if member.tags else ())])


def _find_closest_vote(by_span: dict[Boundaries, list[float]], span: Boundaries) -> list[float] | None:
    """Return the probabilities of the span with the highest intersection over union, or None if none overlaps."""

    def compute_overlap(other: Boundaries) -> float:
        return (min(span[1], other[1]) - max(span[0], other[0])) / (max(span[1], other[1]) - min(span[0], other[0]))

    closest = max(sorted(by_span), key=compute_overlap, default=None)
    return by_span[closest] if closest and compute_overlap(closest) > 0 else None
