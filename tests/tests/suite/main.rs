//! The integration tests, in one binary, since each links wasmtime.

mod batch;
mod cases;
mod cli;
mod explain;
mod fleet;
mod flow;
mod guests;
mod holds;
mod host;
mod keys;
mod manual;
mod many;
mod middleware;
mod proxy;
mod scenarios;
mod serve;
mod simulation;
mod support;
mod transport;
