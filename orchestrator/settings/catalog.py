"""What ships in `configs/`, and the recipes of plug-ins."""

import os
from functools import cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from orchestrator.settings.layers import SettingsLayer
from orchestrator.settings.schema import Benchmark, ClaimSpec, Profile, Recipe
from trials.errors import InputError, create_unknown_name_error
from trials.plugins.registry import Registry, create_shipped_name_error

_PACKAGE = Path(__file__).parent.parent
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
"""A wheel holds the directory inside this package, so that it takes no importable name from users' projects."""


def get_data_directory() -> Path:
    """Return the directory of the fetched benchmarks: `MABSA_DATA`, or else `~/.cache/mabsa`."""
    return Path(os.environ.get("MABSA_DATA") or Path.home() / ".cache" / "mabsa").expanduser().absolute()


def read_shipped(path: Path) -> Any:
    """Parse a YAML file of `configs/`."""
    return YAML(typ="safe").load(path)


def _list_yaml_files(subdirectory: str) -> dict[str, Path]:
    base = CONFIGS / subdirectory
    return {path.relative_to(base).with_suffix("").as_posix(): path for path in sorted(base.rglob("*.yaml"))}


def list_sweep_files() -> dict[str, Path]:
    """Map the name of each shipped sweep to its file."""
    return _list_yaml_files("sweeps")


@cache
def _read_yaml_files(subdirectory: str) -> dict[str, dict[str, Any]]:
    return {name: read_shipped(path) for name, path in _list_yaml_files(subdirectory).items()}


def load_profiles() -> dict[str, Profile]:
    """Load the shipped profiles, by name."""
    return {name: Profile(**values) for name, values in _read_yaml_files("profiles").items()}


def load_recipes(registry: Registry | None = None) -> dict[str, Recipe]:
    """Load the shipped recipes, and those of the plug-ins in `registry`. One that is `like` another extends it."""
    shipped = _read_yaml_files("models")
    plugin_recipes = registry.get_recipes() if registry else {}
    for name in shipped:
        registration = registry.find("model", name) if registry else None
        if registration:
            raise create_shipped_name_error(registration)
    definitions = {**shipped, **plugin_recipes}

    def resolve_inheritance(name: str, descendants: tuple[str, ...] = ()) -> dict[str, Any]:
        fields = dict(definitions[name])
        if "like" not in fields:
            return fields
        base_name = fields.pop("like")
        if base_name not in definitions:
            raise create_unknown_name_error("model", base_name, definitions)
        if base_name in (*descendants, name):
            raise InputError(f"the recipe of {name} is like itself. Give your model a name of its own.")
        base = resolve_inheritance(base_name, (*descendants, name))
        if "architecture" in fields:  # `supports` describes the code of one architecture
            base.pop("supports", None)
        return base | {
            key: base.get(key, {}) | value if isinstance(value, dict) else value for key, value in fields.items()
        }

    return {
        name: SettingsLayer(f"the recipe of {name}").validate(Recipe, resolve_inheritance(name)) for name in definitions
    }


@cache
def load_benchmarks() -> dict[str, Benchmark]:
    """Load the descriptions of the public datasets, by name."""
    return {name: Benchmark(**values) for name, values in read_shipped(CONFIGS / "datasets.yaml").items()}


@cache
def load_claims() -> list[ClaimSpec]:
    """Load the papers' claims from `claims.yaml`."""
    return [ClaimSpec(**values) for values in read_shipped(CONFIGS / "claims.yaml")]


def load_network_commits() -> dict[str, str]:
    """Load the pinned commit of each hub network, by name."""
    return read_shipped(CONFIGS / "networks.yaml")
