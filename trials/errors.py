"""The error for invalid user input, and functions that build its messages."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path


class InputError(Exception):
    """An invalid file, setting, argument or plug-in.

    The message is all that the user needs to see. For an invalid row it starts with the file and the line.

    Args:
        *args: The message, as for `Exception`. `str(error)` returns it.
    """


def create_line_error(path: Path, line: int, cause: object) -> InputError:
    """Return an `InputError` that reports `cause` at `line` of `path`."""
    return InputError(f"{path}, line {line}: {cause}")


def describe_error(error: Exception) -> str:
    """Return the message of `error`, after the name of its type unless it is an `InputError`."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def require_feature[T](features: Mapping[str, T], feature: str) -> T:
    """Return `features[feature]`, or raise an `InputError` that lists the available features."""
    if feature not in features:
        available = ", ".join(features) or "none"
        raise InputError(f"the model reads {feature!r}, which its recipe's `needs` do not give. It has: {available}")
    return features[feature]


def suggest_name(name: str, known_names: Iterable[str]) -> str:
    """Return a sentence that suggests the closest of `known_names`, or lists them all if none is close."""
    names = sorted(known_names)
    if matches := get_close_matches(name.lower(), names, n=1):
        return f"Did you mean {matches[0]!r}?"
    return f"Choose from: {', '.join(names)}."


def create_unknown_name_error(kind: str, name: object, known_names: Iterable[str]) -> InputError:
    """Return an `InputError` for an unknown `name` of this `kind`, with a suggestion."""
    return InputError(f"unknown {kind} {name!r}. {suggest_name(str(name), known_names)}")
