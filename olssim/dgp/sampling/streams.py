"""Random streams. Replications come in blocks, and each draw has its own stream in each block."""

import threading
from hashlib import blake2b

import numpy as np
from numpy.random import SFC64, Generator

from olssim.dgp.language.graph import Stream

# A block's columns fit the processor's cache. Changing this changes every simulated number.
BLOCK_CELLS = 65_536

generators = threading.local()


def block_size(n: int) -> int:
    return max(1, BLOCK_CELLS // n)


def generator(seed: int, stream: Stream, block: int) -> Generator:
    """This thread's generator, set to the stream's start. Making a new one would cost as much as using it."""
    if not hasattr(generators, "rng"):
        generators.rng = Generator(SFC64())
    key = (seed, stream.salt, stream.variable, stream.place, stream.column, -1 if stream.fixed else block)
    return started(generators.rng, key)


def started(rng: Generator, key: object) -> Generator:
    state = np.frombuffer(blake2b(repr(key).encode(), digest_size=32).digest(), "<u8")
    rng.bit_generator.state = {
        "bit_generator": "SFC64",
        "state": {"state": state},
        "has_uint32": 0,
        "uinteger": 0,
    }
    return rng
