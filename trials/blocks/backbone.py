"""An image backbone that is tuned with its model."""

import math

from torch import Tensor, nn

from trials.modeling.setup import Setup
from trials.networks.pretrained import IMAGENET, get_image_format, normalise

STRIDE = 32


class Backbone(nn.Module):
    """A timm network that maps pixels to a grid of feature vectors."""

    def __init__(self, setup: Setup, name: str) -> None:
        super().__init__()
        self.network = setup.load_backbone(name)
        self.format = get_image_format(self.network) if setup.own_image_format else IMAGENET
        self.width: int = self.network.num_features
        self.cells = math.ceil(setup.width("pixels") / STRIDE) ** 2

    def forward(self, pixels: Tensor) -> Tensor:
        """Return the last feature map as B×cells×width."""
        return self.network.forward_features(normalise(pixels, self.format)).flatten(2).transpose(1, 2)
