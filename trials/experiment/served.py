"""An export as MLflow's `pyfunc` flavour loads it."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from trials.errors import InputError
from trials.experiment.predictor import Predictor

COLUMNS = ["text", "image", "aspects", "error", "task"]


class ServedModel:
    """A `Predictor` behind MLflow's `pyfunc` interface."""

    def __init__(self, directory: str) -> None:
        self.predictor = Predictor(directory, trust_code=True)  # an `MLmodel` file can name any code in any case

    def predict(self, posts: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Return a row for each of `posts`, with its `aspects` or its `error`, under the index of a DataFrame."""
        if isinstance(posts, dict):
            posts = _parse_dictionary(posts)
        records = self.predictor.predict_values(posts, tolerant=True)
        columns = dict.fromkeys([*COLUMNS, *(name for record in records for name in record)])
        index = posts.index if isinstance(posts, pd.DataFrame | pd.Series) else None
        return pd.DataFrame([{"error": ""} | record for record in records], index=index, columns=list(columns))


def _parse_dictionary(values: dict[str, Any]) -> pd.DataFrame | dict[str, Any]:
    """Return `values` as a DataFrame of columns if its `text` is a sequence, or else as one post."""
    values = {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in values.items()}
    if not any(str(name).lower() == "text" and is_list_like(value) for name, value in values.items()):
        return values
    try:
        return pd.DataFrame(values)
    except ValueError as error:
        raise InputError(f"the columns of `posts` do not form a table: {error}") from None
