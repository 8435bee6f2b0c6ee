"""The cache entries that are required and not computed yet."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from trials.cells.cell import Feature
from trials.data.corpus import Corpus
from trials.data.post import Post
from trials.features.cache import ExtractionJob, FeatureCache, FeatureInputs, get_feature_inputs
from trials.features.catalog import IMPORTED, with_commit
from trials.networks import hub

CHUNK = 32

Chunk = tuple[Feature, list[ExtractionJob]]


class Pending:
    """The missing cache entries of a set of features, without duplicates."""

    def __init__(self, cache: FeatureCache) -> None:
        self.cache = cache
        self.features: dict[str, Feature] = {}
        self.missing: dict[str, list[tuple[Post, Corpus]]] = {}  # by the feature's id
        self._seen: dict[str, set[FeatureInputs]] = defaultdict(set)

    def add_missing(self, feature: Feature, posts: Iterable[Post], corpus: Corpus) -> None:
        """Add the entries that the cache lacks for `posts`, of `feature` and of the features that it depends on."""
        if feature.extractor == IMPORTED:
            return
        posts = list(posts)
        if feature.after:
            self.add_missing(feature.after, posts, corpus)
        self.features[feature.id] = feature
        missing = self.missing.setdefault(feature.id, [])
        seen = self._seen[feature.id]
        has_directory = Path(self.cache.get_feature_directory(feature)).exists()
        for post in posts:
            content = get_feature_inputs(feature, post, corpus)
            if content not in seen:
                seen.add(content)
                if not (has_directory and self.cache.get_entry(feature, post, corpus).is_whole()):
                    missing.append((post, corpus))

    def __len__(self) -> int:
        return sum(map(len, self.missing.values()))

    def count_by_extractor(self) -> Counter[str]:
        """Count the missing entries of each extractor."""
        return Counter(self.features[feature_id].extractor for feature_id, posts in self.missing.items() for _ in posts)

    def list_sample_files(self) -> list[str]:
        """List the input files of one missing entry of each feature."""
        jobs = (
            self.cache.create_job(self.features[feature_id], *missing[-1])
            for feature_id, missing in self.missing.items()
            if missing
        )
        return [file for job in jobs for file in job.files.values()]

    def group_by_depth(self) -> list[list[Chunk]]:
        """Split the jobs into chunks, grouped by dependency depth. A group depends only on earlier groups."""
        chunks_by_depth: dict[int, list[Chunk]] = {}
        commits = hub.read_commits(self.cache.directory)
        for feature in sorted(self.features.values(), key=lambda feature: feature.extractor):
            jobs = [self.cache.create_job(feature, post, corpus) for post, corpus in self.missing[feature.id]]
            jobs.sort(key=lambda job: len(str(job.content)))  # texts of similar length share a chunk, for less padding
            for start in range(0, len(jobs), CHUNK):
                chunk = (with_commit(feature, commits), jobs[start : start + CHUNK])
                chunks_by_depth.setdefault(len(feature.list_chain()), []).append(chunk)
        return [chunks_by_depth[depth] for depth in sorted(chunks_by_depth)]
