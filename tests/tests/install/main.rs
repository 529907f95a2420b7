//! Each way to install Aqueduct, as `docs/install.md` gives it, from a folder outside the checkout.

mod command;
