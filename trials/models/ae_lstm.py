"""AE-LSTM with attention (Wang et al., 2016): the aspect's vector joins every input and every attention score."""

from torch import Tensor, nn

from trials.blocks.fusion import gather_positions
from trials.blocks.recurrent import WordVectors, append_vector, init_xavier, pool_by_attention
from trials.modeling.classifier import Classifier
from trials.modeling.examples import Example
from trials.modeling.model import Batch, ModelInput
from trials.modeling.setup import Setup
from trials.plugins.registry import model


@model("ae_lstm")
class AeLstm(Classifier):
    """An LSTM with aspect-conditioned attention over its states."""

    def __init__(self, setup: Setup, states: int) -> None:
        super().__init__(setup)
        self.vectors = WordVectors(setup)
        width = self.vectors.width
        self.lstm = nn.LSTM(2 * width, states, batch_first=True)
        self.of_state = nn.Linear(states, states)
        self.of_aspect = nn.Linear(width, width)
        self.score = nn.Linear(states + width, 1, bias=False)
        self.of_summary = nn.Linear(states, states)
        self.of_last = nn.Linear(states, states)
        self.head = nn.Linear(states, len(self.classes))
        init_xavier(self)

    def inputs(self, example: Example) -> ModelInput:
        return {"words": self.vectors.encode_words(example), "aspect": self.vectors.encode_aspect(example)}

    def forward(self, batch: Batch) -> Tensor:
        aspect = self.vectors.compute_mean(batch["aspect"])
        mask = batch["words"]["mask"]
        states, _ = self.lstm(append_vector(self.vectors(batch["words"]), aspect))
        scores = self.score(append_vector(self.of_state(states), self.of_aspect(aspect)).tanh())
        summary = pool_by_attention(scores, states, mask)
        last_state = gather_positions(states, mask.sum(1, keepdim=True) - 1)[:, 0]
        return self.head((self.of_summary(summary) + self.of_last(last_state)).tanh())
