//! AMD GPU machine code on the CPU: decoder, disassembler and vectorised executor.
