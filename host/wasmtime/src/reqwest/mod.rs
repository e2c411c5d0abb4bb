//! The policy as reqwest middleware.

mod closing;

use std::cell::Cell;
use std::sync::Arc;

use http::{Extensions, Request, Response, Uri};
use http_body::Body as _;
use parking_lot::Mutex;
use reprise_driver::{Sent, Transport};
use reprise_policy::Millis;
use reqwest::{ResponseBuilderExt, Url, redirect};
use reqwest_middleware::{Middleware, Next};

use self::closing::{Closing, MOST_IDLE_TIME};
use crate::{Body, BoxError, Failure, Policy, failure};

tokio::task_local! {
    /// How many redirects the attempt that is being polled has met.
    static REDIRECTS: Cell<usize>;
}

impl Policy {
    /// Builds `client` with the policy as its first middleware.
    ///
    /// A call that ends with no response fails with `reqwest_middleware::Error::Middleware`,
    /// which downcasts to [`Error`](crate::Error). The client's timeouts apply to each attempt.
    /// Its idle connections are closed after 4 seconds, before any common server closes them.
    ///
    /// ```no_run
    /// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
    /// let client = reprise_host::Policy::new()?.reqwest(reqwest::Client::builder())?.build();
    /// let response = client.get("https://example.com/").send().await?;
    /// # Ok(()) }
    /// ```
    pub fn reqwest(
        &self,
        client: reqwest::ClientBuilder,
    ) -> reqwest::Result<reqwest_middleware::ClientBuilder> {
        let (client, middleware) = self.reqwest_parts(client, redirect::Policy::default())?;
        Ok(reqwest_middleware::ClientBuilder::new(client).with(middleware))
    }

    /// The same as two parts, for another order of middleware or other `redirects`.
    ///
    /// The middleware is for that client only. With any other, a connection that fails
    /// after a redirect would pass for a request that never left.
    pub fn reqwest_parts(
        &self,
        client: reqwest::ClientBuilder,
        redirects: redirect::Policy,
    ) -> reqwest::Result<(reqwest::Client, ReqwestMiddleware)> {
        let watched = redirect::Policy::custom(move |attempt| {
            let _ = REDIRECTS.try_with(|met| met.set(met.get() + 1));
            redirects.redirect(attempt)
        });
        Ok((
            client
                .redirect(watched)
                .retry(reqwest::retry::never())
                .pool_idle_timeout(MOST_IDLE_TIME)
                .build()?,
            ReqwestMiddleware { policy: self.clone(), closing: Arc::default() },
        ))
    }
}

/// The middleware that [`Policy::reqwest`] installs.
#[derive(Clone, Debug)]
pub struct ReqwestMiddleware {
    policy: Policy,
    closing: Arc<Closing>,
}

#[async_trait::async_trait]
impl Middleware for ReqwestMiddleware {
    async fn handle(
        &self,
        mut template: reqwest::Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<reqwest::Response> {
        let body = template.body_mut().take();
        let (has_body, is_reusable) =
            (body.is_some(), body.as_ref().is_some_and(|body| body.as_bytes().is_some()));
        let mut request = Request::new(body.map(Body::new).unwrap_or_default());
        *request.uri_mut() =
            template.url().as_str().try_into().map_err(reqwest_middleware::Error::middleware)?;
        *request.method_mut() = template.method().clone();
        *request.headers_mut() = std::mem::take(template.headers_mut());

        let uri = request.uri().clone();
        let extensions = Mutex::new(extensions);
        let shared = Shared { template, uri, extensions, next, has_body, is_reusable };
        let attempts = Attempts { shared: &shared, closing: &self.closing, was_redirected: false };
        let called = self.policy.call(request, attempts).await;
        let (mut head, body) = called.map_err(reqwest_middleware::Error::middleware)?.into_parts();

        // Only a builder can set the extension in which reqwest looks for the URL.
        let url = head.extensions.remove().unwrap_or_else(|| shared.template.url().clone());
        let mut located = Response::builder().url(url);
        head.extensions.extend(located.extensions_mut().map(std::mem::take).unwrap_or_default());
        Ok(Response::from_parts(head, reqwest::Body::wrap(body)).into())
    }
}

/// What all of a call's attempts have in common.
struct Shared<'a> {
    /// The request without its headers and body, which keeps its own timeout and version.
    template: reqwest::Request,
    uri: Uri,
    /// Two attempts may run at once, so each works on a copy, and then writes it back.
    extensions: Mutex<&'a mut Extensions>,
    next: Next<'a>,
    has_body: bool,
    /// reqwest follows a 307 only with a body that it can copy.
    is_reusable: bool,
}

#[derive(Clone)]
struct Attempts<'a, 'b> {
    shared: &'a Shared<'b>,
    closing: &'a Closing,
    was_redirected: bool,
}

impl Transport for Attempts<'_, '_> {
    async fn send(&mut self, request: Request<Body>, _: Millis) -> Sent {
        let Shared { template, uri, next, has_body, is_reusable, .. } = self.shared;
        let (head, body) = request.into_parts();
        let mut request = template.try_clone().expect("a request with no body can be cloned");
        if head.uri != *uri {
            let url = Url::parse(&head.uri.to_string());
            *request.url_mut() = url.map_err(|error| (Failure::InvalidRequest, error.into()))?;
        }
        *request.headers_mut() = head.headers;
        let bytes = (*is_reusable || body.is_end_stream()).then(|| body.to_bytes()).flatten();
        *request.body_mut() =
            has_body.then(|| bytes.map_or_else(|| reqwest::Body::wrap(body), Into::into));

        self.closing.wait_out(request.url()).await;
        let mut extensions = self.shared.extensions.lock().clone();
        let sending = next.clone().run(request, &mut extensions);
        self.was_redirected = false;
        let (result, met) = REDIRECTS
            .scope(Cell::new(0), async { (sending.await, REDIRECTS.with(Cell::get)) })
            .await;
        // A redirect that comes back as the response was not followed.
        let is_unfollowed = result.as_ref().is_ok_and(|response| {
            response.status().is_redirection()
                && response.headers().contains_key(http::header::LOCATION)
        });
        self.was_redirected = met > usize::from(is_unfollowed);
        **self.shared.extensions.lock() = extensions;
        let response = result.map_err(|error| match error {
            // The URL may hold a token.
            reqwest_middleware::Error::Reqwest(error) => failure::named(error.without_url()),
            reqwest_middleware::Error::Middleware(error) => failure::named(BoxError::from(error)),
        })?;
        self.closing.note(&response);
        let moved = (response.url() != template.url()).then(|| response.url().clone());
        let mut response = Response::from(response).map(Body::new);
        if let Some(url) = moved {
            response.extensions_mut().insert(url);
        }
        Ok(response)
    }

    fn was_redirected(&self) -> bool {
        self.was_redirected
    }
}
