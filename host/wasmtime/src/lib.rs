//! Retries for calls to Telegram, Discord, model providers and any HTTP API, which
//! never post twice, never come back early, and keep messages in order.
//!
//! The decisions are made by a WebAssembly component that this crate embeds. A
//! [`Policy`] is a handle to it, and goes under a client in one of three ways:
//!
//! - as a tower [`Layer`](tower::Layer), around the pooled [`Client`] or any other service;
//! - as a reqwest middleware, through [`Policy::reqwest`];
//! - under a guest's outbound `wasi:http` calls, through [`Policy::wasi_hooks`].
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use reprise_host::{Body, Policy};
//! use tower::ServiceExt;
//!
//! let service = Policy::new()?.service();
//! let request = http::Request::get("https://example.com/").body(Body::default())?;
//! let response = service.oneshot(request).await?;
//! println!("{:?}", response.headers().get("reprise-outcome"));
//! # Ok(()) }
//! ```
//!
//! A call takes its place in line when it is made, and dropping its future cancels it.
//! Every decision goes to `tracing`, under the target `reprise`.

mod builder;
mod call;
mod client;
mod component;
mod connect;
mod engine;
mod error;
mod failure;
mod layer;
mod policy;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "reqwest")]
mod reqwest;
mod settings;
#[cfg(feature = "wasi")]
mod wasi;

pub use builder::Builder;
pub use call::{Journal, Resume, Timeouts};
pub use client::Client;
pub use component::{Instance, wasmtime_config, wit};
pub use error::{Error, SetupError};
pub use failure::TransportError;
pub use layer::Retry;
pub use policy::Policy;
pub use reprise_bodies::{Body, BoxError};
#[cfg(feature = "reqwest")]
pub use reqwest::ReqwestMiddleware;
#[cfg(feature = "wasi")]
pub use wasi::WasiHooks;
pub use wit::{
    Conclusion, Event, EventKind, Failure, Lesson, Outcome, Population, Provider, Reason, Setting,
    Value,
};
