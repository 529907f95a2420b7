"""Makes inputs for network.py (`make`), or checks its output against NumPy (`check`)."""

import sys
from itertools import pairwise

import numpy as np

ROWS = 500
WIDTHS = (784, 128, 64, 10)


def make() -> None:
    random = np.random.default_rng(0)
    np.save("x.npy", random.random((ROWS, WIDTHS[0]), dtype=np.float32))
    for layer, (inputs, outputs) in enumerate(pairwise(WIDTHS)):
        weights = random.normal(0, np.sqrt(2 / inputs), (inputs, outputs))
        np.save(f"w{layer}.npy", weights.astype(np.float32))
        np.save(f"b{layer}.npy", random.normal(0, 0.1, outputs).astype(np.float32))


def check() -> None:
    x = np.load("x.npy").astype(np.float64)
    for layer in range(len(WIDTHS) - 1):
        x = np.maximum(x, 0) if layer else x
        x = x @ np.load(f"w{layer}.npy") + np.load(f"b{layer}.npy")
    want = np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(np.load("y.npy"), want, rtol=1e-4)
    print(f"network: all {want.size} probabilities agree with NumPy")


if __name__ == "__main__":
    {"make": make, "check": check}[sys.argv[1]]()
