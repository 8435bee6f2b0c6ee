"""A user's module of models, strategies and metrics."""

import sys
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from traceback import walk_tb
from types import ModuleType

from trials.errors import InputError, describe_error
from trials.storage.digests import compute_digest


@dataclass(frozen=True)
class Plugin:
    """A user's module. A file travels as its source, so workers need no copy of it."""

    name: str
    source: str
    installed: bool

    @classmethod
    def find(cls, name: str) -> "Plugin":
        """Read the plug-in `name`, which is a `.py` path or an installed package."""
        if name.endswith(".py"):
            if not Path(name).is_file():
                raise InputError(f"plug-in {name} does not exist")
            return cls(name, Path(name).read_text(encoding="utf-8-sig"), installed=False)
        package = find_spec(name.partition(".")[0])
        if package is None or package.origin is None:
            raise InputError(f"plug-in {name!r} is neither a .py file nor an installed package")
        origin = Path(package.origin)
        files = sorted(origin.parent.rglob("*.py")) if package.submodule_search_locations else [origin]
        return cls(name, "".join(file.read_text(encoding="utf-8") for file in files), installed=True)

    @property
    def module(self) -> str:
        return self.name if self.installed else f"mabsa_plugin_{self.revision}"

    @property
    def revision(self) -> str:
        return compute_digest(self.source)

    def load(self) -> list[ModuleType]:
        """Run the plug-in, and return its modules."""
        try:
            if self.installed:
                import_module(self.name)
            else:
                module = sys.modules[self.module] = ModuleType(self.module)
                exec(compile(self.source, self.name, "exec"), module.__dict__)
        except SyntaxError as error:
            raise InputError(f"a plug-in does not load: {error.filename}, line {error.lineno}: {error.msg}") from None
        except Exception as error:
            raise InputError(f"a plug-in does not load: {format_plugin_error(error, [self])}") from error
        return [module for name, module in list(sys.modules.items()) if self.contains_module(name)]

    def contains_module(self, module_name: str) -> bool:
        """Return whether `module_name` belongs to the plug-in's top-level module."""
        return module_name.partition(".")[0] == self.module.partition(".")[0]


def format_plugin_error(error: Exception, plugins: list[Plugin]) -> str:
    """Describe an error, beginning with the innermost line of a plug-in that led to it."""
    locations = [
        f"{frame.f_code.co_filename}, line {line}: "
        for frame, line in walk_tb(error.__traceback__)
        if any(plugin.contains_module(frame.f_globals.get("__name__", "")) for plugin in plugins)
    ]
    return "".join(locations[-1:]) + describe_error(error)
