//! Prometheus metrics. Every label is a profile's name or a case of a WIT enum, so they are few and hold no secret.

use std::sync::atomic::AtomicU64;

use http::{Response, StatusCode};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use reprise_host::{Body, Event, EventKind, Policy, Reason};

use super::respond_with;
use crate::request::JSON;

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
            "Retries, waits for other calls, fallbacks and hedges",
            this.waits.clone(),
        );
        this.registry.register(
            "wait_seconds",
            "Time that the calls which have ended spent waiting",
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
        let provider = || ("provider", event.provider.clone());
        let labels = |kind: EventKind, reason: Reason| {
            [provider(), ("kind", kind.to_string()), ("reason", reason.to_string())]
        };
        let Some(outcome) = event.outcome else {
            self.waits.get_or_create(&labels(event.kind, event.reason)).inc();
            return;
        };
        self.calls.get_or_create(&[provider(), ("outcome", outcome.to_string())]).inc();
        self.attempts.get_or_create(&[provider()]).inc_by(event.attempt.into());
        for &(reason, ms) in &event.waited_ms {
            self.wait_seconds.get_or_create(&labels(kind_of(reason), reason)).inc_by(ms / 1e3);
        }
    }

    pub fn respond(&self, path: &str, policy: &Policy) -> Response<Body> {
        let (status, content_type, text) = match path {
            "/metrics" => (
                StatusCode::OK,
                "application/openmetrics-text; version=1.0.0; charset=utf-8",
                self.scrape(policy),
            ),
            "/status" => (StatusCode::OK, JSON, format!("{}\n", policy.status())),
            "/health" => (StatusCode::OK, "text/plain", "ok\n".into()),
            _ => (StatusCode::NOT_FOUND, "text/plain", "try /metrics, /status or /health\n".into()),
        };
        respond_with(status, content_type, text)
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

/// The kind of event that announces a wait for `reason`.
fn kind_of(reason: Reason) -> EventKind {
    use Reason::{CoolDown, CredentialRested, InLine, Memory, Outage, Pacing, Shortage};
    match reason {
        InLine | CoolDown | Pacing | Outage | Memory | CredentialRested | Shortage => {
            EventKind::Wait
        }
        _ => EventKind::Retry,
    }
}
