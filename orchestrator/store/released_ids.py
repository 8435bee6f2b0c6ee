"""Converts planned ids to those of formats 1 and 2, for output directories and feature caches that hold such ids.

Version 0.2.0 corrected the results of some cells and features, and marked their ids to tell them from those that 0.1.0
had stored. Whether a mark applies depends on the content of the data, which a directory does not hold. So a directory
or a cache of those versions keeps the marks, and a stale result there is never reused. New ones need no marks.
"""

from collections.abc import Mapping
from dataclasses import replace
from io import BytesIO
from pathlib import Path

from PIL import Image

from orchestrator.store.released_lengths import may_exceed_clip_input, may_exceed_model_input
from orchestrator.store.tables import PlannedTable, TrainedRow
from trials.cells.cell import Cell, Content, Feature, NoiseSource
from trials.data.corpus import Corpus
from trials.data.images import UNDECODABLE, is_rotated, is_truncated_jpeg, try_image
from trials.features.catalog import make_feature

IMAGENET_BACKBONES = (
    "timm/resnet18.a1_in1k",
    "timm/resnet50.tv_in1k",
    "timm/resnet152.tv_in1k",
    "timm/nf_resnet50.ra2_in1k",
)
CORRECTED_IMAGE_MARK = "+"


class ReleasedIds:
    """Converts the corpora, cells and tables of one plan."""

    def __init__(self, corpora: Mapping[str, Corpus]) -> None:
        self._image_digests: dict[str, str] = {}
        self.corpora = {corpus_id: self._convert_corpus(corpus) for corpus_id, corpus in corpora.items()}
        """The converted corpora, by their planned ids."""

    def convert_cell(self, cell: Cell) -> Cell:
        """Return `cell` with the id that version 0.2.0 gave it."""
        corpora = {role: self.corpora[corpus_id] for role, corpus_id in cell.corpora.items()}
        corpus_list = list(corpora.values())
        digests = {
            role: {part: corpora[role].digests[part] for part in parts} for role, parts in cell.content.data.items()
        }
        changes = {
            "features": {name: _convert_feature(feature, corpus_list) for name, feature in cell.features.items()},
            "noise": {metric: convert_noise_source(source, corpus_list) for metric, source in cell.noise.items()},
            "content": Content(data=digests, code=cell.content.code),
            "corpora": {role: corpus.id for role, corpus in corpora.items()},
        }
        return cell.model_copy(update=changes).add_corrections(_list_corrections(cell, corpus_list)).assign_id()

    def convert_table(self, table: PlannedTable, cell_ids: Mapping[str, str]) -> PlannedTable:
        """Return a copy of `table` that names the converted corpora, and the cells that `cell_ids` maps to."""
        table = table.model_copy(deep=True)
        for section in table.sections:
            if section.corpus:
                corpus = self.corpora[section.corpus]
                section.corpus = corpus.id
                section.noise = section.noise and convert_noise_source(section.noise, [corpus])
            for row in section.rows:
                if isinstance(row, TrainedRow):
                    row.cells = [cell._replace(id=cell_ids[cell.id]) for cell in row.cells]
        return table

    def _convert_corpus(self, corpus: Corpus) -> Corpus:
        """Mark the digest of each image that 0.1.0 decoded differently."""
        if "image" not in corpus.sources:
            return corpus
        for digest in set(corpus.sources["image"].values()) - self._image_digests.keys():
            is_corrected = was_decoded_differently(Path(corpus.paths[digest]).read_bytes())
            self._image_digests[digest] = digest + CORRECTED_IMAGE_MARK if is_corrected else digest
        images = {name: self._image_digests[digest] for name, digest in corpus.sources["image"].items()}
        paths = {self._image_digests.get(digest, digest): path for digest, path in corpus.paths.items()}
        return replace(corpus, sources=corpus.sources | {"image": images}, paths=paths)


def convert_noise_source(source: NoiseSource, corpora: list[Corpus]) -> NoiseSource:
    """Return `source` with the feature ids that version 0.2.0 gave it on `corpora`."""
    return source.model_copy(update={"text": _convert_feature(source.text, corpora)}) if source.text else source


def _convert_feature(feature: Feature, corpora: list[Corpus]) -> Feature:
    """Mark CLIP's text embedding where a post may exceed its input, which 0.1.0 truncated."""
    if feature.extractor != "clip_text" or not any(map(may_exceed_clip_input, corpora)):
        return feature
    marked = make_feature(feature.extractor, feature.reads, **feature.settings, long_posts=True)
    return feature.model_copy(update={"id": marked.id, "id_settings": {"long_posts": True}})


def _list_corrections(cell: Cell, corpora: list[Corpus]) -> tuple[str, ...]:
    has_other_backbone = cell.options.get("backbone") not in (None, *IMAGENET_BACKBONES)
    has_router = cell.architecture == "rds" and cell.options.get("relation")
    conditions = {
        "a tuned backbone's own statistics": "pixels" in cell.features and has_other_backbone,
        "the pretrained rate in a copied tagger": has_router and cell.train.head_factor != 1,
        "all aspects of a drawn post": cell.data.shots and cell.task != "masc",
        "windows over long posts": any(may_exceed_model_input(cell, corpus) for corpus in corpora),
    }
    return tuple(name for name, applies in conditions.items() if applies)


def was_decoded_differently(content: bytes) -> bool:
    """Return whether version 0.1.0 decoded the image file `content` differently from later versions."""
    is_avif = content[4:8] == b"ftyp"
    if is_truncated_jpeg(content) or is_avif:
        return isinstance(try_image(content, 8), Image.Image)
    if content[:2] not in (b"II", b"MM"):
        return False
    try:
        with Image.open(BytesIO(content), formats=["TIFF"]) as tiff:
            return tiff.mode in ("I", "F") or is_rotated(tiff)
    except UNDECODABLE:
        return False
