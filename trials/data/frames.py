"""DataFrames as input."""

from typing import TYPE_CHECKING

from trials.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def format_json_lines(frame: "pd.DataFrame") -> str:
    """Serialize `frame` as JSON Lines, so that a line number is a row number. A repeated column is an `InputError`."""
    names = frame.columns.map(str)
    if names.has_duplicates:
        raise InputError(f"the DataFrame has more than one column named {names[names.duplicated()][0]!r}")
    if frame.empty:
        return ""
    return (
        frame.set_axis(names, axis="columns")
        .convert_dtypes()
        .to_json(orient="records", lines=True, date_format="iso", double_precision=15, default_handler=str)
    )
