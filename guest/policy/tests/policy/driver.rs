//! A host in virtual time, with any number of calls and a server that is a function.

use std::collections::{BTreeMap, HashMap};

use reprise_policy::*;

pub const TELEGRAM: &str = "https://api.telegram.org/bot1:x/";
pub const OPENAI: &str = "https://api.openai.com/v1";
pub const OVERLOADED: &str =
    "data: {\"error\":{\"type\":\"overloaded_error\",\"message\":\"Busy\"}}\n\n";
pub const CHAT: &str = "https://api.openai.com/v1/chat/completions";
pub const CONTENT: &str = "data: {\"choices\":[{\"delta\":{\"content\":\"Hi\"}}]}\n\n";
pub const LAST: &str =
    "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n";

/// A call's second id is its first plus this.
const SECOND_ID: CallId = 1 << 24;

/// What the server does with one request.
#[derive(Clone, Debug)]
pub enum Answer {
    Response(u16, String, String),
    /// A 200 with these headers, each chunk after its delay, and how it ends. `Open` never does.
    Chunks(String, Vec<(Millis, String)>, Flow),
    Failure(Failure),
    After(Millis, Box<Answer>),
}

impl Answer {
    pub fn after(self, delay: Millis) -> Self {
        Self::After(delay, self.into())
    }
}

pub fn status(status: u16) -> Answer {
    Answer::Response(status, String::new(), String::new())
}

pub fn json(status: u16, body: &str) -> Answer {
    Answer::Response(status, "content-type: application/json".into(), body.into())
}

