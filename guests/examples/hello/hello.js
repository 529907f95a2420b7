// Computes y = 2 * x + y on the GPU, and prints it.

import { open } from "aqueduct:gpu/gpu@0.1.0";

/** @returns {void} */
export function run() {
  const gpu = open(0), saxpy = gpu.load("saxpy").kernel("saxpy");
  const x = gpu.upload(new Uint8Array(Float32Array.of(1, 2, 3).buffer)), y = gpu.zeros(12n);
  gpu.createQueue().launch(saxpy, { size: [3, 1, 1], workgroup: [64, 1, 1], ldsBytes: 0 },
    [{ tag: "f32", val: 2 }, { tag: "buffer", val: x }, { tag: "buffer", val: y }, { tag: "u32", val: 3 }]);
  console.log(new Float32Array(y.read(0n, 12n).buffer).join(" ")); // 2 4 6
}
