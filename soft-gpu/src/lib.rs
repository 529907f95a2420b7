//! An AMD GPU in software.
