"""CSV files that a spreadsheet opens as values."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trials.storage.files import write_text

if TYPE_CHECKING:
    import pandas as pd

FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
SIGNED_NUMBER = re.compile(r"[+-]\d+([.,]\d+)?")


def write_csv(frame: "pd.DataFrame", path: Path) -> None:
    """Write `frame` to `path` atomically, with formulas escaped."""
    write_text(path, format_csv(frame))


def format_csv(frame: "pd.DataFrame") -> str:
    """Return `frame` as CSV text, with formulas escaped."""
    text_columns = {name: frame[name].map(escape_formula) for name in frame.select_dtypes(exclude="number")}
    return frame.assign(**text_columns).to_csv(index=False, float_format="%.6g", lineterminator="\n")


def escape_formula(value: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula. A signed number is no formula."""
    if isinstance(value, str) and value.startswith(FORMULA_PREFIXES) and not SIGNED_NUMBER.fullmatch(value):
        return f"'{value}"
    return value
