//! The broker, tested from outside: in virtual time, over sockets, and beside real Redis.

#[path = "../support/mod.rs"]
mod support;

mod generator;
mod mask;
mod simulation;

mod blocking;
mod cases;
mod client_limits;
mod configuration;
mod differential;
mod introspection;
mod journal;
mod keys;
mod program;
mod robustness;
mod sockets;
mod upkeep;
