"""A noise metric: the less contrast an image has, the noisier its post."""

from PIL import ImageStat

import mabsa


@mabsa.metric("flatness")
def flatness(text, image):
    return 1 - ImageStat.Stat(image.convert("L")).stddev[0] / 128
