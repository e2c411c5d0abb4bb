//! The policy as reqwest middleware.

use std::cell::Cell;

use http::{Extensions, Request, Response};
use http_body::Body as _;
use reqwest::{ResponseBuilderExt, Url, redirect};
use reqwest_middleware::{Middleware, Next};
use tokio::time::Instant;

use crate::call::{Call, Transport};
use crate::{Body, BoxError, Policy};

tokio::task_local! {
    /// Set when the attempt that is being polled follows a redirect.
    static REDIRECTED: Cell<bool>;
}

impl Policy {
    /// Builds `client` with the policy as its first middleware.
    ///
    /// A call that ends with no response fails with `reqwest_middleware::Error::Middleware`,
    /// which downcasts to [`Error`](crate::Error). The client's timeouts apply to each attempt.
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
            let _ = REDIRECTED.try_with(|redirected| redirected.set(true));
            redirects.redirect(attempt)
        });
        Ok((
            client.redirect(watched).retry(reqwest::retry::never()).build()?,
            ReqwestMiddleware(self.clone()),
        ))
    }
}

/// The middleware that [`Policy::reqwest`] installs.
#[derive(Clone, Debug)]
pub struct ReqwestMiddleware(Policy);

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

        let url = template.url().clone();
        let mut attempts = Attempts {
            template,
            extensions,
            next,
            has_body,
            is_reusable,
            url,
            was_redirected: false,
        };
        let called = Call::open(self.0.clone(), request).run(&mut attempts).await;
        let (mut head, body) = called.map_err(reqwest_middleware::Error::middleware)?.into_parts();

        // Only a builder can set the extension in which reqwest looks for the URL.
        let mut located = Response::builder().url(attempts.url);
        head.extensions.extend(located.extensions_mut().map(std::mem::take).unwrap_or_default());
        Ok(Response::from_parts(head, reqwest::Body::wrap(body)).into())
    }
}

struct Attempts<'a> {
    /// The request without its headers and body, which keeps its own timeout and version.
    template: reqwest::Request,
    extensions: &'a mut Extensions,
    next: Next<'a>,
    has_body: bool,
    /// reqwest follows a 307 only with a body that it can copy.
    is_reusable: bool,
    /// Where the last response came from.
    url: Url,
    was_redirected: bool,
}

impl Transport for &mut Attempts<'_> {
    async fn send(
        &mut self,
        request: Request<Body>,
        _: Instant,
    ) -> Result<Response<Body>, BoxError> {
        let (head, body) = request.into_parts();
        let mut request = self.template.try_clone().expect("a request with no body can be cloned");
        if request.url().query() != head.uri.query() {
            request.url_mut().set_query(head.uri.query());
        }
        *request.headers_mut() = head.headers;
        let bytes = (self.is_reusable || body.is_end_stream()).then(|| body.to_bytes()).flatten();
        *request.body_mut() =
            self.has_body.then(|| bytes.map_or_else(|| reqwest::Body::wrap(body), Into::into));

        let sending = self.next.clone().run(request, self.extensions);
        let result;
        (result, self.was_redirected) = REDIRECTED
            .scope(Cell::new(false), async { (sending.await, REDIRECTED.with(Cell::get)) })
            .await;
        match result {
            Ok(response) => {
                self.url.clone_from(response.url());
                Ok(Response::from(response).map(Body::new))
            }
            // The URL may hold a token.
            Err(reqwest_middleware::Error::Reqwest(error)) => Err(error.without_url().into()),
            Err(reqwest_middleware::Error::Middleware(error)) => Err(error.into()),
        }
    }

    fn was_redirected(&self) -> bool {
        self.was_redirected
    }
}
