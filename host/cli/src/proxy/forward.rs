//! Passing one request to the upstream, and its response back.

use anyhow::{Result, ensure};
use http::header::{self, CONNECTION, CONTENT_TYPE};
use http::uri::{Authority, Scheme};
use http::{
    HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri, Version,
};
use http_body::Body as _;
use hyper::body::Incoming;
use reprise_host::{Body, Client, Error, Outcome, Policy, Retry};
use serde_json::json;
use tower::Service;

use super::guard::{Guarded, Refusal};
use crate::request::{JSON, parse_url};

/// Headers that are about one connection, and not about the message.
static HOP_BY_HOP: [HeaderName; 9] = [
    CONNECTION,
    HeaderName::from_static("keep-alive"),
    HeaderName::from_static("proxy-connection"),
    header::PROXY_AUTHENTICATE,
    header::PROXY_AUTHORIZATION,
    header::TE,
    header::TRAILER,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
];

/// The one server that requests go to.
pub struct Upstream {
    scheme: Scheme,
    authority: Authority,
    /// What every path is put under.
    prefix: String,
}

impl Upstream {
    pub fn parse(text: &str) -> Result<Self> {
        let url = parse_url(text)?;
        let is_bare =
            url.username().is_empty() && url.password().is_none() && url.query().is_none();
        ensure!(
            is_bare,
            "the URL must have no user, password or query: the proxy holds no credentials"
        );
        let prefix = url.path().trim_end_matches('/').into();
        Ok(Self { scheme: url.scheme().parse()?, authority: url.authority().parse()?, prefix })
    }

    /// Only the path and the query are the client's to choose.
    fn locate(&self, asked: &Uri) -> Option<Uri> {
        let rest = asked.path_and_query().filter(|rest| rest.path().starts_with('/'))?;
        let uri = Uri::builder().scheme(self.scheme.clone()).authority(self.authority.clone());
        if self.prefix.is_empty() {
            uri.path_and_query(rest.clone())
        } else {
            uri.path_and_query(format!("{}{rest}", self.prefix))
        }
        .build()
        .ok()
    }
}

pub struct Forwarder {
    service: Retry<Client>,
    upstream: Upstream,
    max_body: u64,
}

impl Forwarder {
    pub fn new(policy: &Policy, upstream: Upstream, max_body: u64) -> Self {
        Self { service: policy.service(), upstream, max_body }
    }

    /// hyper drops the future if the client goes. It polls it at once, having read what has come of
    /// the body, so a call that starts then mostly has all of it and takes the policy's shortcut.
    pub fn forward(
        &self,
        request: Request<Incoming>,
    ) -> impl Future<Output = Response<Body>> + use<> {
        let (request, mut service) = (self.prepare(request), self.service.clone());
        async move {
            let mut response = match request {
                Ok(request) => service.call(request).await.unwrap_or_else(no_response),
                Err(refusal) => return refuse(refusal),
            };
            remove_hop_by_hop(response.headers_mut());
            *response.version_mut() = Version::HTTP_11;
            response
        }
    }

    fn prepare(&self, mut request: Request<Incoming>) -> Result<Request<Guarded>, Refusal> {
        if request.body().size_hint().lower() > self.max_body {
            return Err(Refusal::TooLarge(self.max_body));
        }
        let uri =
            self.upstream.locate(request.uri()).filter(|_| request.method() != Method::CONNECT);
        (*request.uri_mut(), *request.version_mut()) =
            (uri.ok_or(Refusal::NoPath)?, Version::HTTP_11);
        let headers = request.headers_mut();
        remove_hop_by_hop(headers);
        headers.remove(header::HOST);
        headers.remove(header::EXPECT);
        Ok(request.map(|body| Guarded::new(body, self.max_body)))
    }
}

fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let listed = || {
        headers
            .get_all(CONNECTION)
            .iter()
            .filter_map(|value| value.to_str().ok())
            .flat_map(|list| list.split(','))
    };
    let is_doomed = |name: &&HeaderName| {
        HOP_BY_HOP.contains(name)
            || listed().any(|other| other.trim().eq_ignore_ascii_case(name.as_str()))
    };
    let doomed: Vec<_> = headers.keys().filter(is_doomed).cloned().collect();
    doomed.iter().for_each(|name| _ = headers.remove(name));
}

fn no_response(error: Error) -> Response<Body> {
    let mut causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let refusal = causes
        .find_map(|cause| cause.downcast_ref::<Refusal>())
        .filter(|_| error.outcome() != Outcome::Unknown);
    let mut response =
        refusal.map_or_else(|| answer(StatusCode::BAD_GATEWAY, &error), |refusal| refuse(*refusal));
    response.headers_mut().extend(error.conclusion().header_map());
    response
}

fn refuse(refusal: Refusal) -> Response<Body> {
    let status = match refusal {
        Refusal::NoPath => StatusCode::BAD_REQUEST,
        Refusal::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
        Refusal::TooSlow => StatusCode::REQUEST_TIMEOUT,
    };
    answer(status, &refusal)
}

fn answer(status: StatusCode, why: &dyn std::fmt::Display) -> Response<Body> {
    let mut response =
        Response::new(json!({ "error": format!("reprise: {why}") }).to_string().into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
    response
}
