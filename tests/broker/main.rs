//! The broker, tested from outside: in virtual time, over sockets, and beside real Redis.

#[path = "../support/mod.rs"]
mod support;

mod generator;
mod mask;
mod simulation;

mod cases;
mod differential;
