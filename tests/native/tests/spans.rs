//! Spans, as OpenTelemetry's own SDK exports them.

use std::sync::{Arc, Mutex};

use http::{Request, Response};
use opentelemetry::trace::{SpanKind, Status, TracerProvider};
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider, SpanData};
use reprise_host::{Body, BoxError, Failure, Policy, TransportError};
use tower::{Layer, ServiceExt, service_fn};
use tracing::Instrument;
use tracing_subscriber::layer::SubscriberExt;

/// The spans of one message to Telegram, in the order of their ends. A status of 0 is a reset.
async fn spans_of(statuses: &[u16]) -> Vec<SpanData> {
    let exporter = InMemorySpanExporter::default();
    let provider = SdkTracerProvider::builder().with_simple_exporter(exporter.clone()).build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    let _guard = tracing::subscriber::set_default(tracing_subscriber::registry().with(layer));

    let statuses = Arc::new(Mutex::new(Vec::from(statuses)));
    let server = service_fn(move |_| {
        let status = statuses.lock().unwrap().remove(0);
        async move {
            if status == 0 {
                return Err(BoxError::from(TransportError::new(Failure::Reset, "reset")));
            }
            Ok(Response::builder().status(status).body(Body::default())?)
        }
    });
    let policy = Policy::builder().variables([]).isolated().build().unwrap();
    let request = Request::post("https://api.telegram.org/bot1:FAKESECRET/sendMessage?chat_id=1")
        .header("reprise-tag", "greeting")
        .body(Body::default());
    let call = async { drop(policy.layer(server).oneshot(request.unwrap()).await) };
    call.instrument(tracing::info_span!("handler")).await;
    policy.drain().await;
    let spans = exporter.get_finished_spans().unwrap();
    assert!(!format!("{spans:?}").contains("FAKESECRET"));
    spans
}

fn attributes<const N: usize>(span: &SpanData, names: [&str; N]) -> [String; N] {
    names.map(|name| {
        let found = span.attributes.iter().rfind(|pair| pair.key.as_str() == name);
        found.map(|pair| pair.value.to_string()).unwrap_or_default()
    })
}

// One test, since `tracing` keeps the interest in each call site for the whole process.
#[tokio::test(start_paused = true)]
async fn a_call_is_a_span_with_its_waits_and_attempts_under_it() {
    let spans = spans_of(&[429, 200]).await;
    let [first, wait, .., second, call, handler] = &spans[..] else { panic!("{spans:#?}") };
    assert_eq!(call.parent_span_id, handler.span_context.span_id());
    for child in [first, wait, second] {
        assert_eq!(child.parent_span_id, call.span_context.span_id());
    }
    let names = ["reprise.outcome", "reprise.attempts", "reprise.tag", "url.template"];
    assert_eq!(attributes(call, names), ["ok", "2", "greeting", "sendMessage"]);
    assert_eq!(
        (&*wait.name, attributes(wait, ["reprise.reason"])),
        ("reprise.wait", ["throttled".into()])
    );

    let names = ["http.request.resend_count", "http.response.status_code", "error.type"];
    assert_eq!(attributes(first, names), ["", "429", "429"]);
    assert_eq!(attributes(second, names), ["1", "200", ""]);
    let names = ["http.request.method", "server.address", "server.port"];
    assert_eq!(attributes(second, names), ["POST", "api.telegram.org", "443"]);
    assert_eq!((&*second.name, &second.span_kind), ("POST", &SpanKind::Client));
    assert_eq!([first, second, call].map(|span| span.status == Status::Unset), [false, true, true]);

    let spans = spans_of(&[0]).await;
    let [attempt, call, _] = &spans[..] else { panic!("{spans:#?}") };
    assert_eq!(attributes(attempt, ["error.type"]), ["reset"]);
    assert_eq!(attributes(call, ["reprise.outcome", "error.type"]), ["unknown", "reset"]);
    assert!(matches!(call.status, Status::Error { .. }));
}
