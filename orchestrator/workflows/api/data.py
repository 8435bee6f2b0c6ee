"""The Python functions that score and split data files."""

from pathlib import Path
from typing import Any

import pandas as pd

from orchestrator.planning.datasets import parse_dataset_files
from orchestrator.workflows.api.arguments import (
    Data,
    PathLike,
    Settings,
    create_temp_directory,
    format_overrides,
    infer_image_option,
    materialize_data,
)
from orchestrator.workflows.noise import score_noise


def noise(
    path: Data,
    settings: Settings = None,
    *,
    features: PathLike | None = None,
    columns: Any = None,
    format: str | None = None,
) -> pd.DataFrame:
    """Score how unrelated each post's image is to its text.

    Args:
        path: A dataset directory, one data file, or a DataFrame. Labels are not required.
        settings: Settings such as `task`, `profile`, `images` (the image directory) or `metrics` (by default all).
        features: A feature cache to read and fill. The default is a temporary one.
        columns: The data's names for the standard columns, as a mapping or as `"text=sentence,aspect=target"`.
        format: The name of the file format. By default it is detected.

    Returns:
        A row for each post, with `split`, `image`, `text` and a column for each metric, such as `coarse` and `fine`.
        A metric that compares a text and an image embedding also has `METRIC_cosine`. A post whose image is missing or
        unreadable gets the highest noise.

    Raises:
        InputError: If the data or a setting is invalid, there is no image directory, or a feature extractor fails.
        ConnectionError: If Ray does not start, or the cluster cannot be reached.
    """
    with create_temp_directory() as temp_directory:
        merged_settings = infer_image_option(path) | dict(settings or {})
        overrides = format_overrides(merged_settings, temp_directory)
        return score_noise(
            materialize_data(path, temp_directory), overrides, Path(features) if features else None, columns, format
        )


def split(path: Data, *, to: PathLike, dev: float = 0.1, test: float = 0.1, seed: int = 1, **options: Any) -> None:
    """Split labelled posts into `train.csv`, `dev.csv` and `test.csv`, stratified by class.

    Rows with the same text or image stay in one split. A split whose fraction is 0 is not written.

    Args:
        path: One labelled file, or a DataFrame.
        to: The dataset directory to write, which must be absent or empty. Its `images` links to the image directory.
        dev: The fraction of the posts for the dev split.
        test: The fraction of the posts for the test split.
        seed: The seed of the random assignment.
        **options: `images`, `columns`, `classes`, `labels` and `format`, as in `mabsa data split`.

    Raises:
        InputError: If the data or an option is invalid, `dev` or `test` is negative, their sum is 1 or more, `to` is
            neither absent nor empty, or there are too few distinct posts to fill every split.
    """
    from orchestrator.workflows.split import split_file

    with create_temp_directory() as temp_directory:
        files = parse_dataset_files(path=materialize_data(path, temp_directory), **infer_image_option(path) | options)
        split_file(files, Path(to), dev, test, seed)
