//! A WebAssembly sandbox whose guests drive AMD GPUs, and the aqueduct command.
