"""The method, against values worked out by hand."""

import math
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trials.cells.settings import Pacing, TrainingConfig
from trials.curriculum.competence import compute_competence, count_admitted
from trials.curriculum.sampler import CurriculumSampler
from trials.curriculum.selector import Selector, Turn
from trials.curriculum.strategies import create_strategy
from trials.errors import InputError
from trials.features.noise import from_cosines
from trials.plugins.registry import Registry

NOISE = {"coarse": [0.0, 0.2, 0.4, 0.9], "fine": [0.6, 0.0, 0.2, 0.1]}


@pytest.mark.parametrize(
    ("step", "expected"), [(0, 0.01), (25, math.sqrt(0.250075)), (50, math.sqrt(0.50005)), (100, 1), (199, 1)]
)
def test_competence_follows_equation_9_over_half_the_run(step, expected):
    assert compute_competence(step, 200, Pacing()) == pytest.approx(expected)


def test_the_released_pacing_is_linear_over_a_share_of_the_data():
    released = Pacing(start=0.7, pace="linear", admit="quantile", duration=0.7)
    assert compute_competence(35, 100, released) == pytest.approx(0.85)
    assert count_admitted(np.zeros(100), 0.85, 4, released) == 85


@pytest.mark.parametrize(("p", "expected"), [(0.01, 2), (0.29, 2), (0.3, 4), (0.5, 5), (1, 6)])
def test_the_pool_is_those_with_noise_at_most_p_but_at_least_a_batch(p, expected):
    assert count_admitted(np.array([0, 0.1, 0.3, 0.3, 0.45, 0.8]), p, 2, Pacing()) == expected


def run_selector(selector, scores):
    turns = []
    for score in scores:
        turns.append(selector.choose())
        ratios = selector.update(turns[-1], 10, score)
    return turns, ratios


def test_dynamic_follows_the_higher_ratio_on_separate_clocks():
    # With ε these are 0.2, 0.4, 0.5, 0.55, 0.561, 0.561 and 0.5049. Coarse opens at ratio 2, and fine at 1.1.
    turns, ratios = run_selector(Selector("dynamic"), [0.199, 0.399, 0.499, 0.549, 0.56, 0.56, 0.5039])
    assert [turn.curriculum for turn in turns] == ["coarse", "coarse", "fine", "fine", "coarse", "fine", "coarse"]
    assert [turn.clock for turn in turns] == [0, 10, 0, 10, 20, 20, 30]
    assert ratios == pytest.approx({"coarse": 0.9, "fine": 1.0})


def test_a_tie_goes_to_the_curriculum_with_fewer_turns():
    turns, _ = run_selector(Selector("dynamic"), [0.0] * 8)
    assert [turn.curriculum for turn in turns[4:]] == ["coarse", "fine", "coarse", "fine"]


def test_sequential_alternates_and_random_follows_its_seed():
    assert [turn.curriculum for turn in run_selector(Selector("sequential"), [0.5] * 4)[0]] == ["coarse", "fine"] * 2
    first, repeated, other = (run_selector(Selector("random", seed=seed), [0.5] * 20)[0] for seed in (1, 1, 2))
    assert first == repeated != other
    assert {turn.curriculum for turn in first} == {"coarse", "fine"}


def test_merge_averages_and_shuffled_permutes():
    assert create_strategy("merge", Registry()).curricula(NOISE, Random(1))["merged"] == pytest.approx(
        [0.3, 0.1, 0.3, 0.5]
    )
    shuffled = create_strategy("shuffled", Registry()).curricula(NOISE, Random(1))
    assert shuffled != NOISE
    assert sorted(zip(*shuffled.values())) == sorted(zip(*NOISE.values()))


def test_noise_is_relative_to_the_largest_training_cosine():
    noise = from_cosines({"train": np.array([0.4, 0.1, np.nan, 0.2]), "test": np.array([0.5, 0.3, -0.1])})
    assert noise["train"] == pytest.approx([0, 0.75, 0.75, 0.5])
    assert noise["test"] == pytest.approx([0, 0.25, 1])


@given(st.sampled_from(["dynamic", "random", "sequential"]), st.lists(st.floats(0, 1), min_size=2), st.data())
def test_a_restored_selector_chooses_as_the_original(strategy, scores, data):
    split_index = data.draw(st.integers(1, len(scores) - 1))
    original = Selector(strategy, seed=3)
    restored = Selector(strategy, seed=3)
    run_selector(original, scores[:split_index])
    restored.load_state_dict(original.state_dict())
    assert run_selector(restored, scores[split_index:]) == run_selector(original, scores[split_index:])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=40), st.integers(1, 8), st.integers(0, 60), st.integers(0, 9))
def test_a_batch_holds_distinct_admitted_examples(noise, batch_size, clock, seed):
    batch = CurriculumSampler(len(noise), {"n": noise}, batch_size, 100, seed=seed).draw("n", clock)
    limit = max(compute_competence(clock, 100, Pacing()), sorted(noise)[:batch_size][-1])
    assert len(set(batch)) == min(batch_size, len(noise))
    assert all(noise[n] <= limit for n in batch)


@given(st.integers(1, 40), st.integers(1, 8), st.integers(0, 9))
def test_an_open_curriculum_makes_the_shuffled_passes_of_none(examples, batch_size, seed):
    steps = math.ceil(examples / batch_size)
    with_noise = CurriculumSampler(examples, {"n": [0.5] * examples}, batch_size, 10, seed=seed)
    without = CurriculumSampler(examples, {}, batch_size, 10, seed=seed)
    batches = list(with_noise.batches(Turn("n", 5), steps))
    assert batches == list(without.batches(Turn("all", 0), steps))
    assert sorted(n for batch in batches for n in batch) == list(range(examples))


@given(st.integers(1, 5000), st.integers(1, 60), st.integers(1, 64))
def test_turns_divide_the_steps_evenly(examples, epochs, batch_size):
    lengths = TrainingConfig(epochs=epochs, batch_size=batch_size).compute_turn_lengths(examples)
    steps = epochs * math.ceil(examples / batch_size)
    assert (sum(lengths), len(lengths)) == (steps, min(steps, max(epochs, 20)))
    assert max(lengths) - min(lengths) <= 1


def test_noise_outside_the_unit_interval_is_refused():
    with pytest.raises(ValueError, match="from 0 to 1"):
        CurriculumSampler(2, {"n": [0.5, 7]}, 1, 10)


def test_a_split_without_a_readable_image_gets_the_highest_noise_and_is_no_reference():
    noise = from_cosines({"train": np.array([np.nan, np.nan]), "dev": np.array([0.4, 0.1]), "test": np.array([np.nan])})
    assert {split: list(values) for split, values in noise.items()} == {"train": [1, 1], "dev": [0, 0.75], "test": [1]}


@pytest.mark.parametrize(
    ("strategy", "expected"), [("none", {"all"}), ("fine", {"fine"}), ("sequential", {"coarse", "fine"})]
)
def test_a_standalone_selector_follows_only_the_curricula_of_its_strategy(strategy, expected):
    selector = Selector(strategy, NOISE)
    followed = set()
    for _ in range(4):
        turn = selector.choose()
        followed.add(turn.curriculum)
        selector.update(turn, steps=1, score=0.5)
    assert followed == expected


def test_a_standalone_selector_refuses_to_merge_several_curricula():
    with pytest.raises(InputError, match="follows one curriculum"):
        Selector("merge", NOISE)
