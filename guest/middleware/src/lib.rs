//! The policy wrapped around `wasi:http` 0.3: it exports `client`, and imports it.
//!
//! It is a driver like any host, and decides nothing. `docs/middleware.md` shows how to compose it.

mod failure;
mod host;
mod log;
mod settings;
mod transport;

use reprise_driver::{Body, Call};
use wasip3::http::types::{ErrorCode, Request, Response};
use wasip3::http_compat::http_from_wasi_request;

use self::host::CallHost;
use self::transport::Imported;

#[allow(missing_docs)]
mod bindings {
    wit_bindgen::generate!({
        path: [env!("WASI_WIT")],
        inline: "package reprise:middleware; world middleware { export wasi:http/client@0.3.2; }",
        world: "reprise:middleware/middleware",
        with: {
            "wasi:http/types@0.3.2": wasip3::http::types,
            "wasi:clocks/types@0.3.2": wasip3::clocks::types,
        },
    });
}

struct Middleware;
bindings::export!(Middleware with_types_in bindings);

impl bindings::exports::wasi::http::client::Guest for Middleware {
    async fn send(request: Request) -> Result<Response, ErrorCode> {
        let request = http_from_wasi_request(request)?.map(Body::new);
        let result = match CallHost::new() {
            Some(host) => transport::answer(Call::open(host, request).run(Imported).await),
            None => Err(ErrorCode::ConfigurationError),
        };
        log::flush().await;
        result
    }
}
