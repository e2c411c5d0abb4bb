//! The least that drives one call at a time.

use reprise_policy::*;

pub const TELEGRAM: &str = "https://api.telegram.org/bot1:x/";

/// What the server does with one request.
#[derive(Clone, Debug)]
pub enum Answer {
    Response(u16, String, String),
    Failure(Failure),
}

pub fn status(status: u16) -> Answer {
    Answer::Response(status, String::new(), String::new())
}

pub struct Played {
    pub end: Conclusion,
    /// When each request went, and its body.
    pub sent: Vec<(Millis, String)>,
    pub events: Vec<Event>,
}

pub fn engine(seed: u64, options: &[(&str, f64)]) -> Engine {
    let options =
        options.iter().map(|&(key, number)| (key.into(), Value::Number(number))).collect();
    Engine::new(&resolve(&Sources { options, ..Sources::default() }).unwrap(), seed.into(), false)
}

/// Plays one call against `answers`, of which the last repeats.
pub fn play(
    engine: &mut Engine,
    [method, url, headers]: [&str; 3],
    body: &str,
    answers: &[Answer],
) -> Played {
    let (mut now, mut body, mut sent, mut events) = (0.0, body.to_owned(), Vec::new(), Vec::new());
    let answer = |count: usize| answers.get(count - 1).or(answers.last()).unwrap();
    engine.enter(1, now, method, url, headers);
    engine.arrive(1, "", body.len() as u32, true);
    for _ in 0..1_000 {
        let turn = engine.next(1, now);
        events.extend(turn.events);
        match turn.step {
            Step::Read(_) => {
                engine.supply(1, &[Part { offset: 0, size: body.len() as u32, text: body.clone() }])
            }
            Step::Wait(until) => now = until.expect("a lone call waits for nobody"),
            Step::Send(attempt) => {
                for splice in attempt.splices.iter().rev() {
                    body.replace_range(splice.start as usize..splice.end as usize, &splice.text);
                }
                sent.push((now, body.clone()));
                match answer(sent.len()) {
                    Answer::Response(status, headers, _) => {
                        engine.observe(1, now, *status, headers)
                    }
                    Answer::Failure(failure) => engine.fail(1, *failure),
                }
            }
            Step::Inspect(_) => {
                let Answer::Response(.., text) = answer(sent.len()) else { unreachable!() };
                engine.inspect(1, text, Flow::Ended);
            }
            Step::Done(end) => return Played { end, sent, events },
            Step::Collect(_) => unreachable!("the body is complete"),
        }
    }
    panic!("the call does not end");
}

impl Played {
    pub fn gaps(&self) -> Vec<Millis> {
        self.sent.windows(2).map(|pair| pair[1].0 - pair[0].0).collect()
    }
}
