"""The base class of the models that classify one given aspect per example."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from trials.modeling.examples import Example
from trials.modeling.model import Batch, Guess, Model, ModelInput


class Classifier(Model):
    """The base class of `masc` models, which classify the polarity of one given aspect per example.

    A subclass implements `inputs` and `forward`. `forward(batch)` takes the results of `prepare`, stacked into tensors,
    and returns B×C logits for `classes`, which by default are negative, neutral and positive. Without it, `loss` and
    `predict` raise `NotImplementedError`.

    Args:
        setup: The cell's task, its feature shapes and the loaders of pretrained networks.
    """

    per_aspect = True

    def inputs(self, example: Example) -> ModelInput:
        """Convert one aspect of a post to the inputs of `forward`.

        Args:
            example: A post with a single aspect, which `example.aspect`, `.term` and `.marked` describe.

        Returns:
            A dictionary as for `Model.prepare`. The keys `span` and `label` are reserved: `prepare` overwrites them.

        Raises:
            NotImplementedError: If the subclass does not override this method.
        """
        raise NotImplementedError

    def prepare(self, example: Example) -> ModelInput:
        """Add the aspect's span and label to the result of `inputs`.

        Args:
            example: A post with a single aspect.

        Returns:
            The result of `inputs`, with `span` as `(start, end)` and `label` as an index in `classes`: by default 0 for
            negative, 1 for neutral or 2 for positive. Outside training, `label` is always that of the middle class.
        """
        return self.inputs(example) | {"span": example.aspect[:2], "label": self.classes.index(example.aspect.polarity)}

    def loss(self, batch: Batch) -> Tensor:
        """Compute the cross-entropy between the logits of `forward` and the labels.

        Args:
            batch: The results of `prepare`, stacked into tensors on the model's device.

        Returns:
            The mean over the batch, after any class weights, as a scalar tensor.
        """
        losses = cross_entropy(self(batch).float(), batch["label"], reduction="none")
        return self.apply_class_weights(losses, batch["label"]).mean()

    def predict(self, batch: Batch) -> list[list[Guess]]:
        """Predict the most probable polarity of each aspect from the logits of `forward`.

        Args:
            batch: The results of `prepare`, stacked into tensors on the model's device.

        Returns:
            For each example in batch order, a list of one guess.
        """
        return self.build_guesses(batch, self(batch))

    def build_guesses(self, batch: Batch, logits: Tensor) -> list[list[Guess]]:
        """Convert logits to guesses, for a subclass that overrides `predict`.

        Args:
            batch: The batch, of which only `span` is read.
            logits: The B×C logits for `classes`.

        Returns:
            For each example, a list of one guess, which `Guess.from_probabilities` makes from the logits' softmax.
        """
        rows = zip(batch["span"].tolist(), logits.float().softmax(-1).tolist())
        return [[Guess.from_probabilities(start, end, values, self.classes)] for (start, end), values in rows]
