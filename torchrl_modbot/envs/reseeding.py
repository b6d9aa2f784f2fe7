"""A task's `torch.Generator`, made to depend on the time alone."""

import torch

_STEP, _RESET = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9  # large and odd, as in SplitMix64


class Reseeding:
    """Seeds a generator afresh for every step and reset.

    Tasks draw a row for the whole batch whenever any env resets. With one running stream, an
    extra reset of one env would shift every later draw of the others. Here it shifts none, and a
    snapshot of the stream is two integers.
    """

    def __init__(self, key: int, resets: int = 0) -> None:
        self.key = key % 2**63
        self.resets = resets  # since the last step

    def for_step(self, generator: torch.Generator) -> None:
        self.key, self.resets = (self.key + _STEP) % 2**63, 0
        self.for_reset(generator)

    def for_reset(self, generator: torch.Generator) -> None:
        generator.manual_seed((self.key + self.resets * _RESET) % 2**63)
        self.resets += 1
