"""The forward pass of a classifier: dense layers with ReLU between them, then softmax.

Its inputs are float32 arrays: the rows `x`, and for each layer the weights `w0`, `w1`... (inputs by
outputs) and the biases `b0`, `b1`... It hands back `y`, each row's probability for each class.
No data passes through the script's own memory.
"""

import wit_world
from componentize_py_types import Err
from wit_world.imports import gpu

FLOAT_BYTES = 4


def invalid(message: str) -> Err[gpu.Error]:
    return Err(gpu.Error(gpu.ErrorKind.INVALID, message))


def floats(buffer: gpu.Buffer) -> int:
    return buffer.size() // FLOAT_BYTES


def granted_layers() -> list[tuple[gpu.Buffer, gpu.Buffer]]:
    layers = [(gpu.input("w0"), gpu.input("b0"))]
    while True:
        try:
            weights = gpu.input(f"w{len(layers)}")
        except Err as failure:
            if failure.value.kind != gpu.ErrorKind.DENIED:
                raise
            return layers
        layers.append((weights, gpu.input(f"b{len(layers)}")))


def launch(kernel: gpu.Kernel, items: int, *args: gpu.Buffer | int) -> gpu.Launch:
    return gpu.Launch(
        kernel,
        gpu.Grid(size=(items, 1, 1), workgroup=(256, 1, 1), lds_bytes=0),
        [gpu.Argument_U32(a) if isinstance(a, int) else gpu.Argument_Buffer(a) for a in args],
    )


class WitWorld(wit_world.WitWorld):
    def run(self) -> None:
        device = gpu.open(0)
        program = device.load("network")
        dense, softmax = program.kernel("dense"), program.kernel("softmax")

        layers = granted_layers()
        x = gpu.input("x")
        width = floats(layers[0][0]) // max(floats(layers[0][1]), 1)
        if width == 0 or floats(x) % width:
            raise invalid(f"x does not hold rows of {width} numbers, as w0 and b0 expect")
        rows = floats(x) // width

        launches = []
        for index, (weights, biases) in enumerate(layers):
            outputs = floats(biases)
            if floats(weights) != width * outputs:
                raise invalid(f"w{index} does not hold {width} by {outputs} numbers")
            y = device.zeros(rows * outputs * FLOAT_BYTES)
            relu = int(index + 1 < len(layers))
            launches.append(
                launch(dense, rows * outputs, x, weights, biases, y, rows, width, outputs, relu)
            )
            x, width = y, outputs
        launches.append(launch(softmax, rows, x, rows, width))

        queue = device.create_queue()
        queue.launch_batch(launches)
        gpu.output("y", x)
