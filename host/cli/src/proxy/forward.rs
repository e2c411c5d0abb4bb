//! Passing one request to its upstream, and its response back.

use std::sync::Arc;

use http::header::{self, CONNECTION, LOCATION, TE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, Version};
use http_body::Body as _;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use reprise_host::{Body, Client, Error, Outcome, Retry, header_map};
use tower::Service;

use super::guard::{Guarded, Refusal};
use super::room::Room;
use super::upstream::Upstream;
use crate::server::{lists, own_error, tokens};

/// Headers that are about one connection, and not about the message.
static HOP_BY_HOP: [HeaderName; 8] = [
    CONNECTION,
    HeaderName::from_static("keep-alive"),
    HeaderName::from_static("proxy-connection"),
    header::PROXY_AUTHENTICATE,
    header::PROXY_AUTHORIZATION,
    TE,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
];

/// How a request that found no room is answered: like any other that is deferred unsent.
const NO_ROOM: [(&str, &str); 6] = [
    ("reprise-outcome", "deferred"),
    ("reprise-reason", "queue-full"),
    ("reprise-attempts", "0"),
    ("reprise-wait-ms", "1000"),
    ("retry-after", "1"),
    ("connection", "close"),
];

/// An upstream, and what its calls go through.
pub struct Route {
    pub upstream: Upstream,
    pub service: Retry<Client>,
    pub room: Room,
}

pub struct Forwarder {
    routes: Vec<Arc<Route>>,
    max_body: u64,
}

impl Forwarder {
    pub fn new(routes: Vec<Route>, max_body: u64) -> Self {
        Self { routes: routes.into_iter().map(Arc::new).collect(), max_body }
    }

    /// hyper drops the future if the client goes. It polls it at once, having read what has come of
    /// the body, so a call that starts then mostly has all of it and takes the policy's shortcut.
    pub fn forward(
        &self,
        request: Request<Incoming>,
    ) -> impl Future<Output = Response<Body>> + use<> {
        let prepared = self.prepare(request);
        async move {
            match prepared {
                Ok((route, request)) => route.call(request).await.unwrap_or_else(refuse),
                Err(refusal) => refuse(refusal),
            }
        }
    }

    fn prepare(
        &self,
        mut request: Request<Incoming>,
    ) -> Result<(Arc<Route>, Request<Guarded>), Refusal> {
        if request.body().size_hint().lower() > self.max_body {
            return Err(Refusal::TooLarge(self.max_body));
        }
        let asked = request.uri().path_and_query().filter(|_| request.method() != Method::CONNECT);
        let asked = asked.filter(|asked| asked.path().starts_with('/')).ok_or(Refusal::NoPath)?;
        let found = self.routes.iter().find_map(|it| Some((it, it.upstream.locate(asked)?)));
        let (route, uri) = found.ok_or(Refusal::NoUpstream)?;
        (*request.uri_mut(), *request.version_mut()) = (uri, Version::HTTP_11);

        let headers = request.headers_mut();
        let takes_trailers = lists(headers, &TE, "trailers");
        remove_hop_by_hop(headers);
        headers.remove(header::HOST);
        headers.remove(header::EXPECT);
        if takes_trailers {
            headers.insert(TE, HeaderValue::from_static("trailers"));
        }
        Ok((route.clone(), request.map(|body| Guarded::new(body, self.max_body))))
    }
}

impl Route {
    async fn call(&self, request: Request<Guarded>) -> Result<Response<Body>, Refusal> {
        let permit = self.room.take()?;
        let mut response = self.service.clone().call(request).await.unwrap_or_else(no_response);
        *response.version_mut() = Version::HTTP_11;
        let headers = response.headers_mut();
        remove_hop_by_hop(headers);
        if let Some(location) = headers.get(LOCATION).and_then(|it| self.upstream.relocate(it)) {
            headers.insert(LOCATION, location);
        }
        let Some(permit) = permit else { return Ok(response) };
        // The connection is in use until the body ends, so the body keeps the permit.
        let keep_permit = move |error| {
            let _kept = &permit;
            error
        };
        Ok(response.map(|body| Body::new(body.map_err(keep_permit))))
    }
}

fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let listed = tokens(headers, &CONNECTION).filter(|name| headers.contains_key(*name));
    let listed = listed.filter_map(|name| name.parse().ok());
    let standard = headers.keys().filter(|name| HOP_BY_HOP.contains(name)).cloned();
    let doomed: Vec<HeaderName> = listed.chain(standard).collect();
    doomed.iter().for_each(|name| _ = headers.remove(name));
}

fn no_response(error: Error) -> Response<Body> {
    let mut causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let refusal = causes
        .find_map(|cause| cause.downcast_ref::<Refusal>())
        .filter(|_| error.outcome() != Outcome::Unknown);
    let mut response = match refusal {
        Some(refusal) => refuse(*refusal),
        None => own_error(StatusCode::BAD_GATEWAY, &error),
    };
    response.headers_mut().extend(header_map(&error.conclusion().headers));
    response
}

fn refuse(refusal: Refusal) -> Response<Body> {
    let (status, headers) = match refusal {
        Refusal::NoPath => (StatusCode::BAD_REQUEST, &[][..]),
        Refusal::NoUpstream => (StatusCode::NOT_FOUND, &[][..]),
        Refusal::NoRoom => (StatusCode::TOO_MANY_REQUESTS, &NO_ROOM[..]),
        Refusal::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, &[][..]),
        Refusal::TooSlow => (StatusCode::REQUEST_TIMEOUT, &[][..]),
    };
    let mut response = own_error(status, refusal);
    for &(name, value) in headers {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
