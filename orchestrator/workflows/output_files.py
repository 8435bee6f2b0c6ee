"""The one rule for a file that `--out` names: it is replaced only if mabsa wrote those bytes, or with `--overwrite`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from trials.errors import InputError
from trials.storage.digests import digest_file
from trials.storage.files import write_atomically, write_text


@dataclass(frozen=True)
class OutputFile:
    """A file that a command will write. Creating one raises an `InputError` if `path` may not be replaced."""

    path: Path
    overwrite: bool = False
    inputs: Sequence[Path] = ()  # of the command, which only `overwrite` replaces

    def __post_init__(self) -> None:
        self._check_replaceable()

    @property
    def digest_path(self) -> Path:
        """The hidden file that records the digest of what was last written to `path`."""
        return self.path.with_name(f".{self.path.name}.mabsa")

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Yield a text file that replaces `path` atomically if the block succeeds, and record its digest."""
        with write_atomically(self.path) as temp_path:
            with temp_path.open("w", encoding="utf-8", newline="") as file:
                yield file
            self._check_replaceable()  # `path` may have changed while the command ran
            write_text(self.digest_path, digest_file(temp_path))

    def _check_replaceable(self) -> None:
        if not self.path.exists():
            return
        if not self.path.is_file():
            raise InputError(f"--out {self.path} exists and is not a regular file")
        if self.overwrite:
            return
        remedy = "Name another for --out, or pass --overwrite."
        if any(path.exists() and self.path.samefile(path) for path in self.inputs):
            raise InputError(f"{self.path} is an input of this command. {remedy}")
        if not (self.digest_path.is_file() and self.digest_path.read_bytes() == digest_file(self.path).encode()):
            raise InputError(f"{self.path} exists, and mabsa has no record of writing its content. {remedy}")
