"""M2DF §3.2: from cosines to noise."""

from dataclasses import dataclass

import numpy as np

from trials.cells.cell import Feature, NoiseSource
from trials.data.corpus import Corpus
from trials.data.noise_scores import get_score
from trials.data.post import Post
from trials.features.cache import FeatureCache
from trials.features.catalog import IMPORTED


@dataclass
class NoiseReader:
    """Computes one noise metric from the cached features of its `source`."""

    source: NoiseSource
    corpus: Corpus
    cache: FeatureCache

    def compute_cosines(self, posts: list[Post]) -> np.ndarray:
        """Compute each post's text-image cosine. A post whose image is missing or unreadable gets NaN."""
        return np.array([self._read_cosine(post) for post in posts])

    def compute_noise(self, splits: dict[str, list[Post]]) -> dict[str, np.ndarray]:
        """Compute the noise of each post in each split, from 0 to 1."""
        scores = self.source.scores
        if scores is None:
            return from_cosines({split: self.compute_cosines(posts) for split, posts in splits.items()})
        return _fill_missing(
            {split: np.array([self._read_score(scores, post) for post in posts]) for split, posts in splits.items()}
        )

    def _read_cosine(self, post: Post) -> float:
        if self.source.cosine:
            entry = self.cache.get_entry(self.source.cosine, post, self.corpus)
            return np.nan if entry.problem else float(entry.read_array("cosine")[0])
        text, image = (self.cache.get_entry(feature, post, self.corpus) for feature in self.source.list_features())
        return np.nan if image.problem else float(text.read_array("embedding") @ image.read_array("embedding"))

    def _read_score(self, feature: Feature, post: Post) -> float:
        if feature.extractor == IMPORTED:
            score = get_score(self.corpus.sources[feature.reads[0]], post)
            return np.nan if score is None else score
        entry = self.cache.get_entry(feature, post, self.corpus)
        return np.nan if entry.problem else float(entry.read_array("noise")[0])


def from_cosines(cosines: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Compute 1 − cosine / the training split's largest cosine. Without one, all the splits are the reference."""
    reference = cosines.get("train", np.array([]))
    if np.isnan(reference).all():
        reference = np.concatenate(list(cosines.values()))
    max_cosine = np.nanmax(reference, initial=1e-6)
    return _fill_missing({split: (1 - values / max_cosine).clip(0, 1) for split, values in cosines.items()})


def _fill_missing(noise: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Replace each NaN with the highest noise of its split, or with 1 if no post of the split has any noise."""
    return {split: np.nan_to_num(values, nan=np.nanmax(values, initial=0.0) or 1.0) for split, values in noise.items()}
