"""Partitions posts into splits or cross-validation folds, without separating those that share a text or an image."""

from dataclasses import replace
from random import Random

import numpy as np

from trials.data.corpus import Corpus
from trials.data.post import Post, count_classes, list_present_classes
from trials.errors import InputError


def group_posts(posts: list[Post], digests: dict[str, str]) -> list[list[int]]:
    """Group the indices of the `posts` that a text or an image connects. `digests` maps image names to content."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and most plans have no folds

    components = DisjointSet(range(len(posts)))
    first_index_by_key: dict[object, int] = {}
    for post_index, post in enumerate(posts):
        components.merge(post_index, first_index_by_key.setdefault(("text", post.original_text.lower()), post_index))
        if post.image:
            image_key = ("image", digests.get(post.image, post.image))
            components.merge(post_index, first_index_by_key.setdefault(image_key, post_index))
    return sorted(map(sorted, components.subsets()))


def assign_splits(posts: list[Post], digests: dict[str, str], fractions: dict[str, float], seed: int) -> list[str]:
    """Return each post's split name, stratified by class. Posts with the same text or image stay in one split."""
    groups = group_posts(posts, digests)
    Random(seed).shuffle(groups)
    classes = list_present_classes(posts)
    counts = np.array([[*count_classes((posts[index] for index in group), classes), len(group)] for group in groups])
    target_counts = np.outer(list(fractions.values()), counts.sum(0)).clip(min=1e-9)
    assigned_counts = np.zeros_like(target_counts)
    assignments = [""] * len(posts)
    split_names = list(fractions)
    # Groups large enough to skew the fractions come first. Each joins the split where its classes are least filled.
    large_group_size = target_counts[:, -1].min() / 10
    for group_index in sorted(range(len(groups)), key=lambda index: counts[index, -1] < large_group_size):
        fill_ratios = (assigned_counts + counts[group_index] / 2) / target_counts
        split_index = int((fill_ratios @ counts[group_index]).argmin())
        assigned_counts[split_index] += counts[group_index]
        for post_index in groups[group_index]:
            assignments[post_index] = split_names[split_index]
    return assignments


def create_folds(corpus: Corpus, fold_count: int) -> list[Corpus]:
    """Create a corpus for each fold of the training split, which has that fold as `test` and the rest as `train`.

    All have the same `dev`. A training post in the group of a dev post is never held out, since dev selects the model.
    """
    train = corpus.splits["train"]
    dev = corpus.splits["dev"]
    digests = corpus.sources.get("image", {})
    groups = [group for group in group_posts(train + dev, digests) if group[-1] < len(train)]
    if len(groups) < fold_count:
        raise InputError(f"the training split has only {len(groups):,} groups of posts with different texts and images")
    indices = sorted(index for group in groups for index in group)
    fractions = {str(fold): 1 / fold_count for fold in range(1, fold_count + 1)}
    fold_by_index = dict(zip(indices, assign_splits([train[index] for index in indices], digests, fractions, seed=0)))
    folds = []
    for fold in fractions:
        splits = {
            "train": [post for index, post in enumerate(train) if fold_by_index.get(index) != fold],
            "dev": dev,
            "test": [post for index, post in enumerate(train) if fold_by_index.get(index) == fold],
        }
        if not any(post.annotated for post in splits["test"]):
            raise InputError(f"fold {fold} would have no aspects")
        folds.append(replace(corpus, splits=splits))
    return folds
