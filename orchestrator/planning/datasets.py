"""From the files that a sweep names to corpora."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

from pydantic import StrictStr

from orchestrator.planning.audit import Audit
from orchestrator.settings.catalog import load_benchmarks
from orchestrator.settings.layers import SettingsLayer
from orchestrator.settings.schema import DatasetFiles
from trials.cells.settings import Task
from trials.data.corpus import Corpus
from trials.data.dataset import SPLITS, FileRows, read_file, read_posts, require_path, split_files
from trials.data.imported import TEXT_SOURCES, find_boxes, find_regions, read_by_image
from trials.data.names import IMAGE_SUFFIXES, ImageDirectory, check_name
from trials.data.noise_scores import get_score, read_noise
from trials.data.options import ReadOptions
from trials.data.post import POLARITIES, Post, count_classes, get_image_stem
from trials.data.relations import read_matching, read_relations
from trials.data.text import annotate_errors
from trials.errors import InputError
from trials.logs import logger
from trials.storage.digests import LENGTH, compute_digest

FETCH_RECORD = "fetched.json"


@dataclass
class Dataset:
    """A named corpus, with the files that it is read from."""

    name: str
    files: DatasetFiles
    corpus: Corpus | None  # None where its files are absent, which only a dry run goes past
    images: Path | None = None
    paths: dict[str, Path] = field(default_factory=dict)  # of its splits
    split_rows: dict[str, FileRows] = field(default_factory=dict)  # the format and oddities of each file

    @property
    def key(self) -> str:
        """The key under which a sweep names this dataset's files."""
        return self.name if self.name.startswith("extras.") else f"datasets.{self.name}"

    def get_source_path(self, kind: str) -> Path | None:
        """Return the file or directory that a source is read from."""
        return self.images if kind == "image" else attrgetter("regions" if kind == "boxes" else kind)(self.files)

    def has(self, kind: str) -> bool:
        """Return whether the dataset has the source `kind`. Without a corpus, images are assumed."""
        if self.corpus is None:
            return kind == "image" or self.get_source_path(kind) is not None
        return kind in self.corpus.sources

    def has_split(self, split: str) -> bool:
        """Return whether the dataset has `split`.

        Without a corpus, only few-shot draws are assumed, if `files` names them.
        """
        return bool(split and self.files.fewshot) if self.corpus is None else split in self.corpus.splits

    def resolve_for_task(self, task: Task) -> "Dataset":
        """Return the form of the dataset that `task` reads."""
        return self._with_cut_words if task == "masc" else self

    @cached_property
    def _with_cut_words(self) -> "Dataset":
        corpus = self.corpus and self.corpus.resolve_for_task("masc")
        return self if corpus is self.corpus else replace(self, corpus=corpus)

    @cached_property
    def audit(self) -> Audit:
        return Audit(self.name, self.corpus or Corpus({}), self.split_rows, self.files.classes)

    @cached_property
    def benchmark(self) -> str | None:
        """The name of the published dataset that this is, identified by its aspect counts."""
        if self.corpus is None:
            return self.name if self.name in load_benchmarks() else None
        counts = {split: count_classes(self.corpus.splits.get(split, []), POLARITIES) for split in SPLITS}
        return next((name for name, spec in load_benchmarks().items() if spec.aspects == counts), None)

    @property
    def known_as(self) -> str | None:
        """The name under which a table's `published` and `only_on` mean this dataset."""
        return self.benchmark or (None if self.name in load_benchmarks() else self.name)

    def is_published(self, part: str) -> bool | None:
        """Return whether the split or source `part` has its published content, or None if that is unknown."""
        if self.corpus is None or self.benchmark is None or part not in self.corpus.digests:
            return None
        published = load_benchmarks()[self.benchmark].digests.get(part)
        return None if published is None else published == self.content_digests[part]

    @cached_property
    def splits_with_other_images(self) -> list[str]:
        """The splits of a benchmark whose images are not all the published files."""
        if self.corpus is None or self.benchmark is None or not self.has("image"):
            return []
        expected = load_benchmarks()[self.benchmark].image_digests
        contents = self.corpus.sources["image"]
        return [
            split
            for split in SPLITS
            if digest_images({name: contents.get(name, "") for name in self.corpus.list_image_names([split])})
            != expected[split]
        ]

    @cached_property
    def content_digests(self) -> dict[str, str]:
        """The digest of each split and source.

        Unlike the corpus's, those of the sources do not depend on the order of the posts.
        """
        assert self.corpus
        names = self.corpus.list_image_names(SPLITS)
        return self.corpus.digests | {
            kind: compute_digest({get_image_stem(name): values.get(name) for name in names})
            for kind, values in self.corpus.sources.items()
        }


