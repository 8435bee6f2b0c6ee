"""A strategy: the noisiest posts first, as a check on the direction of M2DF's curriculum."""

import mabsa


@mabsa.strategy("reversed")
class Reversed(mabsa.Strategy):
    metrics = ("coarse",)

    def curricula(self, noise, rng):
        highest = max(noise["coarse"])
        return {"reversed": [highest - score for score in noise["coarse"]]}
