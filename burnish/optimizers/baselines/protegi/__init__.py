"""ProTeGi: textual gradients, beam search and bandit selection (Pryzant et al., 2023)."""

from burnish.optimizers.baselines.protegi.beam import Protegi

__all__ = ["Protegi"]
