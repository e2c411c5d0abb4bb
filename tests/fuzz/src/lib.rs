//! Drives the engine as a host would, and checks what holds for any input.

use reprise_policy::{
    Attempt, Conclusion, Engine, Flow, Search, Settings, Sources, Step, Swapped, resolve,
};

pub const MARKUP_ERROR: &str = r#"{"description":"can't parse entities"}"#;
pub const CHAT: &str = "https://api.openai.com/v1/chat/completions";
pub const PROMPT: &[u8] =
    br#"{"model":"m","messages":[{"role":"user","content":"Hi"}],"max_tokens":9}"#;

/// A request, and what it gets each time that it is sent.
#[derive(Clone, Copy, Default)]
pub struct Exchange<'a> {
    pub url: &'a str,
    pub headers: &'a str,
    pub body: &'a [u8],
    pub status: u16,
    pub response_headers: &'a str,
    pub chunks: &'a [&'a str],
    /// What the store holds at first.
    pub record: Option<&'a str>,
}

/// How a call ended, with each attempt that it made and the body that went with it.
pub struct Played {
    pub end: Conclusion,
    pub sent: Vec<(Attempt, Vec<u8>)>,
}

pub fn engine(config: &str) -> Option<Engine> {
    let (config_text, store) = (Some(config.into()), Some("store".into()));
    resolve(&Sources { config_text, store, ..Sources::default() })
        .ok()
        .map(|it| Engine::new(&it, 1))
}

/// Makes three such calls in a new engine, and gives the first.
pub fn play(exchange: Exchange) -> Played {
    play_in(&mut Engine::new(&Settings::default(), 1), exchange)
}

pub fn play_in(engine: &mut Engine, exchange: Exchange) -> Played {
    let mut now = 1.8e12;
    let [first, ..] = [1, 2, 3].map(|id| play_one(engine, id, &mut now, exchange));
    assert_eq!(engine.census(now).calls, 0);
    first
}

fn play_one(engine: &mut Engine, id: u32, now: &mut f64, exchange: Exchange) -> Played {
    let Exchange { url, headers, body, status, response_headers, chunks, record } = exchange;
    let (mut sent, mut rest, mut record) = (Vec::new(), chunks.iter(), record.map(String::from));
    engine.enter(id, *now, ["POST", url, headers].map(String::from), 0);
    engine.arrive(id, String::new(), body.len() as u32, true);
    for _ in 0..100_000 {
        match engine.next(id, *now).step {
            Step::Search(Search { text, most }) => {
                let places = (0..body.len()).filter(|&at| body[at..].starts_with(text.as_bytes()));
                engine
                    .found(id, &places.take(most as usize).map(|at| at as u32).collect::<Vec<_>>());
            }
            Step::Read(spans) => {
                let slices = spans.iter().map(|span| &body[span.start as usize..span.end as usize]);
                engine.supply(
                    id,
                    slices.map(|bytes| String::from_utf8_lossy(bytes).into()).collect(),
                );
            }
            Step::Wait(until) => {
                *now = until
                    .filter(|&until| until > *now)
                    .expect("a lone call waits for a time to come");
            }
            Step::Store(swap) => {
                engine.stored(id, Swapped::Was(record.clone()));
                record = swap.value.filter(|_| record == swap.expected).or(record);
            }
            Step::Send(attempt) => {
                let edges = attempt.splices.iter().flat_map(|splice| [splice.start, splice.end]);
                assert!(edges.chain([body.len() as u32]).is_sorted(), "{:?}", attempt.splices);
                let mut edited = body.to_vec();
                for splice in attempt.splices.iter().rev() {
                    edited.splice(splice.start as usize..splice.end as usize, splice.text.bytes());
                }
                sent.push((attempt, edited));
                // The settings may allow any number of attempts.
                let status = if sent.len() < 50 { status } else { 400 };
                engine.observe(id, *now, status, response_headers);
                rest = chunks.iter();
            }
            Step::Inspect(_) => match rest.next() {
                Some(chunk) => engine.inspect(id, chunk, Flow::Open),
                None => engine.inspect(id, "", Flow::Ended),
            },
            Step::Fork | Step::KeepAlive(_) | Step::Deliver(_) => {}
            Step::Done(end) => {
                assert!(end.wait_ms.is_none_or(|wait| wait.is_finite()), "{end:?}");
                return Played { end, sent };
            }
            Step::Collect(_) => panic!("the body is complete"),
        }
    }
    // Only settings that ask for days of waiting get this far.
    let Step::Done(end) = engine.cancel(id, *now).step else { panic!("nothing is in flight") };
    assert!(*now > 1.8e12 + 1e8, "the call does not end");
    Played { end, sent }
}
