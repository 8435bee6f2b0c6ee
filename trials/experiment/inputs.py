"""The posts and features of a cell: what the plan must compute, and what the trial then reads."""

from collections.abc import Iterator

from trials.cells.cell import DATASET, Cell, Feature
from trials.cells.departures import Departure
from trials.curriculum.strategies import Noise
from trials.data.corpus import Corpus
from trials.data.images import MISSING
from trials.data.post import Post
from trials.data.views import apply_data_config
from trials.features.cache import FeatureCache, find_image_problems
from trials.features.noise import NoiseReader
from trials.modeling.examples import Posts


class CellInputs:
    """The posts of a cell's splits and extra corpora, with access to their cached features."""

    def __init__(self, cell: Cell, corpora: dict[str, Corpus], cache: FeatureCache) -> None:
        self.cell = cell
        self.corpus = corpora[DATASET]
        self.cache = cache
        features = cell.features
        splits = apply_data_config(self.corpus, cell.data, cell.seed, cell.task)
        self.extras = [role for role in corpora if role != DATASET]
        self.posts = {split: Posts(posts, features, self.corpus, cache) for split, posts in splits.items()} | {
            role: Posts(corpora[role].splits["train"], features, corpora[role], cache).remove_labels(
                "masc", cell.classes
            )
            for role in self.extras  # their aspects have no class of this dataset
        }

    def iter_required_features(self) -> Iterator[tuple[Feature, list[Post], Corpus]]:
        """Yield each feature that the model or the strategy reads, with its posts and their corpus."""
        for posts in self.posts.values():
            for feature in posts.features.values():
                yield feature, posts.posts, posts.corpus
        for source in self.cell.noise.values():
            for feature in source.list_features():
                yield feature, self.posts["train"].posts, self.corpus

    def describe_unreadable_images(self) -> list[Departure]:
        """Describe the images that are present but could not be decoded. The plan has counted the absent ones."""
        departures = []
        for split, posts in self.posts.items():
            features = self.cell.list_features() if split == "train" else posts.features.values()
            problems = find_image_problems(posts.posts, features, posts.corpus, self.cache)
            if count := sum(problems.get(post.image, MISSING) != MISSING for post in posts.posts):
                description = f"{count:,} of {len(posts.posts):,} {split} posts have an image that cannot be read"
                departures.append(Departure(kind="data", key="image", description=description))
        return departures

    def compute_noise(self) -> Noise:
        """Score the training posts by each of the strategy's metrics."""
        train = {"train": self.posts["train"].posts}
        return {
            metric: NoiseReader(source, self.corpus, self.cache).compute_noise(train)["train"].tolist()
            for metric, source in self.cell.noise.items()
        }
