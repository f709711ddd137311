"""Random numbers inside compiled loops, which cannot call NumPy: the stream of ``RandomState(seed).random``.

The Mersenne Twister of Matsumoto and Nishimura (1998). Its state is `WORDS` words, and then a position.
"""

from __future__ import annotations

import numpy as np

from seatrial.runtime.jit import kernel

WORDS = 624
_OFFSET = 397


@kernel
def start_stream(state: np.ndarray, seed: int) -> None:
    for at in range(WORDS):
        state[at] = seed
        seed = (1812433253 * (seed ^ (seed >> 30)) + at + 1) & 0xFFFFFFFF
    state[WORDS] = 0


@kernel
def _next_word(state: np.ndarray) -> int:
    at = state[WORDS]
    following = (at + 1) % WORDS
    joined = (state[at] & 0x80000000) | (state[following] & 0x7FFFFFFF)
    word: int = state[(at + _OFFSET) % WORDS] ^ (joined >> 1) ^ (joined & 1) * 0x9908B0DF
    state[at], state[WORDS] = word, following
    word ^= word >> 11
    word ^= (word << 7) & 0x9D2C5680
    word ^= (word << 15) & 0xEFC60000
    return word ^ (word >> 18)


@kernel
def uniform(state: np.ndarray) -> float:
    high = _next_word(state) >> 5
    return ((high << 26) + (_next_word(state) >> 6)) / (1 << 53)
