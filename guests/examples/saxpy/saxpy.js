// Computes y = a * x + y on the GPU, and checks it on the CPU.

import { open } from "aqueduct:gpu/gpu@0.1.0";

const N = 100_000;
const A = 2.5;

/** @returns {void} */
export function run() {
  const xs = Float32Array.from({ length: N }, (_, i) => i);
  const ys = Float32Array.from({ length: N }, (_, i) => i % 7);

  const gpu = open(0);
  const saxpy = gpu.load("saxpy").kernel("saxpy");
  const x = gpu.upload(new Uint8Array(xs.buffer));
  const y = gpu.upload(new Uint8Array(ys.buffer));
  const queue = gpu.createQueue();
  queue.launch(saxpy, { size: [N, 1, 1], workgroup: [256, 1, 1], ldsBytes: 0 }, [
    { tag: "f32", val: A },
    { tag: "buffer", val: x },
    { tag: "buffer", val: y },
    { tag: "u32", val: N },
  ]);

  const got = new Float32Array(y.read(0n, y.size()).buffer);
  const wrong = xs.findIndex((_, i) => got[i] !== A * xs[i] + ys[i]);
  if (wrong >= 0) throw { kind: "invalid", message: `element ${wrong} is wrong` };
  console.log(`saxpy: all ${N} results are right`);
}