pub fn completion() -> Answer {
    json(200, r#"{"choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}]}"#)
}

pub fn stream(chunks: &[(Millis, &str)], end: Flow) -> Answer {
    let chunks = chunks.iter().map(|&(delay, text)| (delay, text.into())).collect();
    Answer::Chunks("content-type: text/event-stream".into(), chunks, end)
}

pub fn wait(seconds: u32) -> Answer {
    Answer::Response(429, format!("retry-after: {seconds}"), String::new())
}

/// Answers with each in turn. The last repeats.
pub fn script(answers: &[Answer]) -> impl FnMut(&Sent) -> Answer + use<> {
    let (answers, mut count) = (answers.to_vec(), 0);
    move |_| {
        count += 1;
        answers.get(count - 1).or(answers.last()).unwrap().clone()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub at: Millis,
    pub head: [String; 3],
    pub body: String,
    pub client: ClientId,
    pub cancel_at: Option<Millis>,
}

pub fn post(url: &str, headers: &str, body: &str) -> Request {
    Request {
        head: ["POST", url, headers].map(String::from),
        body: body.into(),
        ..Request::default()
    }
}

pub fn prompt(headers: &str, more: &str) -> Request {
    let body = format!(r#"{{"model":"m","messages":[{{"role":"user","content":"Hi"}}]{more}}}"#);
    post(CHAT, &format!("authorization: Bearer CALLERS-KEY\n{headers}"), &body)
}

pub fn telegram(method: &str, headers: &str, body: &str) -> Request {
    post(&format!("{TELEGRAM}{method}"), headers, body)
}

impl Request {
    pub fn at(self, at: Millis) -> Self {
        Self { at, ..self }
    }

    pub fn cancelled_at(self, at: Millis) -> Self {
        Self { cancel_at: Some(at), ..self }
    }
}

/// A request as the server saw it.
#[derive(Clone, Debug)]
pub struct Sent {
    pub at: Millis,
    pub url: String,
    pub headers: String,
    pub body: String,
}

#[derive(Debug, Default)]
pub struct Played {
    end: Option<Conclusion>,
    pub ended_at: Millis,
    pub delivered_at: Option<Millis>,
    /// When the caller was first kept alive, and with what.
    pub kept_alive: Option<(Millis, String)>,
    pub sent: Vec<Sent>,
    pub events: Vec<Event>,
}

impl Played {
    pub fn end(&self) -> &Conclusion {
        self.end.as_ref().expect("the call has ended")
    }

    /// Its outcome and reason, and how many requests it made.
    pub fn summary(&self) -> String {
        format!("{} {} {}", self.end().outcome, self.end().reason, self.sent.len())
    }

    pub fn header(&self, wanted: &str) -> Option<&str> {
        self.end().headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    pub fn gaps(&self) -> Vec<Millis> {
        self.sent.windows(2).map(|pair| pair[1].at - pair[0].at).collect()
    }
}

pub fn settings(sources: Sources) -> Settings {
    resolve(&sources).unwrap()
}

pub fn engine(seed: u64, options: &[(&str, f64)]) -> Engine {
    let options = options.iter().map(|&(key, number)| (key.into(), number.into())).collect();
    Engine::new(&settings(Sources { options, ..Sources::default() }), seed.into())
}

pub fn configured(config: &str) -> Engine {
    Engine::new(&settings(Sources { config_text: Some(config.into()), ..Sources::default() }), 1)
}

/// Plays one call against `answers`, of which the last repeats.
pub fn play(engine: &mut Engine, head: [&str; 3], body: &str, answers: &[Answer]) -> Played {
    let request = Request { head: head.map(String::from), body: body.into(), ..Request::default() };
    run(engine, vec![request], script(answers)).remove(0)
}

/// Plays the calls to their ends.
pub fn run(
    engine: &mut Engine,
    requests: Vec<Request>,
    server: impl FnMut(&Sent) -> Answer,
) -> Vec<Played> {
    let played = Host::default().run(engine, requests, server, f64::INFINITY);
    assert!(played.iter().all(|call| call.end.is_some()), "a call is stuck");
    let Population { calls, waiting, .. } = engine.census(0.0);
    assert_eq!((calls, waiting), (0, 0));
    played
}

enum Action {
    Enter,
    Ask,
    Head(Answer),
    Chunk(String, Flow),
    Cancel,
}

/// What is left of a response body: each chunk with its time, and then its end.
type Rest = (Vec<(Millis, String)>, Flow);

#[derive(Default)]
pub struct Host {
    pub store: HashMap<String, String>,
    pub is_store_broken: bool,
    now: Millis,
    serial: u64,
    /// Each id has one action to come. Cancellations are apart.
    agenda: BTreeMap<(u64, u64), (CallId, Action)>,
    due: HashMap<CallId, (u64, u64)>,
    sleepers: Vec<CallId>,
    bodies: HashMap<CallId, Rest>,
}

impl Host {
    /// Plays the calls until they end, or until the process dies at `death`.
    pub fn run(
        &mut self,
        engine: &mut Engine,
        requests: Vec<Request>,
        mut server: impl FnMut(&Sent) -> Answer,
        death: Millis,
    ) -> Vec<Played> {
        let mut played: Vec<_> = requests.iter().map(|_| Played::default()).collect();
        self.agenda.clear();
        for (id, request) in (0..).zip(&requests) {
            self.push(request.at, id, Action::Enter);
            request.cancel_at.into_iter().for_each(|at| _ = self.push(at, id, Action::Cancel));
        }
        for _ in 0..1_000_000 {
            let Some(((at, _), (id, action))) = self.agenda.pop_first() else { return played };
            self.now = f64::from_bits(at);
            if self.now >= death {
                return played;
            }
            let (request, call) =
                (&requests[(id % SECOND_ID) as usize], &mut played[(id % SECOND_ID) as usize]);
            if call.end.is_none() {
                let turn = self.act(engine, id, action, request);
                self.take(engine, id, turn, request, call, &mut server);
            }
        }
        panic!("the calls do not end");
    }

    fn act(&mut self, engine: &mut Engine, id: CallId, action: Action, request: &Request) -> Turn {
        let now = self.now;
        match action {
            Action::Enter => {
                engine.enter(id, now, request.head.clone(), request.client);
                engine.arrive(id, String::new(), request.body.len() as u32, true);
            }
            Action::Ask => {}
            Action::Head(Answer::Failure(failure)) => engine.fail(id, failure),
            Action::Head(Answer::Response(status, headers, body)) => {
                engine.observe(id, now, status, &headers);
                self.bodies.insert(id, (vec![(now, body)], Flow::Ended));
            }
            Action::Head(Answer::Chunks(headers, mut chunks, end)) => {
                engine.observe(id, now, 200, &headers);
                chunks.iter_mut().fold(now, |before, (at, _)| {
                    *at += before;
                    *at
                });
                self.bodies.insert(id, (chunks, end));
            }
            Action::Head(Answer::After(..)) => panic!("a delay is given once"),
            Action::Chunk(text, flow) => engine.inspect(id, &text, flow),
            Action::Cancel => {
                let turn = engine.cancel(id, now);
                let Step::Read(spans) = &turn.step else { return turn };
                engine.supply(id, slices(&request.body, spans));
                let last = engine.cancel(id, now);
                return Turn { wake: turn.wake, ..last };
            }
        }
        engine.next(id, now)
    }

    fn take(
        &mut self,
        engine: &mut Engine,
        id: CallId,
        turn: Turn,
        request: &Request,
        call: &mut Played,
        server: &mut impl FnMut(&Sent) -> Answer,
    ) {
        let now = self.now;
        call.events.extend(turn.events);
        self.sleepers.retain(|&sleeper| sleeper != id);
        for woken in turn.wake {
            if let Some(at) = self.sleepers.iter().position(|&sleeper| sleeper == woken) {
                self.sleepers.swap_remove(at);
                self.plan(now, woken, Action::Ask);
            }
        }
        let mut next = (now, Action::Ask);
        match turn.step {
            Step::Collect(_) => panic!("the body is complete"),
            Step::Search(Search { text, .. }) => {
                let offsets = request.body.match_indices(&text).map(|(at, _)| at as u32);
                engine.found(id, &offsets.collect::<Vec<_>>());
            }
            Step::Read(spans) => engine.supply(id, slices(&request.body, &spans)),
            Step::Wait(until) => {
                self.sleepers.push(id);
                next.0 = until.unwrap_or(f64::INFINITY);
            }
            Step::Store(swap) => engine.stored(id, self.swap(swap)),
            Step::Fork => {
                engine.fork(id, id + SECOND_ID);
                self.plan(now, id + SECOND_ID, Action::Ask);
            }
            Step::Send(attempt) => {
                let timeout = f64::from(attempt.timeout_ms);
                call.sent.push(edited(request, attempt, now));
                next = match server(call.sent.last().unwrap()) {
                    Answer::After(delay, _) if delay > timeout => {
                        (now + timeout, Action::Head(Answer::Failure(Failure::Timeout)))
                    }
                    Answer::After(delay, answer) => (now + delay, Action::Head(*answer)),
                    answer => (now, Action::Head(answer)),
                };
            }
            Step::Inspect(how) => {
                let (chunks, end) = self.bodies.get_mut(&id).unwrap();
                next = match chunks.first() {
                    Some(&(at, _)) if at <= how.until => {
                        (at.max(now), Action::Chunk(chunks.remove(0).1, Flow::Open))
                    }
                    None if *end != Flow::Open => (now, Action::Chunk(String::new(), *end)),
                    _ => (how.until, Action::Chunk(String::new(), Flow::Open)),
                };
            }
            Step::KeepAlive(how) => call.kept_alive = Some((now, how.text)),
            Step::Deliver(_) => {
                call.delivered_at = Some(now);
                self.plan(f64::INFINITY, id ^ SECOND_ID, Action::Ask);
            }
            Step::Done(end) => {
                end.swap.clone().into_iter().for_each(|swap| drop(self.swap(swap)));
                (call.end, call.ended_at, next.0) = (Some(end), now, f64::INFINITY);
            }
        }
        self.plan(next.0, id, next.1);
    }

    fn swap(&mut self, swap: Swap) -> Swapped {
        if self.is_store_broken {
            return Swapped::Failed("the disk is full".into());
        }
        let was = self.store.get(&swap.key).cloned();
        self.store
            .extend(swap.value.filter(|_| was == swap.expected).map(|value| (swap.key, value)));
        Swapped::Was(was)
    }

    /// Replaces what the id was to do next. At infinity, that is nothing.
    fn plan(&mut self, at: Millis, id: CallId, action: Action) {
        self.due.remove(&id).into_iter().for_each(|key| drop(self.agenda.remove(&key)));
        if at.is_finite() {
            let key = self.push(at, id, action);
            self.due.insert(id, key);
        }
    }

    fn push(&mut self, at: Millis, id: CallId, action: Action) -> (u64, u64) {
        self.serial += 1;
        self.agenda.insert((at.to_bits(), self.serial), (id, action));
        (at.to_bits(), self.serial)
    }
}

fn slices(body: &str, spans: &[Span]) -> Vec<String> {
    let bytes = |span: &Span| &body.as_bytes()[span.start as usize..span.end as usize];
    spans.iter().map(|span| String::from_utf8_lossy(bytes(span)).into_owned()).collect()
}

fn edited(request: &Request, attempt: Attempt, at: Millis) -> Sent {
    let mut body = request.body.clone();
    for splice in attempt.splices.iter().rev() {
        body.replace_range(splice.start as usize..splice.end as usize, &splice.text);
    }
    let is_kept = |line: &&str| {
        let name = line.split(':').next().unwrap().to_ascii_lowercase();
        !attempt.drop_headers.contains(&name)
    };
    let kept = request.head[2].lines().filter(is_kept).map(String::from);
    let set = attempt.set_headers.iter().map(|(name, value)| format!("{name}: {value}"));
    let headers = kept.chain(set).collect::<Vec<_>>().join("\n");
    Sent { at, url: attempt.url.unwrap_or(request.head[1].clone()), headers, body }
}

/// A config with one failover group.
pub fn failover(base: &str, targets: &str) -> String {
    format!(r#"{{failover: [{{baseUrl: "{base}", targets: [{targets}]}}]}}"#)
}

pub fn with_store_and(config: &str, seed: u128) -> Engine {
    let (store, config_text) = (Some("keys".into()), Some(config.into()));
    Engine::new(&settings(Sources { store, config_text, ..Sources::default() }), seed)
}
