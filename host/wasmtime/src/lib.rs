//! Retries for calls to Telegram, Discord, model providers and any HTTP API, which
//! never post twice, never come back early, and keep messages in order.
//!
//! The decisions are made by a WebAssembly component that this crate embeds or, without the
//! feature `component`, by the same code linked directly. A [`Policy`] is a handle to it, and
//! goes under a client in one of three ways:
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
#[cfg(feature = "component")]
mod component;
mod engine;
mod error;
mod failure;
mod keep_alive;
mod layer;
mod policy;
mod program;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "reqwest")]
mod reqwest;
mod settings;
mod store;
mod trace;
#[cfg(feature = "wasi")]
mod wasi;

/// For implementing [`Store`].
pub use async_trait::async_trait;
pub use builder::Builder;
pub use client::{Client, Timeouts};
#[cfg(feature = "component")]
pub use component::{Instance, wasmtime_config, wit};
pub use error::SetupError;
pub use layer::{AttemptTimeout, Retry};
pub use policy::Policy;
pub use reprise_driver::{Body, BoxError, Error, Resume, TransportError, header_map};
pub use reprise_policy::{
    Conclusion, DelaySource, Doubt, Entry, Event, EventKind, Failure, Ground, Outcome, Overview,
    Population, Reason, Setting, Swap, Value,
};
#[cfg(feature = "reqwest")]
pub use reqwest::ReqwestMiddleware;
pub use store::{CallStore, ListStore, Page, Store, open_store};
#[cfg(feature = "wasi")]
pub use wasi::WasiHooks;
