"""The public Python API. Names load on first use, so the curriculum needs neither Ray nor transformers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orchestrator.workflows.api.data import noise, split
    from orchestrator.workflows.api.models import evaluate, export, predict
    from orchestrator.workflows.api.outputs import clean, merge, results, status
    from orchestrator.workflows.api.sweeps import UnfinishedError, show, sweep, tune
    from trials.blocks.text import TextEncoder
    from trials.cells.settings import Pacing
    from trials.curriculum.sampler import CurriculumSampler
    from trials.curriculum.selector import Selector
    from trials.curriculum.strategies import Strategy
    from trials.errors import InputError
    from trials.experiment.predictor import Predictor
    from trials.modeling.classifier import Classifier
    from trials.modeling.model import Guess, Model
    from trials.plugins.registry import metric, model, strategy

_NAMES_BY_MODULE = {
    "orchestrator.workflows.api.data": ["noise", "split"],
    "orchestrator.workflows.api.models": ["evaluate", "export", "predict"],
    "orchestrator.workflows.api.outputs": ["clean", "merge", "results", "status"],
    "orchestrator.workflows.api.sweeps": ["UnfinishedError", "show", "sweep", "tune"],
    "trials.blocks.text": ["TextEncoder"],
    "trials.curriculum.sampler": ["CurriculumSampler"],
    "trials.curriculum.selector": ["Selector"],
    "trials.curriculum.strategies": ["Strategy"],
    "trials.errors": ["InputError"],
    "trials.modeling.classifier": ["Classifier"],
    "trials.modeling.model": ["Guess", "Model"],
    "trials.experiment.predictor": ["Predictor"],
    "trials.plugins.registry": ["metric", "model", "strategy"],
    "trials.cells.settings": ["Pacing"],
}
__all__ = [
    "Classifier",
    "CurriculumSampler",
    "Guess",
    "InputError",
    "Model",
    "Pacing",
    "Predictor",
    "Selector",
    "Strategy",
    "TextEncoder",
    "UnfinishedError",
    "clean",
    "evaluate",
    "export",
    "merge",
    "metric",
    "model",
    "noise",
    "predict",
    "results",
    "show",
    "split",
    "status",
    "strategy",
    "sweep",
    "tune",
]


def __getattr__(name: str) -> Any:
    for module_name, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(module_name), name)
    raise AttributeError(f"module 'mabsa' has no attribute {name!r}")


def _load_pyfunc(directory: str) -> Any:
    """Load an export for MLflow, which calls this function by name since each export's `MLmodel` names this module."""
    from trials.experiment.served import ServedModel

    return ServedModel(directory)
