"""One pure function for each need of a recipe: from the dataset and the settings to a feature and its findings."""

from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from orchestrator.planning.resolution import Findings, ResolutionContext, Resolved, record_departure, record_settings
from trials.cells.cell import Feature
from trials.data.imported import read_regions
from trials.features.catalog import IMPORTED, make_feature

IMAGE = ("image",)
WORDS = ("words",)
FETCH_HINT = "`mabsa data fetch` for the benchmarks"
DETECTRON2_NEED = "detectron2: an optional install, see docs/reproducing.md"
ZOO_URL = "https://dl.fbaipublicfiles.com/detectron2"
RCNN = {
    "mask-rcnn": ("COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_3x", "137849600/model_final_f10217.pkl"),
    "faster-rcnn": ("COCO-Detection/faster_rcnn_R_50_FPN_3x", "137849458/model_final_280758.pkl"),
}
"""Each detector's configuration and checkpoint in detectron2's model zoo."""
IMAGENET_224 = ("timm/resnet18.a1_in1k", "timm/resnet50.tv_in1k", "timm/resnet152.tv_in1k")
"""These backbones read 224 pixels with ImageNet's statistics. timm is asked about any other."""


@cache
def is_installed(package: str) -> bool:
    """Return whether `package` can be imported."""
    return find_spec(package) is not None


def resolve_grid(context: ResolutionContext) -> Resolved[Feature]:
    """Resolve the last convolutional map of `features.backbone`."""
    config = context.features
    options: dict[str, Any] = {"own_format": True} if config.normalised and config.backbone not in IMAGENET_224 else {}
    feature = make_feature("grid", IMAGE, weights=config.backbone, normalised=config.normalised, **options)
    return Resolved(feature, record_settings("backbone", "normalised"))


def resolve_pixels(context: ResolutionContext) -> Resolved[Feature]:
    """Resolve the resized image, for a model that tunes its own backbone."""
    return Resolved(make_feature("pixels", IMAGE, side=context.features.image_side), record_settings("image_side"))


def resolve_patches(context: ResolutionContext) -> Resolved[Feature]:
    """Resolve the states of the vision transformer `features.vision`."""
    feature = make_feature("patches", IMAGE, weights=context.features.vision, side=context.features.vision_side)
    return Resolved(feature, record_settings("vision", "vision_side"))


def resolve_clip(
    context: ResolutionContext, extractor: str, reads: tuple[str, ...], after: Feature | None = None, **options: Any
) -> Resolved[Feature]:
    """Resolve an `extractor` that runs `features.clip`."""
    feature = make_feature(extractor, reads, after, weights=context.features.clip, **options)
    return Resolved(feature, record_settings("clip"))


def resolve_detector(context: ResolutionContext, name: str | None = None) -> Resolved[Feature]:
    """Resolve the detector `name`, by default `features.detector`. DETR stands in for a Mask R-CNN that cannot run."""
    config = context.features
    findings = record_settings("detector_side") if name else record_settings("detector_side", "detector")
    name = name or config.detector
    if name in RCNN and is_installed("detectron2"):
        zoo_config, zoo_file = RCNN[name]
        checkpoint_key = f"{name.replace('-', '_')}_checkpoint"
        checkpoint = getattr(config, checkpoint_key) or f"{ZOO_URL}/{zoo_config}/{zoo_file}"
        feature = make_feature("rcnn", IMAGE, config=zoo_config, checkpoint=checkpoint, side=config.detector_side)
        return Resolved(feature, findings + record_settings(checkpoint_key))
    stand_in = "DETR detects objects instead of Mask R-CNN"
    if name == "faster-rcnn":
        findings += context.record_skip(DETECTRON2_NEED, "Faster R-CNN needs detectron2, which is not installed")
    elif name == "mask-rcnn":
        findings += context.record_fallback("features.detector", DETECTRON2_NEED, stand_in)
    else:
        findings += record_departure("stand_in", "features.detector", stand_in)
    feature = make_feature("detr", IMAGE, weights=config.detr, side=config.detector_side)
    return Resolved(feature, findings + record_settings("detr"))


def resolve_vectors(
    context: ResolutionContext, reads: tuple[str, ...] = WORDS, after: Feature | None = None
) -> Resolved[Feature]:
    """Resolve a word vector for each word of the post, or for each object that the feature `after` names."""
    config = context.features
    feature = make_feature("vectors", reads, after, weights=config.vectors, width=config.vector_width)
    return Resolved(feature, record_settings("vectors", "vector_width"))


def resolve_objects(context: ResolutionContext) -> Resolved[Feature]:
    """Resolve the word vectors of the detected objects' names."""
    detector = resolve_detector(context)
    vectors = resolve_vectors(context, IMAGE, detector.value)
    return Resolved(vectors.value, detector.findings + vectors.findings)


