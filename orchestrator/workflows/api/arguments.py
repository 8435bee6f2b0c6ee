"""The conversion of Python arguments to the files and overrides that the commands take."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from orchestrator.settings.layers import flatten
from trials.data.frames import format_json_lines
from trials.storage.digests import compute_digest
from trials.storage.files import write_text

PathLike = Path | str
type Data = PathLike | pd.DataFrame
type Predictions = Data | Iterable[Any]
Settings = Mapping[str, Any] | None


def format_overrides(settings: Mapping[str, Any], directory: Path) -> list[str]:
    """Format `settings` as `KEY=VALUE` overrides. DataFrames among them are saved in `directory`."""

    def serialize_value(value: Any) -> Any:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        return str(materialize_data(value, directory))

    return [
        f"{key}={json.dumps(value, default=serialize_value, ensure_ascii=False)}"
        for key, value in flatten(settings).items()
    ]


@contextmanager
def create_temp_directory() -> Iterator[Path]:
    """Create a directory that is removed at the end of the block."""
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)


def materialize_data(data: Any, directory: Path) -> Path:
    """Return the path of `data`. A DataFrame is saved as JSON Lines, so that an error's line is its row number."""
    if not isinstance(data, pd.DataFrame):
        return Path(str(data))
    text = format_json_lines(data)
    path = directory / f"DataFrame-{compute_digest(text)[:8]}.jsonl"
    write_text(path, text)
    return path


def infer_image_option(data: Any) -> dict[str, Path]:
    """Return the `images` option of a DataFrame with an `image` column: `images/` or the working directory."""
    if not isinstance(data, pd.DataFrame) or "image" not in map(str.lower, map(str, data.columns)):
        return {}
    return {"images": Path.cwd() / "images" if Path("images").is_dir() else Path.cwd()}
