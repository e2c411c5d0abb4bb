//! Drives the engine as a host would, and checks what holds for any input.

use reprise_bodies::Held;
use reprise_policy::{Engine, Flow, Part, Settings, Step};

pub const MARKUP_ERROR: &str = r#"{"description":"can't parse entities"}"#;

/// Makes three calls that all get `response`, and returns the body that the first last sent.
pub fn play(
    url: &str,
    content_type: &str,
    body: &[u8],
    (status, headers, text): (u16, &str, &str),
) -> Vec<u8> {
    let (mut engine, mut now) = (Engine::new(&Settings::default(), 1, true), 1.8e12);
    let sent = [1, 2, 3].map(|id| {
        let mut held = Held::new(content_type.as_bytes());
        held.push(body.to_vec().into());
        engine.enter(id, now, "POST", url, &format!("content-type: {content_type}"));
        engine.arrive(id, &held.glimpse(), held.size(), true);
        for _ in 0..100 {
            match engine.next(id, now).step {
                Step::Read(most) => {
                    let parts = held.parts(most).into_iter();
                    let parts: Vec<_> = parts
                        .map(|part| Part { offset: part.offset, size: part.size, text: part.text })
                        .collect();
                    engine.supply(id, &parts);
                }
                Step::Wait(until) => {
                    now = until
                        .filter(|&until| until > now)
                        .expect("a lone call waits for a time to come")
                }
                Step::Send(attempt) => {
                    let edges =
                        attempt.splices.iter().flat_map(|splice| [splice.start, splice.end]);
                    assert!(edges.chain([held.size()]).is_sorted(), "{:?}", attempt.splices);
                    held.splice(
                        attempt
                            .splices
                            .into_iter()
                            .map(|splice| (splice.start..splice.end, splice.text)),
                    );
                    engine.observe(id, now, status, headers);
                }
                Step::Inspect(_) => engine.inspect(id, text, Flow::Ended),
                Step::Done(end) => {
                    assert!(
                        end.wait_ms.is_none_or(|wait| wait.is_finite() && wait > 0.0),
                        "{end:?}"
                    );
                    return held.chunks().concat();
                }
                Step::Collect(_) => panic!("the body is complete"),
            }
        }
        panic!("the call does not end");
    });
    sent.into_iter().next().unwrap_or_default()
}
