"""Models, strategies and noise metrics by name: the shipped ones, and those of a plan's plug-ins.

A decorator only records a registration in the module that uses it. A `Registry` collects those of its own plug-ins,
so nothing that another plan or a notebook has registered can reach it.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from trials.errors import InputError, create_unknown_name_error
from trials.plugins.plugin import Plugin

Kind = Literal["model", "strategy", "metric"]

REGISTRATIONS_ATTRIBUTE = "__mabsa_registrations__"
SHIPPED_METRICS = ("coarse", "fine")
SHIPPED_STRATEGIES_MODULE = "trials.curriculum.strategies"
SHIPPED_MODELS_DIRECTORY = Path(__file__).parent.parent / "models"


@dataclass(frozen=True)
class Registration:
    """A class or a function under its name."""

    kind: Kind
    name: str
    value: Any
    recipe: Mapping[str, Any] = field(default_factory=dict)  # of a plug-in's model
    downloads: tuple[str, ...] = ()  # of a metric
    plugin: Plugin | None = None  # None where it is shipped

    @property
    def revision(self) -> str | None:
        """The revision of the plug-in's source, which enters the ids of the cells that use it."""
        return self.plugin.revision if self.plugin else None


def model[T](name: str, **recipe: Any) -> Callable[[T], T]:
    """Return a decorator that registers a subclass of `Model` in a plug-in.

    Args:
        name: The value of `model` in a sweep. It must not be the name of a shipped model.
        recipe: The keys of a recipe, such as `tasks`, `needs`, `options`, `train` or `like`.
    """
    full_recipe = {"title": name, **recipe, "architecture": name} if recipe else {}
    return _create_decorator("model", name, recipe=full_recipe)


def strategy[T](name: str) -> Callable[[T], T]:
    """Return a decorator that registers a subclass of `Strategy` in a plug-in.

    Args:
        name: The value of `strategy` in a sweep. It must not be the name of a shipped strategy.
    """
    return _create_decorator("strategy", name)


def metric[T](name: str, downloads: Iterable[str] = ()) -> Callable[[T], T]:
    """Return a decorator that registers a noise metric in a plug-in.

    The function takes a post's text and its PIL image, and returns noise from 0 to 1.

    Args:
        name: The metric's name, which is also the strategy that follows only this metric.
        downloads: The hub networks that the function loads. They are fetched before any worker starts.
    """
    return _create_decorator("metric", name, downloads=tuple(downloads))


def _create_decorator[T](kind: Kind, name: str, **details: Any) -> Callable[[T], T]:
    """Return a decorator that records in the module that called `model`, `strategy` or `metric`."""
    registrations = sys._getframe(2).f_globals.setdefault(REGISTRATIONS_ATTRIBUTE, {})

    def register(value: T) -> T:
        registrations[kind, name] = Registration(kind, name, value, **details)
        return value

    return register


class Registry:
    """The shipped models, strategies and metrics, with those of the given plug-ins."""

    def __init__(self, plugins: Iterable[Plugin] = ()) -> None:
        """Run the `plugins`. One that takes a shipped name, or the name of another's entry, is an `InputError`."""
        self.plugins = list({plugin.module: plugin for plugin in plugins}.values())
        self._registrations = _get_registrations(import_module(SHIPPED_STRATEGIES_MODULE))
        for plugin in self.plugins:
            for module in plugin.load():
                for registration in _get_registrations(module).values():
                    self._add(replace(registration, plugin=plugin))

    @classmethod
    def from_names(cls, plugin_names: Iterable[str]) -> "Registry":
        """Create the registry of the plug-ins with these paths or package names."""
        return cls(map(Plugin.find, plugin_names))

    def find(self, kind: Kind, name: str) -> Registration | None:
        """Return a shipped strategy or an entry of a plug-in, without importing any shipped model."""
        return self._registrations.get((kind, name))

    def get_revision(self, kind: Kind, name: str) -> str | None:
        """Return the revision of the plug-in that defines this entry, or None if it is shipped."""
        registration = self.find(kind, name)
        return registration.revision if registration else None

    def get_metric(self, name: str) -> Registration:
        """Return a plug-in's metric."""
        if registration := self.find("metric", name):
            return registration
        raise create_unknown_name_error("metric", name, self.list_metric_names())

    def load_model_class(self, architecture: str) -> Any:
        """Return the class of a plug-in's model, or import that of a shipped one."""
        if registration := self.find("model", architecture):
            return registration.value
        if not _is_shipped_architecture(architecture):
            raise InputError(f"the model {architecture!r} comes from a plug-in. Name its file with --plugin.")
        return _get_registrations(import_module(f"trials.models.{architecture}"))["model", architecture].value

    def list_metric_names(self) -> list[str]:
        """List the shipped metrics, and then those of the plug-ins."""
        return [*SHIPPED_METRICS, *(registration.name for registration in self._iter_kind("metric"))]

    def list_strategy_names(self) -> list[str]:
        """List the strategies. Each metric is also the strategy that follows only that metric."""
        strategies = (registration.name for registration in self._iter_kind("strategy"))
        return list(dict.fromkeys([*strategies, *self.list_metric_names()]))

    def get_recipes(self) -> dict[str, Mapping[str, Any]]:
        """Map the name of each plug-in's model to its recipe as written."""
        return {entry.name: entry.recipe for entry in self._iter_kind("model") if entry.recipe}

    def _iter_kind(self, kind: Kind) -> Iterator[Registration]:
        return (registration for registration in self._registrations.values() if registration.kind == kind)

    def _add(self, registration: Registration) -> None:
        kind = registration.kind
        name = registration.name
        assert registration.plugin
        existing = self.find(kind, name)
        if existing and existing.plugin:
            raise InputError(f"{existing.plugin.name} and {registration.plugin.name} both register the {kind} {name!r}")
        # A metric's name is also a strategy's.
        existing_strategy = self.find("strategy", name)
        is_shipped_strategy = kind != "model" and existing_strategy and not existing_strategy.plugin
        if is_shipped_strategy or (kind == "model" and _is_shipped_architecture(name)):
            raise create_shipped_name_error(registration)
        self._registrations[kind, name] = registration


def create_shipped_name_error(registration: Registration) -> InputError:
    """Return the error for a plug-in's entry that would replace a shipped one beside its published scores."""
    assert registration.plugin
    return InputError(
        f"{registration.plugin.name} registers the {registration.kind} {registration.name!r}, which is a shipped "
        "name. Give yours another name."
    )


def _get_registrations(module: ModuleType) -> dict[tuple[Kind, str], Registration]:
    return dict(vars(module).get(REGISTRATIONS_ATTRIBUTE, {}))


def _is_shipped_architecture(name: str) -> bool:
    return name in (path.stem for path in SHIPPED_MODELS_DIRECTORY.glob("[!_]*.py"))
