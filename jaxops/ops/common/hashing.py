"""Scrambling positions, for bits that look random at the cost of a few products."""

import numpy as np
from jax import Array


def mixed(word: Array) -> Array:
    """A bijection in which each bit flips each other half the time (Wellons' hash prospector)."""
    word = (word ^ word >> 16) * np.uint32(0x21F0AAAD)
    word = (word ^ word >> 15) * np.uint32(0x735A2D97)
    return word ^ word >> 15
