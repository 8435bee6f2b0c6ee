"""A dataset's files: which is which split, and the posts of each."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from trials.data.data_file import DataFile
from trials.data.formats.catalog import FORMAT_NAMES, find_format
from trials.data.formats.standard import COLUMNS_HINT
from trials.data.oddities import Oddity
from trials.data.options import ReadOptions
from trials.data.post import Post, compute_fingerprint, merge_rows
from trials.data.row_reader import RowReader
from trials.data.sheets import SPREADSHEETS
from trials.errors import InputError, create_line_error, suggest_name
from trials.logs import logger

SPLITS = ("train", "dev", "test")
SPLIT_NAMES = {"train": "train", "dev": "dev", "valid": "dev", "val": "dev", "validation": "dev", "test": "test"}
SUFFIXES = (".tsv", ".csv", ".txt", ".json", ".jsonl")
FALLBACK_SUFFIXES = (*SPREADSHEETS, ".parquet", ".xml", ".seg", ".raw", ".apc", ".dat", ".atepc", ".conll", ".bio")
"""Such a file is a directory's split only if none has one of `SUFFIXES`, since it may be the source of that file."""
MAX_ABSENT_FRACTION = 0.05
"""If more of a file's terms than this, and more than one, do not occur in their texts, the file is misread."""


class FileRows(NamedTuple):
    """The rows of a data file, each parsed as a post."""

    rows: Iterable[Post]  # in the file's order
    whole_posts: bool = False  # otherwise a row has one aspect at most
    format: str = ""
    oddity_lines: Mapping[Oddity, list[int]] = MappingProxyType({})  # complete once `rows` is exhausted

    def list_posts(self) -> list[Post]:
        """List the posts, with the rows of each post merged."""
        return list(self.rows) if self.whole_posts else merge_rows(self.rows)


def require_path(path: Path) -> Path:
    """Return `path` if it exists, or raise an `InputError` that suggests a similar name."""
    if path.exists():
        return path
    first_missing = next(part for part in [*reversed(path.parents), path] if not part.exists())
    siblings = [entry.name for entry in first_missing.parent.iterdir()] if first_missing.parent.is_dir() else []
    hint = suggest_name(first_missing.name, siblings)
    raise InputError(f"{path} does not exist. {hint if hint.startswith('Did') else ''}".strip())


def split_files(path: Path, splits: Iterable[str] = SPLITS, options: ReadOptions | None = None) -> dict[str, Path]:
    """Find the file of each of `splits` in a directory, or the one split that a file's stem names."""
    if require_path(path).is_file():
        return {SPLIT_NAMES.get(path.stem.lower(), path.stem): path}
    preferred = _group_files_by_split(path, SUFFIXES)
    fallback = _group_files_by_split(path, FALLBACK_SUFFIXES)
    if not (preferred or fallback):
        raise InputError(f"{path} holds no train, dev or test file ({', '.join(SUFFIXES + FALLBACK_SUFFIXES)})")
    candidates = fallback | preferred
    return {
        split: _select_file(split, candidates[split], options or ReadOptions())
        for split in splits
        if split in candidates
    }


def _group_files_by_split(directory: Path, suffixes: tuple[str, ...]) -> dict[str, list[Path]]:
    """Group the files that end with one of `suffixes`. A converted file may have several, as train.xml.seg does."""
    files_by_split: dict[str, list[Path]] = {}
    for file in sorted(directory.iterdir()):
        stem, *extensions = file.name.lower().split(".")
        is_data_file = all(f".{extension}" in SUFFIXES + FALLBACK_SUFFIXES for extension in extensions)
        if stem in SPLIT_NAMES and is_data_file and file.suffix.lower() in suffixes:
            files_by_split.setdefault(SPLIT_NAMES[stem], []).append(file)
    return files_by_split


def _select_file(split: str, paths: list[Path], options: ReadOptions) -> Path:
    """Return the first of `paths`, which must all hold the same posts. `options.format` selects among them."""
    if options.format and len(paths) > 1:
        named_format = find_format(DataFile(paths[0], options))
        assert named_format
        paths = [path for path in paths if named_format.recognise(DataFile(path, options))] or paths
    first, *others = paths
    for other in others:
        if compute_fingerprint(read_posts(first, options)) != compute_fingerprint(read_posts(other, options)):
            raise InputError(f"{first} and {other.name} are both the {split} split, and their posts differ. Keep one.")
    return first


def read_posts(path: Path, options: ReadOptions | None = None) -> list[Post]:
    """Read the posts of a file. A file without posts is an `InputError`."""
    return read_file(path, options or ReadOptions()).list_posts()


def read_file(path: Path, options: ReadOptions) -> FileRows:
    """Read a file of any format. Its rows are parsed during iteration, which may raise an `InputError`."""
    file = DataFile(require_path(path), options)
    if not (file.is_binary or file.text.strip()):
        raise InputError(f"{path} holds no posts")
    file_format = find_format(file)
    if file_format is None:
        cause = f"this is none of the formats that mabsa reads: {', '.join(FORMAT_NAMES)}. {COLUMNS_HINT}"
        raise create_line_error(path, next(file.iter_lines())[0], cause)
    if options.columns and not file_format.has_columns:
        logger.warning(
            f"Note: `columns` is not applied to {path}, since the format {file_format.name} has fixed fields"
        )
    reader = RowReader(
        path,
        lambda: file.iter_within_limit(file_format.read(file)),
        options,
        file_format.whole_posts,
        file_format.is_strict,
        numbers_records=file_format.whole_posts and file.suffix == ".json",
    )
    return FileRows(_iter_checked_rows(file, reader), file_format.whole_posts, file_format.name, reader.oddity_lines)


def _iter_checked_rows(file: DataFile, reader: RowReader) -> Iterator[Post]:
    """Yield the posts of `reader`, and then raise an `InputError` if the file as a whole was not understood."""
    post_count = aspect_count = 0
    for post in reader.iter_posts():
        post_count += 1
        aspect_count += len(post.aspects) + len(post.fragments) + post.origin.dropped_count
        yield post
    if not post_count:
        raise InputError(f"{file.path} holds no posts")
    if not file.options.labelled:
        return
    names = set(map(file.options.to_standard_name, file.keys)) if not aspect_count else set()
    if not (aspect_count or (names and names <= {"", "text", "image"})):
        keys = f"; its keys are {', '.join(file.keys)}. {COLUMNS_HINT}" if names else ""
        raise InputError(f"{file.path}: found no aspect in its {post_count:,} rows{keys}")
    absent_lines = reader.oddity_lines.get(Oddity.ABSENT_TERM, [])
    if len(absent_lines) > max(1, MAX_ABSENT_FRACTION * aspect_count):
        cause = (
            f"the aspect does not occur in the text, as is true of {len(absent_lines):,} of {aspect_count:,} aspects"
        )
        raise create_line_error(file.path, absent_lines[0], cause)
