//! Prometheus metrics. Every label is a case of a WIT enum, so they are few and hold no secret.

use std::sync::atomic::AtomicU64;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use reprise_host::{Body, Event, Policy};

type Labels<const N: usize> = [(&'static str, String); N];

#[derive(Default)]
pub struct Metrics {
    registry: Registry,
    calls: Family<Labels<2>, Counter>,
    attempts: Family<Labels<1>, Counter>,
    waits: Family<Labels<3>, Counter>,
    wait_seconds: Family<Labels<3>, Counter<f64, AtomicU64>>,
    live: Gauge,
    waiting: Gauge,
    scopes: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        let mut this = Self { registry: Registry::with_prefix("reprise"), ..Self::default() };
        this.registry.register("calls", "Calls that have ended", this.calls.clone());
        this.registry.register(
            "attempts",
            "Attempts made by calls that have ended",
            this.attempts.clone(),
        );
        this.registry.register(
            "waits",
            "Retries, waits for other calls, and fallbacks",
            this.waits.clone(),
        );
        this.registry.register(
            "wait_seconds",
            "Time planned for those whose length was known",
            this.wait_seconds.clone(),
        );
        this.registry.register("live_calls", "Calls that have not ended", this.live.clone());
        this.registry.register("queue_depth", "Calls that are waiting", this.waiting.clone());
        this.registry.register(
            "scopes",
            "Chats, buckets, models and credentials remembered",
            this.scopes.clone(),
        );
        this
    }

    pub fn count(&self, event: &Event) {
        let provider = ("provider", event.provider.to_string());
        if let Some(outcome) = event.outcome {
            self.calls.get_or_create(&[provider.clone(), ("outcome", outcome.to_string())]).inc();
            self.attempts.get_or_create(&[provider]).inc_by(event.attempt.into());
        } else {
            let labels =
                [provider, ("kind", event.kind.to_string()), ("reason", event.reason.to_string())];
            self.waits.get_or_create(&labels).inc();
            self.wait_seconds.get_or_create(&labels).inc_by(event.delay_ms.unwrap_or(0.0) / 1e3);
        }
    }

    pub fn respond(&self, path: &str, policy: &Policy) -> Response<Body> {
        let (status, content_type, text) = match path {
            "/metrics" => (
                StatusCode::OK,
                "application/openmetrics-text; version=1.0.0; charset=utf-8",
                self.scrape(policy),
            ),
            "/health" => (StatusCode::OK, "text/plain", "ok\n".into()),
            _ => (StatusCode::NOT_FOUND, "text/plain", "try /metrics or /health\n".into()),
        };
        let mut response = Response::new(text.into());
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        response
    }

    fn scrape(&self, policy: &Policy) -> String {
        let population = policy.census();
        self.live.set(population.calls.into());
        self.waiting.set(population.waiting.into());
        self.scopes.set(population.scopes.into());
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        text
    }
}
