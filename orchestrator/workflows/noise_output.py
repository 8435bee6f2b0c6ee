"""What `mabsa noise` writes and prints."""

import csv
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from orchestrator.store.csv_files import escape_formula, format_csv
from trials.errors import InputError

NOISIEST_POST_COUNT = 5
POST_COLUMNS = ("split", "image", "text")


def _format_tsv(frame: pd.DataFrame) -> str:
    """Return `frame` as TSV. Text is always quoted, so that its own quotes and tabs read back unchanged."""
    return frame.map(escape_formula).to_csv(sep="\t", index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


SERIALIZERS: dict[str, Callable[[pd.DataFrame], str | bytes]] = {
    ".csv": format_csv,
    ".tsv": _format_tsv,
    ".jsonl": lambda frame: frame.to_json(orient="records", lines=True),
    ".json": lambda frame: frame.to_json(orient="records", indent=1),
    ".parquet": lambda frame: frame.to_parquet(index=False),
}


def check_extension(out: Path) -> None:
    """Raise an `InputError` unless the extension of `out` names a format that can be written."""
    if out.suffix.lower() not in SERIALIZERS:
        raise InputError(f"--out must end in one of {', '.join(SERIALIZERS)}; got {out.name}")


def serialize_noise(frame: pd.DataFrame, out: Path) -> bytes:
    """Return `frame` in the format that the extension of `out` names."""
    content = SERIALIZERS[out.suffix.lower()](frame)
    return content.encode() if isinstance(content, str) else content


def format_summary(frame: pd.DataFrame) -> str:
    """Return each metric's distribution by split, and its noisiest posts."""
    cosine_columns = {f"{name}_cosine" for name in frame.columns}
    lines = []
    for metric in (name for name in frame.columns if name not in {*POST_COLUMNS, *cosine_columns}):
        statistics = frame.groupby("split", sort=False)[metric].agg(
            posts="size", mean="mean", median="median", max="max"
        )
        lines += [f"{metric} noise", statistics.reset_index().to_string(index=False, float_format="%.3f"), "Noisiest:"]
        noisiest = frame.nlargest(NOISIEST_POST_COUNT, metric)
        for score, split, image, text in noisiest[[metric, *POST_COLUMNS]].itertuples(index=False):
            lines.append(_format_printable(f"  {score:.3f}  {split}  {image or '(no image)'}  {text}"))
        lines.append("")
    return "\n".join(lines).rstrip()


def _format_printable(line: str, width: int = 120) -> str:
    """Return `line` without control characters, and cut to `width` characters."""
    line = "".join(character if character.isprintable() else " " for character in line)
    return line if len(line) <= width else f"{line[: width - 1]}…"
