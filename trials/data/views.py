"""A dataset as one cell sees it: few-shot, subsampled, with swapped images, or with none."""

import random
from dataclasses import replace

from trials.cells.settings import DataConfig, Task
from trials.data.corpus import Corpus
from trials.data.dataset import SPLITS
from trials.data.post import Post, get_image_stem, list_present_classes

PUBLISHED_SHOTS = 12


def apply_data_config(corpus: Corpus, config: DataConfig, seed: int, task: Task = "masc") -> dict[str, list[Post]]:
    """Return the splits of `corpus`, with the sampling and the image settings of `config` applied."""
    splits = {split: corpus.splits[split] for split in SPLITS if split in corpus.splits}  # `tune` has no test
    if config.train_fraction < 1:
        splits["train"] = sample_posts(splits["train"], config.train_fraction, random.Random(f"fraction {config.draw}"))
    if config.shots:
        for split in ("train",) if config.full_dev else ("train", "dev"):
            imported = corpus.splits.get(get_imported_draw_name(split, config))
            drawn = imported or draw_shots(splits[split], config.shots, random.Random(f"{split} {config.draw}"))
            splits[split] = drawn if task == "masc" else _restore_all_aspects(drawn, splits[split])
    if not config.images:
        return {split: [replace(post, image="") for post in posts] for split, posts in splits.items()}
    return {
        split: swap_images(posts, config.swapped, random.Random(f"{split} {seed}")) for split, posts in splits.items()
    }


def sample_posts(posts: list[Post], fraction: float, rng: random.Random) -> list[Post]:
    """Sample `fraction` of `posts`, in their order. From one state of `rng`, a larger sample contains a smaller one."""
    permutation = rng.sample(range(len(posts)), len(posts))
    return [posts[index] for index in sorted(permutation[: round(fraction * len(posts))])]


def _restore_all_aspects(drawn: list[Post], all_posts: list[Post]) -> list[Post]:
    """An extractor would learn that the aspects which were not drawn are none."""
    complete = {(post.words, get_image_stem(post.image)): post for post in all_posts}
    return [complete.get((post.words, get_image_stem(post.image)), post) for post in drawn]


def get_imported_draw_name(split: str, config: DataConfig) -> str:
    """Name the split that holds this draw, where a dataset imports UP-MPF's."""
    return f"{split}_few{config.draw}" if config.shots == PUBLISHED_SHOTS else ""


def draw_shots(posts: list[Post], shots: int, rng: random.Random) -> list[Post]:
    """Draw up to `shots` aspects of each class."""
    drawn = set()
    for polarity in list_present_classes(posts):
        pool = [(n, aspect) for n, post in enumerate(posts) for aspect in post.aspects if aspect.polarity == polarity]
        drawn |= set(rng.sample(pool, min(shots, len(pool))))
    reduced_posts = (
        replace(post, aspects=tuple(a for a in post.aspects if (n, a) in drawn)) for n, post in enumerate(posts)
    )
    return [post for post in reduced_posts if post.aspects]


def swap_images(posts: list[Post], fraction: float, rng: random.Random) -> list[Post]:
    """Pass images round a random cycle through `fraction` of the posts, so that none of those keeps its image."""
    cycle = rng.sample(range(len(posts)), round(fraction * len(posts)))
    donors = dict(zip(cycle, cycle[1:] + cycle[:1]))
    return [replace(post, image=posts[donors[n]].image) if n in donors else post for n, post in enumerate(posts)]
