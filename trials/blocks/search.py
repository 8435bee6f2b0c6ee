"""Beam search over pointers. With one beam it is greedy."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from trials.blocks.bart import Decoding
from trials.blocks.fusion import gather_positions

END = 0

Scorer = Callable[[Tensor, Tensor, int], Tensor]
"""A scorer maps B×beams×D states, their posts and the step to B×beams×choices log-probabilities."""


class Hypothesis(NamedTuple):
    """A finished sequence of choices, without its END."""

    score: float  # log-probability divided by length
    choices: list[int]
    log_probabilities: list[float]


def search(decoding: Decoding, prefix: Tensor, table: Tensor, scorer: Scorer, beams: int) -> list[Hypothesis]:
    """Return each post's best hypothesis by beam search.

    `table` holds the B×choices×D input embeddings of the choices. `scorer` must eventually force END.
    """
    posts = torch.arange(len(table), device=table.device)
    for position in range(prefix.shape[1]):
        states = decoding.step(prefix[:, position : position + 1])
    finished: list[list[Hypothesis]] = [[] for _ in posts]
    totals = states.new_zeros(len(posts), 1, dtype=torch.float32)  # B×beams
    choices = posts.new_zeros(len(posts), 1, 0)  # B×beams×steps
    log_probabilities = totals.new_zeros(len(posts), 1, 0)  # B×beams×steps
    while True:
        scores = scorer(states, posts, choices.shape[2])
        length = prefix.shape[1] + choices.shape[2] + 1
        choice_count = scores.shape[2]
        candidates = totals[..., None] + scores
        # A beam ends here if its end is among the best `beams` continuations.
        cutoff = candidates.flatten(1).topk(beams).values[:, -1:]
        for row, beam in ((candidates[..., END] >= cutoff) & candidates[..., END].isfinite()).nonzero().tolist():
            score = float(candidates[row, beam, END]) / length
            finished[posts[row]].append(
                Hypothesis(score, choices[row, beam].tolist(), log_probabilities[row, beam].tolist())
            )
        candidates[..., END] = -torch.inf
        totals, best_indices = candidates.flatten(1).topk(beams)
        parents = best_indices // choice_count
        choices = torch.cat([gather_positions(choices, parents), (best_indices % choice_count)[..., None]], 2)
        step_scores = scores.flatten(1).gather(1, best_indices)
        log_probabilities = torch.cat([gather_positions(log_probabilities, parents), step_scores[..., None]], 2)

        best_active_scores = (totals[:, 0] / length).tolist()
        thresholds = [_get_score_threshold(finished[post], beams) for post in posts.tolist()]
        active_rows = posts.new_tensor([row for row, score in enumerate(best_active_scores) if score > thresholds[row]])
        if len(active_rows) == 0:
            return [max(hypotheses) for hypotheses in finished]
        if beams > 1 or len(active_rows) < len(posts):
            decoding.select_beams((active_rows[:, None] * scores.shape[1] + parents[active_rows]).flatten())
        if len(active_rows) < len(posts):
            decoding.select_posts(active_rows)
            posts = posts[active_rows]
            totals = totals[active_rows]
            choices = choices[active_rows]
            log_probabilities = log_probabilities[active_rows]
        states = decoding.step(table[posts[:, None], choices[..., -1]])


def _get_score_threshold(finished: list[Hypothesis], beams: int) -> float:
    """Return the score that an active beam must exceed for the search of its post to continue."""
    return sorted(finished)[-beams].score if len(finished) >= beams else -torch.inf


def decode_fixed_steps(decoding: Decoding, prefix: Tensor, table: Tensor, scorer: Scorer, steps: int) -> Tensor:
    """Decode greedily, and return B×steps×2 values: each step's choice and its log-probability."""
    posts = torch.arange(len(table), device=table.device)
    outputs = []
    for position in range(prefix.shape[1] - 1):
        decoding.step(prefix[:, position : position + 1])
    inputs = prefix[:, -1:]
    for step in range(steps):
        log_probability, choice = scorer(decoding.step(inputs), posts, step).max(-1)
        outputs.append(torch.cat([choice.float(), log_probability], 1))
        inputs = gather_positions(table, choice)
    return torch.stack(outputs, 1)


def parse_fixed_steps(outputs: Tensor) -> list[Hypothesis] | None:
    """Convert the result of `decode_fixed_steps` to hypotheses, or return None if a post has no END."""
    hypotheses = []
    for choices, log_probabilities in outputs.mT.tolist():
        if END not in choices:
            return None
        length = choices.index(END)
        score = sum(log_probabilities[: length + 1]) / (length + 1)
        hypotheses.append(Hypothesis(score, list(map(int, choices[:length])), log_probabilities[:length]))
    return hypotheses