def resolve_regions(context: ResolutionContext, kind: str, repository: str) -> Resolved[Feature]:
    """Resolve the imported bottom-up regions of `kind`, which `repository` links. The detector's stand in for them."""
    dataset = context.dataset
    for candidate in (dataset, *context.extras.values()):
        if not candidate.has(kind):
            key = f"{candidate.key}.{kind}"
            need = f"Bottom-up regions: linked from the README of github.com/{repository}. Key: {key}"
            fallback = context.record_fallback(kind, need, "Our detector's regions stand in for bottom-up features")
            detector = resolve_detector(context)
            return Resolved(detector.value, fallback + detector.findings)
    width = 0
    if dataset.corpus:
        dataset.audit.require_coverage(kind, dataset.get_source_path(kind), "train")
        width = _read_region_width(dataset.corpus.paths[next(iter(dataset.corpus.sources[kind].values()))])
    return Resolved(make_feature("regions", (kind,), width=width))


def resolve_caption(context: ResolutionContext) -> Resolved[Feature]:
    """Resolve the imported captions, or generated ones in their place."""
    if context.dataset.has("captions"):
        return Resolved(make_feature(IMPORTED, ("captions",)))
    unmet_needs = () if context.allow_departures else (f"Captions: {FETCH_HINT}. Key: {context.dataset.key}.captions",)
    caption = _resolve_generated_caption(context)
    return Resolved(caption.value, Findings(unmet_needs=unmet_needs) + caption.findings)


def resolve_description(context: ResolutionContext) -> Resolved[Feature | None]:
    """Resolve a text about the image: the imported descriptions, or else captions.

    `mate` reads none, nor does a dataset whose posts name no image.
    An imported feature names the captioner, which describes new images when an export predicts.
    """
    if context.task == "mate":
        return Resolved(None)
    kind = next(filter(context.dataset.has, ("descriptions", "captions")), None)
    if kind is None and context.data.images:
        if context.dataset.corpus and not any(context.dataset.corpus.list_image_names()):
            return Resolved(None)
        return _resolve_generated_caption(context)
    feature = make_feature(IMPORTED, (kind or "descriptions",), captioner=context.features.captioner)
    return Resolved(feature, record_settings("captioner"))


def resolve_faces(context: ResolutionContext) -> Resolved[Feature]:
    """Resolve FITE's face text. The imported text names its own post's aspects, so only unswapped `masc` reads it."""
    stand_in = "Face text holds the expressions that CLIP chose for the detector's people"
    may_import = context.task == "masc" and not context.data.swapped
    findings = record_settings("faces") if may_import else Findings()
    if not may_import or context.features.faces == "computed":
        findings += record_departure("stand_in", "faces", stand_in)
    elif context.dataset.has("faces"):
        return Resolved(make_feature(IMPORTED, ("faces",)), findings)
    else:
        findings += context.record_fallback(
            "faces", f"Face text: {FETCH_HINT}. Key: {context.dataset.key}.faces", stand_in
        )
    detector = resolve_detector(context)
    faces = resolve_clip(context, "faces", (*IMAGE, "aspects") if context.task == "masc" else IMAGE, detector.value)
    return Resolved(faces.value, findings + detector.findings + faces.findings)


def resolve_parse(context: ResolutionContext) -> Resolved[Feature]:
    """Resolve each word's dependency head. Without a parser, neighbouring words are linked."""
    parser = context.features.parser
    key = "features.parser"
    stand_in = "Neighbouring words are linked instead of a dependency parse"
    if parser is None:
        findings = record_departure("stand_in", key, stand_in)
    elif is_installed(parser):
        findings = record_departure("stand_in", key, "spaCy parses instead of CoreNLP")
    else:
        need = f"A parser: `pip install spacy`, then `python -m spacy download {parser}`"
        findings = context.record_fallback(key, need, stand_in)
        parser = None
    return Resolved(make_feature("parse", WORDS, parser=parser), findings + record_settings("parser"))


def _resolve_generated_caption(context: ResolutionContext) -> Resolved[Feature]:
    captioner = context.features.captioner
    findings = record_settings("captioner")
    if captioner:
        findings += record_departure("stand_in", "captions", f"Captions are written by {captioner}")
        return Resolved(make_feature("captioner", IMAGE, weights=captioner), findings)
    findings += record_departure("stand_in", "captions", "A caption lists the detected objects")
    detector = resolve_detector(context)
    return Resolved(make_feature("object_list", IMAGE, detector.value), findings + detector.findings)


@cache
def _read_region_width(path: str) -> int:
    return read_regions(Path(path), Path(path).read_bytes())["regions"].shape[1]


RESOLVERS: dict[str, Callable[[ResolutionContext], Resolved[Feature | None]]] = {
    "grid": resolve_grid,
    "pixels": resolve_pixels,
    "patches": resolve_patches,
    "clip_image": partial(resolve_clip, extractor="clip_image", reads=IMAGE),
    "clip_text": partial(resolve_clip, extractor="clip_text", reads=WORDS, of="text"),
    "vectors": resolve_vectors,
    "objects": resolve_objects,
    "regions": partial(resolve_regions, kind="regions", repository="NUSTM/VLP-MABSA"),
    "regions100": partial(resolve_regions, kind="regions100", repository="NUSTM/ITM"),
    "caption": resolve_caption,
    "description": resolve_description,
    "faces": resolve_faces,
    "parse": resolve_parse,
}
"""The resolver of each name that a recipe's `needs` may hold."""

FEATURE_NAMES = {"regions100": "regions"}
"""A model reads a need under the need's own name, except for these."""
