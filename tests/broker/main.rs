//! The broker, tested from outside: in virtual time, over sockets, and beside real Redis.

#[path = "../support/mod.rs"]
mod support;

mod disk;
mod generator;
mod mask;
mod properties;
mod simulation;
mod templates;
mod workload;

mod access;
mod blocking;
mod cases;
mod channel_policy;
mod client_limits;
mod collections;
mod configuration;
mod damage;
mod differential;
mod disk_trouble;
mod embedded;
mod failover;
mod frameworks;
mod group_policy;
mod import;
mod introspection;
mod journal;
mod keys;
mod kill;
mod limits;
mod modes;
mod mutations;
mod notifications;
mod observing;
mod power_cuts;
mod program;
mod replication;
mod restart;
mod robustness;
mod schedule;
#[cfg(feature = "lua")]
mod scripts;
mod service;
mod snapshots;
mod soak;
mod sockets;
mod teaching;
#[cfg(feature = "tls")]
mod tls;
mod upkeep;
