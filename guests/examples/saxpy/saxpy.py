"""Computes y = a * x + y on the GPU, and checks it on the CPU."""

from array import array

import wit_world
from componentize_py_types import Err
from wit_world.imports import gpu

N = 100_000
A = 2.5


class WitWorld(wit_world.WitWorld):
    def run(self) -> None:
        xs = array("f", range(N))
        ys = array("f", (i % 7 for i in range(N)))

        device = gpu.open(0)
        saxpy = device.load("saxpy").kernel("saxpy")
        x, y = device.upload(xs.tobytes()), device.upload(ys.tobytes())
        queue = device.create_queue()
        queue.launch(
            saxpy,
            gpu.Grid(size=(N, 1, 1), workgroup=(256, 1, 1), lds_bytes=0),
            [
                gpu.Argument_F32(A),
                gpu.Argument_Buffer(x),
                gpu.Argument_Buffer(y),
                gpu.Argument_U32(N),
            ],
        )

        for i, got in enumerate(array("f", y.read(0, y.size()))):
            if got != A * xs[i] + ys[i]:
                raise Err(gpu.Error(gpu.ErrorKind.INVALID, f"element {i} is wrong"))
        print(f"saxpy: all {N} results are right", flush=True)
