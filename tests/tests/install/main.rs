//! Each way to install Aqueduct, as `docs/install.md` gives it, from a folder outside the checkout.

mod cargo;
mod command;
mod release;
mod support;
mod tools;
