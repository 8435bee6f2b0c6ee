"""One cell of an export: its weights, and the features that it reads."""

from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import torch

from trials.cells.exports import WEIGHTS_FILE, read_export_metadata
from trials.cells.migration import read_cell
from trials.cells.records import Prediction
from trials.cells.settings import Task
from trials.data.corpus import Corpus
from trials.data.imported import TEXT_SOURCES
from trials.data.post import Post
from trials.errors import InputError
from trials.experiment.sources import Sources
from trials.features.cache import FeatureCache
from trials.features.catalog import make_feature, with_commit
from trials.features.extractor import extract_in_process
from trials.features.pending import Pending
from trials.logs import logger
from trials.modeling.examples import Posts
from trials.modeling.model import Model
from trials.modeling.setup import Setup
from trials.plugins.registry import Registry
from trials.training.evaluation import Evaluator
from trials.training.weights import load_weights

PostValues = dict[str, Any]
"""The files and texts that a model reads for one post, by their kind."""


class ExportedModel:
    """The model of one exported cell, loaded on `device`. The arguments are those of `Predictor`."""

    def __init__(
        self, directory: Path, registry: Registry, device: torch.device, task: Task | None, trust_code: bool
    ) -> None:
        metadata = read_export_metadata(directory)
        self.directory = directory
        self.cell = read_cell(metadata["cell"])
        self.device = device
        if not trust_code:
            self._reject_bundled_networks()
        self.registry = self._select_registry(registry, metadata.get("plugin"), trust_code)
        network_directories = {name: directory / path for name, path in metadata["setup"]["folders"].items()}
        setup = Setup(
            **metadata["setup"] | {"folders": network_directories, "pretrained": False}, classes=self.cell.classes
        )
        self.model = self._adapt_to_task(self._load_model(setup), task).to(device)
        self.features = {name: with_commit(feature, setup.commits) for name, feature in self.cell.features.items()}
        input_kinds = (kind for feature in self.features.values() for kind in feature.reads)
        self.kinds = sorted(set(input_kinds) - {"words", "aspects"}) if self.cell.data.images else []
        self.captioners = {  # for the imported texts that can also be written from an image
            feature.reads[0]: make_feature("captioner", ("image",), weights=feature.settings["captioner"])
            for feature in self.features.values()
            if feature.settings.get("captioner")
        }

    def _reject_bundled_networks(self) -> None:
        """Refuse a feature network inside the export. `export` writes none, and a detector's checkpoint is a pickle."""
        features = (link for feature in self.cell.features.values() for link in feature.list_chain())
        for path in (Path(value) for feature in features for value in feature.settings.values() if type(value) is str):
            if path.is_file() and path.resolve().is_relative_to(self.directory.resolve()):
                raise InputError(f"{self.directory} loads {path}, which may hold code. Pass --trust-code to allow it.")

    def _select_registry(self, registry: Registry, exported_plugin: str | None, trust_code: bool) -> Registry:
        """Return the user's `registry` if it has the model, or else that of the export's own plug-in."""
        if exported_plugin is None or registry.find("model", self.cell.architecture):
            return registry
        name = str(self.directory / exported_plugin) if exported_plugin.endswith(".py") else exported_plugin
        if not trust_code:
            raise InputError(
                f"the model {self.cell.architecture!r} comes from a plug-in. Name its file with --plugin, or pass "
                f"--trust-code to run {name}."
            )
        return Registry.from_names([name])

    def _load_model(self, setup: Setup) -> Model:
        model_class = self.registry.load_model_class(self.cell.architecture)
        registration = self.registry.find("model", self.cell.architecture)
        if registration and registration.plugin and registration.revision != self.cell.content.code.model_plugin:
            logger.warning(f"Note: {registration.plugin.name} has changed since this model was trained")
        model = model_class(setup, **self.cell.options)
        try:
            model.load_state_dict(load_weights(self.directory / WEIGHTS_FILE), assign=True)
        except RuntimeError as error:
            raise InputError(f"the weights in {self.directory} do not fit the model's code. {error}") from None
        return model

    def _adapt_to_task(self, model: Model, task: Task | None) -> Model:
        if task in (None, self.cell.task):
            return model
        classifier = model.convert_to_classifier() if (self.cell.task, task) == ("jmasa", "masc") else None
        if classifier is None:
            raise InputError(f"{self.directory} was trained on {self.cell.task}, and cannot do {task}")
        return classifier

    def look_up(self, post: Post, sources: Sources) -> PostValues:
        """Find the files and texts that the model reads for a post. A post without an image needs none."""
        kinds = (
            "image" if kind in self.captioners and not sources.has_value(post, kind) else kind
            for kind in self.kinds
            if post.image or kind == "image" or sources.has_value(post, kind)
        )
        return {kind: sources.get_value(post, kind) for kind in kinds}

    def predict_posts(
        self, posts: list[Post], values: list[PostValues], cache: FeatureCache, with_tags: bool
    ) -> list[Prediction]:
        """Extract the features of `posts` into `cache`, and run the model.

        A post whose `values` are empty is read as if it had no image.
        """
        # A post's index replaces its image's name, since two posts may have different captions for one image.
        split_posts = (post.split_at_aspects() if self.model.task == "masc" else post for post in posts)
        indexed_posts = [replace(post, image=str(index)) for index, post in enumerate(split_posts)]
        corpus = Corpus({})
        for kind in {"image", *self.kinds}:
            values_by_image = {
                str(index): post_values[kind] for index, post_values in enumerate(values) if kind in post_values
            }
            if kind in TEXT_SOURCES:
                corpus.sources[kind] = values_by_image
            else:
                corpus.add_files(kind, values_by_image)
        pending = Pending(cache)
        for feature in self.features.values():
            pending.add_missing(feature, indexed_posts, corpus)
        posts_to_caption = [post for post in indexed_posts if post.image in corpus.sources["image"]]
        for captioner in self.captioners.values():
            pending.add_missing(captioner, posts_to_caption, corpus)
        extract_in_process(pending, self.device, self.registry)
        for (kind, captioner), post in product(self.captioners.items(), posts_to_caption):
            corpus.sources[kind][post.image] = cache.get_entry(captioner, post, corpus).read_text("text")
        return Evaluator(self.model, Posts(indexed_posts, self.features, corpus, cache)).predict(with_tags=with_tags)
