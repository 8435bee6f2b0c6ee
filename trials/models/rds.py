"""RDS (Xu et al., 2022): a router, trained by reinforcement, sends each post to UMT or to BERT-CRF.

M2DF does not say what is left without the router. This keeps both taggers and uses the more confident one.
"""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from trials.blocks.tagger import BertCrf, Tagger, WordTags
from trials.cells.scoring import compute_precision_recall_f1, count_matches
from trials.modeling.examples import Example, Posts
from trials.modeling.model import Batch, ModelInput, Stage
from trials.modeling.setup import Setup
from trials.models.umt import Umt
from trials.plugins.registry import model

HELD_OUT_FRACTION = 0.2  # of the training posts; the router trains on these, and its taggers on the others
ROUTER_BATCH_SIZE = 256
MULTIMODAL_FRACTION = 0.7  # of each router batch, routed to the multimodal tagger
ROUTER_STEPS = 600
ROUTER_LEARNING_RATE = 5e-5


@model("rds")
class Rds(Tagger):
    """A multimodal tagger, a text-only tagger and, if `relation` is set, a router between them."""

    def __init__(self, setup: Setup, encoder: str, max_pieces: int, relation: bool) -> None:
        super().__init__(setup)
        self.multimodal = Umt(setup, encoder, max_pieces)
        self.unimodal = BertCrf(setup, encoder, max_pieces)
        self.tags = self.unimodal.tags
        self.router = nn.Linear(setup.width("clip_text"), 1).requires_grad_(False) if relation else None

    def prepare(self, example: Example) -> ModelInput:
        return self.multimodal.prepare(example) | ({"agreement": _compute_agreement(example)} if self.router else {})

    def loss(self, batch: Batch) -> Tensor:
        return self.multimodal.loss(batch) + self.unimodal.loss(batch)

    def tag_words(self, batch: Batch) -> WordTags:
        multimodal = self.multimodal.tag_words(batch)
        unimodal = self.unimodal.tag_words(batch)
        if self.router:
            is_multimodal = self.router(batch["agreement"])[:, 0] > 0
        else:
            is_multimodal = multimodal.get_path_probabilities().amin(1) >= unimodal.get_path_probabilities().amin(1)
        return WordTags(
            torch.where(is_multimodal[:, None], multimodal.path, unimodal.path),
            torch.where(is_multimodal[:, None, None], multimodal.marginals, unimodal.marginals),
            multimodal.mask,
        )

    def before_training(self, stage: Stage) -> None:
        router = self.router
        if router:
            stage.cached(router, lambda: self._fit_router(stage, router))

    def _fit_router(self, stage: Stage, router: nn.Linear) -> None:
        train = stage.posts["train"]
        dev = stage.posts["dev"]
        order = torch.randperm(len(train.posts)).tolist()
        held_out_count = max(1, round(HELD_OUT_FRACTION * len(order)))
        taggers = [deepcopy(self.multimodal), deepcopy(self.unimodal)]
        for tagger in taggers:
            stage.fit(tagger, train.select_posts(order[held_out_count:] or order))

        def evaluate_taggers(posts: Posts) -> tuple[Tensor, Tensor]:
            """Return the router's inputs, and the tagger×post×3 counts of correct, predicted and gold aspects."""
            agreement = np.stack([_compute_agreement(example) for example in posts.list_examples(per_aspect=False)])
            counts = [[count_matches(post) for post in stage.predictions(tagger, posts)] for tagger in taggers]
            return torch.from_numpy(agreement), torch.tensor(counts)

        cpu_router = deepcopy(router).cpu()
        train_inputs, train_counts = evaluate_taggers(train.select_posts(order[:held_out_count]))
        dev_inputs, dev_counts = evaluate_taggers(dev)
        router.load_state_dict(train_router(cpu_router, train_inputs, train_counts, dev_inputs, dev_counts))


def train_router(router: nn.Linear, inputs: Tensor, counts: Tensor, dev_inputs: Tensor, dev_counts: Tensor) -> dict:
    """Train `router` by REINFORCE.

    Return the weights, over all steps, under which routing half of dev to each tagger scores best.
    """
    optimizer = torch.optim.Adam(router.requires_grad_().parameters(), ROUTER_LEARNING_RATE)
    best_score = -1.0
    best_weights = {}
    for _ in range(ROUTER_STEPS):
        indices = torch.randperm(len(inputs))[:ROUTER_BATCH_SIZE]
        logits, order = router(inputs[indices])[:, 0].sort(descending=True)
        multimodal_count = round(MULTIMODAL_FRACTION * len(indices))
        top_counts = counts[:, indices[order[:multimodal_count]]].sum(1)
        bottom_counts = counts[:, indices[order[multimodal_count:]]].sum(1)
        reward = (
            _compute_f1(top_counts[0])
            - _compute_f1(top_counts[1])
            + _compute_f1(bottom_counts[1])
            - _compute_f1(bottom_counts[0])
        ) / 2
        optimizer.zero_grad()
        log_probability = logsigmoid(logits[:multimodal_count]).sum() + logsigmoid(-logits[multimodal_count:]).sum()
        (-reward * log_probability).backward()
        optimizer.step()
        multimodal, unimodal = router(dev_inputs)[:, 0].argsort(descending=True).tensor_split(2)
        score = _compute_f1(dev_counts[0, multimodal].sum(0) + dev_counts[1, unimodal].sum(0))
        if score > best_score:
            best_score = score
            best_weights = deepcopy(router.state_dict())
    return best_weights


def _compute_agreement(example: Example) -> np.ndarray:
    return example.array("clip_text", "embedding") * example.array("clip_image", "embedding")


def _compute_f1(counts: Tensor) -> float:
    return compute_precision_recall_f1(*counts.tolist())[2]
