//! Queues, signals, memory, code loading and clocks for AMD GPUs, without an OS.
