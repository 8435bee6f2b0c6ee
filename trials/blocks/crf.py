"""A linear-chain conditional random field, without a loop over positions in training.

pytorch-crf was last released in 2019, gives no marginals for confidences, and synchronises with the GPU in each step.
"""

import torch
from torch import Tensor, nn

from trials.networks.hardware import use_float32


class Crf(nn.Module):
    """A linear-chain CRF. Emissions are B×L×tags, and each row of a mask is true and then false."""

    def __init__(self, tag_count: int) -> None:
        super().__init__()
        self.start, self.end = (nn.Parameter(torch.empty(tag_count).uniform_(-0.1, 0.1)) for _ in range(2))
        self.transitions = nn.Parameter(torch.empty(tag_count, tag_count).uniform_(-0.1, 0.1))

    def compute_nll(self, emissions: Tensor, tags: Tensor, mask: Tensor) -> Tensor:
        """Compute each sentence's negative log-likelihood."""
        emissions = emissions.float()
        last_tags = tags.gather(1, mask.sum(1, keepdim=True) - 1)[:, 0]
        emission_scores = (emissions.gather(2, tags[..., None])[..., 0] * mask).sum(1)
        transition_scores = (self.transitions[tags[:, :-1], tags[:, 1:]] * mask[:, 1:]).sum(1)
        log_partition = self.compute_log_partition(emissions, mask)
        return log_partition - (self.start[tags[:, 0]] + emission_scores + transition_scores + self.end[last_tags])

    def compute_log_partition(self, emissions: Tensor, mask: Tensor) -> Tensor:
        """Compute each sentence's log partition function.

        Each position is a matrix of weights from one tag to the next. Their product is taken pairwise, in log2(L)
        rounds, and each partial product is rescaled to a maximum of 1.
        """
        tag_count = len(self.start)
        identity = torch.eye(tag_count, device=mask.device)
        first_scores = (self.start + emissions[:, :1, None]).expand(-1, -1, tag_count, -1)
        scores = torch.cat([first_scores, self.transitions + emissions[:, 1:, None]], 1)
        shifts = scores.detach().amax((2, 3), keepdim=True)
        matrices = torch.where(mask[..., None, None], (scores - shifts).exp(), identity)
        log_scale = (shifts[..., 0, 0] * mask).sum(1)
        padding = 2 ** (mask.shape[1] - 1).bit_length() - mask.shape[1]
        matrices = torch.cat([matrices, identity.expand(len(mask), padding, -1, -1)], 1)
        with use_float32(matrices):
            while matrices.shape[1] > 1:
                products = torch.matmul(*matrices.unflatten(1, (-1, 2)).unbind(2))
                scales = products.detach().amax((2, 3), keepdim=True)
                matrices = products / scales
                log_scale = log_scale + scales.log().sum((1, 2, 3))
        return log_scale + (matrices[:, 0, 0] * self.end.exp()).sum(1).log()

    def find_best_path(self, emissions: Tensor, mask: Tensor) -> Tensor:
        """Return the B×L tags of the Viterbi path."""
        emissions = emissions.detach().float()
        best_scores = self.start + emissions[:, 0]
        identity = torch.arange(len(self.start), device=mask.device)
        backpointers = []
        for step in range(1, mask.shape[1]):
            scores, previous_tags = (best_scores[..., None] + self.transitions).max(1)
            best_scores = torch.where(mask[:, step, None], scores + emissions[:, step], best_scores)
            backpointers.append(torch.where(mask[:, step, None], previous_tags, identity))
        path = [(best_scores + self.end).argmax(1, keepdim=True)]
        for previous_tags in reversed(backpointers):
            path.append(previous_tags.gather(1, path[-1]))
        return torch.cat(path[::-1], 1)

    def compute_marginals(self, emissions: Tensor, mask: Tensor) -> Tensor:
        """Compute the B×L×tags marginal probabilities, which are the gradient of the log partition function."""
        emissions = emissions.detach().float().requires_grad_()
        with torch.enable_grad():
            return torch.autograd.grad(self.compute_log_partition(emissions, mask).sum(), emissions)[0]
