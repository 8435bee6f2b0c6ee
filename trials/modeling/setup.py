"""What a model is built from: its task, the shapes of its features and its pretrained networks."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from trials.cells.settings import Task
from trials.data.post import POLARITIES
from trials.errors import require_feature
from trials.networks import hub
from trials.networks.pretrained import load_backbone, load_config, load_network, load_tokenizer
from trials.plugins.plugin import Plugin


@dataclass
class Setup:
    """The first argument of a model's constructor: the task, classes, feature shapes and pretrained networks."""

    task: Task
    shapes: dict[str, list[int]]  # of each feature
    vocabulary: list[str]  # of the training split, in lower case
    extras: list[str]  # the extra corpora that this run has
    folders: dict[str, Path] = field(default_factory=dict)  # of the pretrained networks, by name
    parts: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of each network that is loaded only in part
    pretrained: bool = True  # false where stored weights are about to replace them all
    commits: dict[str, str] = field(default_factory=dict)  # of the hub networks, by name
    own_image_format: bool = False  # a tuned backbone reads its own channel statistics instead of ImageNet's
    revision: int = 1  # of the recipe that the weights belong to
    plugin: Plugin | None = None  # that defines the model; an export takes its source from here
    classes: tuple[str, ...] = POLARITIES  # of the dataset, in the order of a model's logits
    class_weights: list[float] | None = None  # of each class in the training loss

    def to_json(self) -> dict[str, Any]:
        """Return the content of `setup.json`. The cell holds `classes`, and only training reads `class_weights`."""
        values = asdict(self) | {"folders": list(self.folders)}
        return {name: value for name, value in values.items() if name not in ("classes", "class_weights")}

    def width(self, feature: str) -> int:
        """Return the size of the last axis of `feature`."""
        return require_feature(self.shapes, feature)[-1]

    def get_network_directory(self, name: str, parts: tuple[str, ...] = ()) -> Path:
        """Return the local directory of the network `name`, which is downloaded if necessary."""
        if name not in self.folders:
            self.folders[name] = hub.fetch(hub.pin_commit(name, self.commits), parts)
            self.parts |= {name: parts} if parts else {}
        return self.folders[name]

    def load_tokenizer(self, name: str) -> Any:
        """Load the tokenizer of the network `name`."""
        return load_tokenizer(self.get_network_directory(name))

    def load_network(self, auto_class: Any, name: str, **changes: Any) -> Any:
        """Load a network of one of transformers' `Auto` classes."""
        directory = self.get_network_directory(name)
        if self.pretrained:
            return mark_pretrained(load_network(auto_class, str(directory), **changes))
        return auto_class.from_config(load_config(directory, **changes), dtype="float32")

    def load_backbone(self, name: str) -> Any:
        """Load a timm network."""
        return mark_pretrained(load_backbone(self.get_network_directory(name), self.pretrained))


def mark_pretrained(network: Any) -> Any:
    """Mark the parameters of `network` as pretrained, and return it.

    The mark is stored on the modules, because `deepcopy` drops the attributes of a parameter.
    """
    for module in network.modules():
        module.pretrained_names = [name for name, _ in module.named_parameters(recurse=False)]
    return network


def get_pretrained_parameters(model: nn.Module) -> set[Tensor]:
    """Return the parameters of `model` that `mark_pretrained` has marked."""
    return {getattr(module, name) for module in model.modules() for name in getattr(module, "pretrained_names", [])}