def digest_images(file_digests: dict[str, str]) -> str:
    """Return one digest for images, from each name's file digest. The order and the names' extensions do not matter."""
    return compute_digest({get_image_stem(name): file_digest[:LENGTH] for name, file_digest in file_digests.items()})


def read_split(path: Path) -> list[Post]:
    """Read the posts of a split's file, and validate their image names."""
    return _check_image_names(path, read_posts(path))


def _check_image_names(path: Path, posts: list[Post]) -> list[Post]:
    for post in posts:
        with annotate_errors(path, post.origin.line):
            check_name(post.image)
    return posts


def parse_dataset_files(**options: Any) -> DatasetFiles:
    """Validate the `options` of a command that describe a dataset. Those that are None are ignored."""
    return SettingsLayer("").validate(DatasetFiles, {key: value for key, value in options.items() if value is not None})


def get_read_options(files: DatasetFiles, **overrides: Any) -> ReadOptions:
    """Return the format, classes, and column and label mappings of `files` as read options, with `overrides`."""
    return ReadOptions(
        columns=files.columns, classes=files.classes, labels=files.labels, format=files.format, **overrides
    )


def open_dataset(
    name: str, files: DatasetFiles, labelled: bool = True, split_names: tuple[str, ...] = SPLITS
) -> Dataset:
    """Read a dataset's splits and side files. A split outside `split_names` is never opened."""
    explicit_paths = {split: require_path(getattr(files, split)) for split in split_names if getattr(files, split)}
    other_splits = [split for split in split_names if split not in explicit_paths]
    options = get_read_options(files, labelled=labelled)
    directory_paths = split_files(files.path, other_splits, options) if files.path else {}
    all_paths = directory_paths | explicit_paths
    paths = {split: all_paths[split] for split in dict.fromkeys([*split_names, *directory_paths]) if split in all_paths}
    if not paths:
        raise InputError(f"{files.path} holds no {' or '.join(split_names)} file")
    directory = next(iter(paths.values())).parent
    if all((path.parent / FETCH_RECORD).exists() and path.parent == directory for path in paths.values()):
        files = add_fetched_files(files, directory)
    draw_paths = sorted(require_path(files.fewshot).glob("*_few[0-9]*.tsv")) if files.fewshot else []
    if files.fewshot and not draw_paths:
        logger.warning(f"Note: {files.fewshot} holds no few-shot draw such as train_few1.tsv, so draws are random")
    split_rows = {}
    splits = {}
    for split, path in (paths | {path.stem: path for path in draw_paths}).items():
        split_rows[split] = read_file(
            path, options if split in paths else ReadOptions(classes=files.classes, labels=files.labels)
        )
        splits[split] = _check_image_names(path, split_rows[split].list_posts())
    image_directories = {
        split: files.images or paths.get(split, directory / split).parent / "images" for split in splits
    }
    return replace(_load_sources(name, files, Corpus(splits), image_directories), paths=paths, split_rows=split_rows)


