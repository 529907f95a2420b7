//! The HSA library, through programs that `aqueduct exec` runs on it.

mod clients;
mod exec;
mod interface;
mod scenarios;
