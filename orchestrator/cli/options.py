"""What several subcommands take or print."""

import json as json_module
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

Overrides = Annotated[str, Parameter(name="KEY=VALUE")]
Columns = Annotated[str | None, Parameter(help="The file's names for our columns, as in text=sentence,aspect=target.")]
Classes = Annotated[str | None, Parameter(help="The classes, if not the three polarities, as in PER,LOC,ORG.")]
Labels = Annotated[str | None, Parameter(help='What other labels mean, as in "very positive=positive,conflict=drop".')]
Format = Annotated[
    str | None, Parameter(help="The file format, such as table, conll or lines. By default it is detected.")
]
Overwrite = Annotated[bool, Parameter(help="Replace --out even if it is not an unchanged earlier output.")]
Plugin = Annotated[str | None, Parameter(help="The file or package that defines the model, if it is your own.")]


@Parameter(name="*")
@dataclass(frozen=True)
class SideFiles:
    """What a model that was trained on imported features needs again.

    Parameters
    ----------
    captions
        A caption for each image.
    faces
        Face text for each image.
    regions
        A directory of bottom-up regions.
    """

    captions: Path | None = None
    faces: Path | None = None
    regions: Path | None = None


NO_SIDE_FILES = SideFiles()


def print_json(value: object) -> None:
    """Print `value` as indented JSON."""
    print(json_module.dumps(value, indent=1))


def format_program_name() -> str:
    """Return the shell command that starts this program from the working directory."""
    from shutil import which

    script = Path(sys.executable).with_name("mabsa")
    if which("mabsa") == str(script):
        return "mabsa"
    display_path = script.relative_to(Path.cwd()) if script.is_relative_to(Path.cwd()) else script
    return shlex.quote(str(display_path)) if script.exists() else f"{shlex.quote(sys.executable)} -m orchestrator"
