//! Events and spans for `tracing`.
//!
//! The spans' fields follow OpenTelemetry's conventions for HTTP clients, so that
//! `tracing-opentelemetry` exports them as they are. None holds a URL, which may hold a token.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use http::{Request, Response, Uri};
use parking_lot::Mutex;
use reprise_driver::{Sent, Transport};
use reprise_policy::{KeepAlive, Millis, Step, Turn};
use tracing::field::Empty;
use tracing::{Instrument, Level, Span, info_span};

use crate::{Body, BoxError, Event, EventKind, Outcome};

/// Apart from the events' target, so that a filter can have either without the other.
const SPANS: &str = "reprise::spans";

pub fn logs_successes() -> bool {
    tracing::event_enabled!(target: "reprise", Level::DEBUG)
}

pub fn log(event: &Event, call: Option<&CallSpan>) {
    let _entered = call.map(|call| call.span.enter());
    let waited = (!event.waited_ms.is_empty()).then_some(&event.waited_ms);
    macro_rules! log_at {
        ($level:ident) => {
            tracing::event!(
                target: "reprise",
                Level::$level,
                kind = %event.kind,
                provider = %event.provider,
                route = event.route,
                attempt = event.attempt,
                reason = %event.reason,
                status = event.status,
                delay_ms = event.delay_ms,
                delay_source = event.delay_source.map(display),
                ground = event.ground.map(display),
                outcome = event.outcome.map(display),
                call = event.call,
                tag = event.tag,
                target = event.target,
                model = event.model,
                rule = event.rule,
                waited_ms = waited.map(|waited| {
                    let waited = waited.iter().map(|(reason, ms)| (reason.name(), ms.round()));
                    display(waited.collect::<serde_json::Value>())
                }),
            )
        };
    }
    match (event.kind, event.outcome) {
        (EventKind::Wait, _) if event.reason == crate::Reason::Shortage => log_at!(WARN),
        (EventKind::Wait, _) | (_, Some(Outcome::Ok)) => log_at!(DEBUG),
        (_, None) => log_at!(INFO),
        (_, Some(_)) => log_at!(WARN),
    }
}

/// A call's span, which is the parent of those of its waits and attempts.
pub struct CallSpan {
    span: Span,
    wait: Mutex<Option<Span>>,
    attempts: AtomicU32,
}

impl CallSpan {
    /// None if nobody collects spans.
    pub fn new(request: &Request<Body>) -> Option<Arc<Self>> {
        let span = info_span!(
            target: SPANS,
            "reprise.call",
            http.request.method = request.method().as_str(),
            server.address = request.uri().host(),
            "url.template" = Empty,
            reprise.provider = Empty,
            reprise.tag = Empty,
            reprise.target = Empty,
            reprise.outcome = Empty,
            reprise.reason = Empty,
            reprise.attempts = Empty,
            "error.type" = Empty,
            otel.status_code = Empty,
        );
        (!span.is_disabled())
            .then(|| Arc::new(Self { span, wait: Mutex::new(None), attempts: 0.into() }))
    }

    /// Records a turn. The id that stands by for a hedge waits while the call does not.
    pub fn follow(&self, turn: &Turn, is_first_id: bool) {
        let mut wait = self.wait.lock();
        let last = turn.events.last();
        match (&turn.step, last) {
            (Step::Wait(_), _) if !is_first_id => {}
            (Step::Wait(_), None) if wait.is_some() => {}
            (Step::Wait(_), _) => {
                let reason = last.map(|event| event.reason.name());
                *wait = None;
                *wait = Some(
                    info_span!(target: SPANS, parent: &self.span, "reprise.wait", reprise.reason = reason),
                );
            }
            _ => *wait = None,
        }
        if let Some(event @ Event { outcome: Some(outcome), .. }) = last {
            let path =
                event.route.as_deref().map(|route| route.rsplit(' ').next().unwrap_or(route));
            self.span
                .record("url.template", path)
                .record("reprise.provider", &event.provider)
                .record("reprise.tag", &event.tag)
                .record("reprise.target", &event.target)
                .record("reprise.outcome", outcome.name())
                .record("reprise.reason", event.reason.name())
                .record("reprise.attempts", i64::from(event.attempt));
            if *outcome != Outcome::Ok {
                record_error(&self.span, event.reason.name());
            }
        }
    }

    fn attempt(&self, request: &Request<Body>) -> Span {
        let resends = self.attempts.fetch_add(1, Ordering::Relaxed);
        info_span!(
            target: SPANS,
            parent: &self.span,
            "reprise.attempt",
            otel.name = request.method().as_str(),
            otel.kind = "client",
            http.request.method = request.method().as_str(),
            http.request.resend_count = (resends > 0).then_some(i64::from(resends)),
            server.address = request.uri().host(),
            server.port = i64::from(port(request.uri())),
            http.response.status_code = Empty,
            "error.type" = Empty,
            otel.status_code = Empty,
        )
    }
}

fn port(uri: &Uri) -> u16 {
    uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 })
}

fn record_error(span: &Span, kind: &str) {
    span.record("error.type", kind).record("otel.status_code", "error");
}

/// A transport whose attempts are spans.
#[derive(Clone)]
pub struct Traced<T> {
    inner: T,
    call: Option<Arc<CallSpan>>,
}

impl<T> Traced<T> {
    pub fn new(inner: T, call: Option<Arc<CallSpan>>) -> Self {
        Self { inner, call }
    }
}

/// Marks an attempt that is dropped before its response: it timed out, lost a race or was cancelled.
struct Unanswered(Span);

impl Drop for Unanswered {
    fn drop(&mut self) {
        record_error(&self.0, "abandoned");
    }
}

impl<T: Transport> Transport for Traced<T> {
    fn ready(&mut self) -> impl Future<Output = Result<(), BoxError>> + Send {
        self.inner.ready()
    }

    fn timeout(&self) -> Millis {
        self.inner.timeout()
    }

    async fn send(&mut self, request: Request<Body>, timeout: Millis) -> Sent {
        let span = self.call.as_ref().map_or_else(Span::none, |call| call.attempt(&request));
        let mut unanswered = Unanswered(span.clone());
        let sent = self.inner.send(request, timeout).instrument(span.clone()).await;
        unanswered.0 = Span::none();
        match sent.as_ref().map(Response::status) {
            Ok(status) => {
                span.record("http.response.status_code", i64::from(status.as_u16()));
                if status.is_client_error() || status.is_server_error() {
                    record_error(&span, status.as_str());
                }
            }
            Err((failure, _)) => record_error(&span, failure.name()),
        }
        sent
    }

    fn was_redirected(&self) -> bool {
        self.inner.was_redirected()
    }

    fn keep_alive(&mut self, response: &Response<Body>, how: KeepAlive) {
        self.inner.keep_alive(response, how);
    }
}
