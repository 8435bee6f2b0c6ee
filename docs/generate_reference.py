"""`make docs`: writes docs/cli.md and docs/api.md from the help texts and the docstrings."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docstring_parser

import mabsa
from orchestrator.cli.main import app

DOCS = Path(__file__).parent
NOTICE = "<!-- `make docs` writes this page. -->"


def render_pages() -> dict[str, str]:
    """Return the text of each generated page, by its file name."""
    names = sorted(mabsa.__all__, key=lambda name: name[0].isupper())
    sections = (section for name in names for section in render_object(f"mabsa.{name}", getattr(mabsa, name)))
    return {
        "cli.md": f"{NOTICE}\n{app.generate_docs().strip()}\n",
        "api.md": "\n\n".join([f"{NOTICE}\n# Python API", *sections]) + "\n",
    }


def render_object(name: str, value: Any, heading: str = "##") -> Iterator[str]:
    """Yield the Markdown blocks of a function, or of a class with its documented methods."""
    yield f"{heading} `{name}{format_parameters(value)}`"
    yield from render_docstring(value.__doc__)
    for member_name, member in vars(value).items() if inspect.isclass(value) else ():
        if not (inspect.isfunction(member) and member.__doc__):
            continue
        if member_name == "__init__":
            yield from render_docstring(member.__doc__)
        elif not member_name.startswith("_"):
            yield from render_object(f"{value.__name__}.{member_name}", member, "###")


def format_parameters(value: Any) -> str:
    """Return the parameter list of a callable, without annotations."""
    if inspect.isclass(value) and (issubclass(value, Exception) or inspect.isabstract(value)):
        return ""
    parameters = inspect.signature(value).parameters.values()
    # Ray adds a private parameter to the methods of an actor's base classes.
    public = (parameter for parameter in parameters if parameter.name != "self" and not parameter.name.startswith("_"))
    bare = [parameter.replace(annotation=parameter.empty) for parameter in public]
    return str(inspect.Signature(bare))


def render_docstring(text: str | None) -> Iterator[str]:
    """Yield a Google-style docstring's description, and a list of its arguments, result and errors."""
    docstring = docstring_parser.parse(text or "", docstring_parser.DocstringStyle.GOOGLE)
    if docstring.description:
        yield docstring.description.strip()
    items = [f"`{parameter.arg_name}`: {parameter.description}" for parameter in docstring.params]
    items += [f"Returns: {result.description}" for result in docstring.many_returns]
    items += [f"Raises `{error.type_name}`: {error.description}" for error in docstring.raises]
    if items:
        yield "\n".join(f"- {' '.join(item.split())}" for item in items)


if __name__ == "__main__":
    for file_name, page in render_pages().items():
        (DOCS / file_name).write_text(page, encoding="utf-8")
