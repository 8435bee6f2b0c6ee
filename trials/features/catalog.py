"""Every extractor, declared once: its code, its revision, the size of its entries and what it downloads."""

from dataclasses import dataclass
from typing import Any

from trials.cells.cell import Feature
from trials.errors import InputError
from trials.networks import hub
from trials.storage.digests import compute_digest, list_local_paths, replace_paths_with_digests

IMPORTED = "imported"
"""The placeholder extractor of values that the corpus holds already, such as published captions."""
METRIC = "metric"
"""The extractor that runs a plug-in's noise metric."""


@dataclass(frozen=True)
class ExtractorSpec:
    """The declaration of an extractor, which can be read without importing its class."""

    module: str  # in this package; it is imported only where the feature is computed
    name: str
    revision: int = 1  # raise it when the extractor's values change, and its features and cells get new ids
    kilobytes: int = 4  # the largest size of one cache entry
    parts: tuple[str, ...] = ()  # which tensors it downloads of the network in its `weights` setting; empty is all


EXTRACTORS = {
    "clip_image": ExtractorSpec("clip", "ImageEmbedding"),
    "clip_text": ExtractorSpec("clip", "TextEmbedding"),
    "clip_crops": ExtractorSpec("clip", "CropEmbedding"),
    "vilbert": ExtractorSpec("vilbert", "VilbertCosine"),
    "detr": ExtractorSpec("detr", "Detr", kilobytes=53),
    "rcnn": ExtractorSpec("rcnn", "Rcnn", kilobytes=206),
    "regions": ExtractorSpec("objects", "ImportedRegions", kilobytes=410),
    "grid": ExtractorSpec("vision", "Grid", kilobytes=200),
    "pixels": ExtractorSpec("vision", "Pixels", kilobytes=150),
    "patches": ExtractorSpec("vision", "Patches", kilobytes=720, parts=hub.VISION),
    "captioner": ExtractorSpec("captions", "Captioner"),
    "object_list": ExtractorSpec("captions", "ObjectList"),
    "faces": ExtractorSpec("faces", "Faces"),
    "vectors": ExtractorSpec("words", "Vectors"),
    "parse": ExtractorSpec("words", "Parse"),
    METRIC: ExtractorSpec("metric", "UserMetric"),
}


def make_feature(
    extractor: str, reads: tuple[str, ...], after: Feature | None = None, plugin: str | None = None, **settings: Any
) -> Feature:
    """Create a feature, whose id is the digest of everything that determines its values.

    `plugin` is the revision of the user's code that the extractor runs, if it runs any.
    """
    revision = 1 if extractor == IMPORTED else plugin or EXTRACTORS[extractor].revision
    identity = [extractor, revision, reads, replace_paths_with_digests(settings), after and after.id]
    return Feature(extractor=extractor, reads=reads, settings=settings, after=after, id=compute_digest(identity)[:12])


def check_local_files(feature: Feature) -> None:
    """Raise `InputError` if a local file in the settings has changed since the feature's id was computed."""
    paths = list_local_paths(feature.settings)
    if not paths:
        return
    candidate_settings = [feature.settings]
    if network := get_network(feature):  # `with_commit` may have pinned it since
        candidate_settings.append(feature.settings | {"weights": network.name.partition("@")[0]})
    if all(
        make_feature(feature.extractor, feature.reads, feature.after, **candidate, **feature.id_settings).id
        != feature.id
        for candidate in candidate_settings
    ):
        raise InputError(f"{paths[0]} has changed since the sweep was planned. Run the sweep again.")


def get_network(feature: Feature) -> hub.Download | None:
    """Return the network that the extractor of `feature` downloads, or None if it has none."""
    if "weights" not in feature.settings:
        return None
    return hub.Download(feature.settings["weights"], EXTRACTORS[feature.extractor].parts)


def with_commit(feature: Feature, commits: dict[str, str]) -> Feature:
    """Return the same feature, set to load its network at the recorded commit."""
    settings = dict(feature.settings)
    if network := get_network(feature):
        settings["weights"] = hub.pin_commit(network.name, commits)
    after = with_commit(feature.after, commits) if feature.after else None
    return feature.model_copy(update={"settings": settings, "after": after})