def add_fetched_files(files: DatasetFiles, directory: Path) -> DatasetFiles:
    """Add the side files that `data fetch` puts beside the splits, where the user has named no others."""
    file_names = {"captions": "captions.json", "faces": "faces.json", "fewshot": "fewshot"}
    if (directory / "blip2.txt").exists() or not directory.exists():  # 0.1.0 did not fetch it
        file_names["descriptions"] = "blip2.txt"
    return files.model_copy(update={key: getattr(files, key) or directory / file for key, file in file_names.items()})


def open_extra(role: str, files: DatasetFiles) -> Dataset:
    """Read the extra corpus `role` as a dataset with only a training split."""
    for key in ("train", "dev", "test", "columns", "classes", "labels", "format", "synthetic", "fewshot"):
        if getattr(files, key) != DatasetFiles.model_fields[key].default:
            raise InputError(f"extras.{role}.{key} has no effect, since this corpus is one file of a fixed format")
    if role == "rotations":
        directory = require_path(files.images or files.path or Path("extras.rotations.images"))
        names = sorted(path.name for path in directory.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES)
        if not names:
            raise InputError(f"{directory} holds no images")
        posts = [Post(("image",), name) for name in names]
        files = DatasetFiles(images=directory)
    elif files.path is None:
        raise InputError(f"extras.{role}.path is missing")
    else:
        read = read_relations if role == "relations" else read_matching
        posts = _check_image_names(files.path, read(require_path(files.path)))
        directory = files.path.parent
    return _load_sources(
        f"extras.{role}", files, Corpus({"train": posts}), {"train": files.images or directory / "images"}
    )


def _find_images(corpus: Corpus, image_directories: dict[str, Path]) -> dict[str, Path | None]:
    """Map each image name to its file, or to None.

    Two corpora may each have a 1.jpg. The later split's is then renamed, and side files must use that name.
    """
    indexes = {directory: ImageDirectory(directory) for directory in image_directories.values() if directory.is_dir()}
    image_paths: dict[str, Path | None] = {}
    for split, directory in image_directories.items():
        split_paths = {
            name: indexes[directory].find(name) if directory in indexes else None
            for name in corpus.list_image_names([split])
        }
        conflicts = {name for name, file in split_paths.items() if file and image_paths.get(name) not in (None, file)}
        if conflicts:
            new_names = {name: f"{split}/{name}" if name in conflicts else name for name in split_paths}
            split_paths = {new_names[name]: file for name, file in split_paths.items()}
            corpus.splits[split] = [replace(post, image=new_names[post.image]) for post in corpus.splits[split]]
        image_paths |= {name: file or image_paths.get(name) for name, file in split_paths.items()}
    return image_paths


def _load_sources(name: str, files: DatasetFiles, corpus: Corpus, image_directories: dict[str, Path]) -> Dataset:
    """Add the images and side files to `corpus`.

    `image_directories` holds the expected directory of each split's images.
    """
    images = require_path(files.images) if files.images else next(filter(Path.is_dir, image_directories.values()), None)
    if images:
        corpus.add_files("image", _find_images(corpus, image_directories))
    names = corpus.list_image_names()
    for kind in ("regions", "regions100"):
        if regions := getattr(files, kind):
            region_paths = find_regions(require_path(regions), names)
            corpus.add_files(kind, region_paths)
            boxes = find_boxes(region_paths) if kind == "regions" else None
            if boxes:
                corpus.add_files("boxes", boxes)
    for kind in TEXT_SOURCES:
        if path := getattr(files, kind):
            corpus.sources[kind] = read_by_image(require_path(path), names, StrictStr, kind)
    for kind in ("noise", "vilbert_noise"):
        for metric, path in getattr(files, kind):
            if path:
                scores = read_noise(require_path(path), metric, corpus.list_posts())
                corpus.sources[f"{kind}.{metric}"] = scores
                unscored = [post.image for post in corpus.splits.get("train", []) if get_score(scores, post) is None]
                if unscored:
                    raise InputError(
                        f"{path} has no score for {len(unscored):,} training posts, such as {unscored[0]!r}"
                    )
    return Dataset(name, files, corpus, images)
