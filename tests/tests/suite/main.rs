//! The integration tests, in one binary, since each links wasmtime.

mod batch;
mod cases;
mod cli;
mod connections;
mod explain;
mod failover;
mod fleet;
mod flow;
mod guests;
mod guide;
mod holds;
mod host;
mod interfaces;
mod keys;
mod manual;
mod many;
mod middleware;
mod proxy;
mod scenarios;
mod serve;
mod shortage;
mod simulation;
mod streams;
mod support;
mod transport;
mod traps;
