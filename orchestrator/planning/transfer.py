"""Checks that the export which `init_from` names can give a cell its initial weights."""

from pathlib import Path

from orchestrator.planning.resolution import Findings, ResolutionContext, Resolved, record_departure
from orchestrator.settings.schema import Recipe
from trials.cells.cell import Cell
from trials.cells.exports import read_export_metadata
from trials.cells.migration import read_cell
from trials.data.dataset import require_path
from trials.errors import InputError


def resolve_initial_export(context: ResolutionContext, recipe: Recipe) -> Resolved[str | None]:
    """Return the directory that `init_from` names, if it is set. Raise an `InputError` for an unsuitable export."""
    settings = context.configuration.settings
    directory = settings.values.get("init_from")
    if directory is None:
        return Resolved(None)
    if not isinstance(directory, str):
        raise settings.create_error("init_from", f"init_from is the path of one export, not {directory!r}")
    try:
        exported = _read_exported_cell(require_path(Path(directory)))
        _check_architecture(exported, context, recipe)
    except InputError as error:
        raise settings.create_error("init_from", f"init_from: {error}") from None
    findings = Findings()
    if context.data.folds and exported.dataset == context.dataset.name:
        description = f"The export in init_from was trained on {exported.dataset}, so it may have seen held-out posts"
        findings += record_departure("data", "init_from", description)
    classes = context.dataset.files.classes
    if exported.classes != classes and len(exported.classes) == len(classes):
        description = f"The head in init_from has the classes {', '.join(exported.classes)}, and is matched by position"
        findings += record_departure("method", "init_from", description)
    return Resolved(directory, findings)


def _read_exported_cell(directory: Path) -> Cell:
    metadata = read_export_metadata(directory)
    if "members" in metadata:
        raise InputError(f"{directory} is an ensemble. Name one member, such as {directory / metadata['members'][0]}")
    return read_cell(metadata["cell"])


def _check_architecture(exported: Cell, context: ResolutionContext, recipe: Recipe) -> None:
    """Another pretrained network may have tensors of the same shapes, but it has another tokenizer or input format."""
    if exported.architecture != recipe.architecture:
        raise InputError(
            f"the export has the architecture {exported.architecture!r}, but {recipe.title} has {recipe.architecture!r}"
        )
    for option, network in context.configuration.options.items():
        if option in recipe.networks and exported.options.get(option, network) != network:
            raise InputError(
                f"the export has {option}={exported.options[option]}, but this cell has {option}={network}"
            )
