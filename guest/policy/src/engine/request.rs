//! The caller's request: what it does, under which settings, and the edits that go with it.

use std::sync::Arc;

use rand_core::Rng;

use super::options::Options;
use super::upload::Upload;
use crate::key::Key;
use crate::profile::{Dedupe, Effect, Needs, Operation, Preview};
use crate::settings::{Client, Group, Hedge, Retry};
use crate::wire::{Body, Head, in_order};
use crate::{Attempt, CallId, ClientId, Event, EventKind, Millis, Reason, Splice};

/// How much of the body has been seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seen {
    Nothing,
    Ends,
    All,
}

pub struct Request {
    pub id: CallId,
    pub client_id: ClientId,
    pub client: Arc<Client>,
    pub entered: Millis,
    /// Its method, URL and headers.
    head: [String; 3],
    pub options: Options,
    pub upload: Upload,
    pub operation: Operation,
    pub settings: Retry,
    pub seen: Seen,
    /// What we have given the provider to know a repeat by.
    nonce: Option<String>,
    query: Option<String>,
    splices: Vec<Splice>,
    headers: Vec<(String, String)>,
}

impl Request {
    /// `body` is given, with its size, if it is complete and has been seen. The message is of a bad option.
    pub fn new(
        id: CallId,
        (client_id, client): (ClientId, Arc<Client>),
        head: [String; 3],
        body: Option<(&Body, u32)>,
        now: Millis,
    ) -> (Self, Option<String>) {
        let parsed = parse(&head);
        let (options, mistake) = Options::read(&parsed.headers);
        let mut upload = Upload::new(&parsed.headers, now);
        (upload.size, upload.is_complete) = body.map_or((0, false), |(_, size)| (size, true));
        let preview = body.map_or(Preview::Nothing, |(body, _)| Preview::Fields(body));
        let (forced, size) = (client.provider.as_ref(), upload.expected_size());
        let operation = client.profiles.describe(forced, &parsed, &preview, size, None);
        let mut request = Self {
            id,
            client_id,
            client,
            entered: now,
            head,
            options,
            upload,
            operation,
            settings: Retry::default(),
            seen: if body.is_some() { Seen::All } else { Seen::Nothing },
            nonce: None,
            query: None,
            splices: Vec::new(),
            headers: Vec::new(),
        };
        request.choose_settings();
        (request, mistake)
    }

    pub fn head(&self) -> Head<'_> {
        parse(&self.head)
    }

    pub fn url(&self) -> &str {
        &self.head[1]
    }

    pub fn header_lines(&self) -> &str {
        &self.head[2]
    }

    pub fn is_head(&self) -> bool {
        self.head[0].eq_ignore_ascii_case("HEAD")
    }

    pub fn deadline(&self) -> Millis {
        self.entered + self.settings.deadline
    }

    /// The failover group that takes it, once its model is known.
    pub fn group(&self) -> Option<&Group> {
        let model = self.operation.model.as_ref();
        let mut groups = self.groups_at_url().peekable();
        let general = groups.clone().find(|group| group.model.is_none());
        groups.find(|group| group.model.is_some() && group.model.as_ref() == model).or(general)
    }

    /// How much more of the body must be seen before it is sent.
    pub fn needs(&self) -> Seen {
        let may_go_twice = self.settings.hedge != Hedge::Never || self.groups_at_url().count() > 0;
        match (self.seen, &self.operation.needs) {
            (Seen::All, _) => Seen::Nothing,
            _ if may_go_twice => Seen::All,
            (Seen::Nothing, Needs::Ends) => Seen::Ends,
            (_, Needs::Ends | Needs::Body) => Seen::All,
            // Its record must say what a crash would leave in doubt.
            (_, Needs::BodyIfInDoubt) if self.options.key.is_some() => Seen::All,
            (_, Needs::Nothing | Needs::BodyIfInDoubt) => Seen::Nothing,
        }
    }

    /// Whether it counts as unsafe to repeat only because part of its body is unread.
    pub fn is_effect_unsettled(&self) -> bool {
        self.seen != Seen::All
            && self.upload.is_complete
            && matches!(self.operation.needs, Needs::BodyIfInDoubt)
    }

    pub fn describe(&self, preview: &Preview) -> Operation {
        let (client, size) = (&self.client, self.upload.expected_size());
        client.profiles.describe(client.provider.as_ref(), &self.head(), preview, size, None)
    }

    /// Takes in what has been seen of the body.
    pub fn learn(&mut self, preview: &Preview, seen: Seen) {
        (self.operation, self.seen) = (self.describe(preview), seen);
        self.choose_settings();
    }

    /// Takes the effect alone from the whole body, after the request has been sent.
    pub fn settle_effect(&mut self, body: &Body) {
        self.seen = Seen::All;
        if self.nonce.is_none() {
            self.operation.effect = self.describe(&Preview::Fields(body)).effect;
        }
    }

    /// The name of the operation that its `reprise-key` is for: 128 bits, in hex.
    pub fn record_id(&self) -> Option<String> {
        let (key, subject) = (self.options.key.as_ref()?, self.operation.subject);
        Some(format!("{:016x}{:016x}", subject.child(key).0, Key(!subject.0).child(key).0))
    }

    /// Gives the provider something to know a repeat by, if it takes such a thing.
    pub fn stamp(&mut self, body: Option<&Body>, rng: &mut impl Rng) {
        let Some(dedupe) = &self.operation.dedupe else { return };
        // 96 bits, which is short enough for any provider's nonce.
        let derived = self.record_id().and_then(|id| id.get(..24).map(String::from));
        let (nonce, life) = match (dedupe, derived) {
            (Dedupe::Header { name, life }, Some(nonce)) => {
                self.headers.push((name.clone(), nonce.clone()));
                (nonce, *life)
            }
            (Dedupe::Header { .. }, None) => return,
            (Dedupe::Nonce { life }, derived) => {
                let nonce = derived
                    .unwrap_or_else(|| format!("{:016x}{:08x}", rng.next_u64(), rng.next_u32()));
                let Some(splices) = body.and_then(|body| self.operation.stamp(body, &nonce)) else {
                    return;
                };
                self.splices = in_order(splices);
                (nonce, *life)
            }
        };
        self.nonce = Some(nonce);
        if matches!(self.operation.effect, Effect::Creates) {
            self.operation.effect = Effect::Deduplicated { life };
        }
    }

    /// What the provider would know a repeat by: our nonce, or a hash of the caller's own.
    pub fn nonce(&self) -> Option<String> {
        self.nonce.clone().or_else(|| Some(format!("own:{:016x}", self.operation.dedupe_id?.0)))
    }

    /// Makes this a repeat of a request that went under `nonce`. If the provider would not
    /// know it for one, it is no longer deduplicated.
    pub fn repeat(&mut self, nonce: Option<&str>) {
        let earlier = nonce.filter(|nonce| nonce.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        if let (Some(ours), Some(earlier)) = (&mut self.nonce, earlier) {
            let texts = self.splices.iter_mut().map(|splice| &mut splice.text);
            for text in texts.chain(self.headers.iter_mut().map(|(_, value)| value)) {
                *text = text.replace(ours.as_str(), earlier);
            }
            *ours = earlier.into();
        }
        let is_known = nonce.is_some() && self.nonce().as_deref() == nonce;
        if !is_known && matches!(self.operation.effect, Effect::Deduplicated { .. }) {
            self.operation.effect = Effect::Creates;
        }
    }

    /// Takes the markup off the request, and gives the reason to report. `None` if it cannot be done.
    pub fn rewrite(&mut self, body: &Body) -> Option<Reason> {
        let rewrite = self.operation.rewrite(&self.head(), body)?;
        self.splices = combine(&self.splices, &rewrite.splices)?;
        self.query = rewrite.query;
        Some(rewrite.reason)
    }

    /// The query to send, if that is not the caller's.
    pub fn new_query(&self) -> Option<&str> {
        self.query.as_deref()
    }

    /// The edits that go with every attempt, wherever it is sent.
    pub fn edits(&self) -> Attempt {
        let address = || crate::wire::cut(crate::wire::cut(self.url(), b'#').0, b'?').0;
        Attempt {
            timeout_ms: 0,
            url: self.query.as_ref().map(|query| format!("{}?{query}", address())),
            drop_headers: self.options.headers.clone(),
            set_headers: self.headers.clone(),
            splices: self.splices.clone(),
        }
    }

    /// An event that says which call it is about, and nothing of its attempts.
    pub fn event(&self, kind: EventKind, reason: Reason) -> Event {
        Event {
            kind,
            provider: self.operation.profile.name().into(),
            route: self.operation.route.clone(),
            attempt: 0,
            reason,
            status: None,
            delay_ms: None,
            delay_source: None,
            ground: None,
            outcome: None,
            call: self.id,
            tag: self.options.tag.clone(),
            target: None,
            model: self.operation.model.clone(),
            rule: None,
            waited_ms: Vec::new(),
        }
    }

    fn groups_at_url(&self) -> impl Iterator<Item = &Group> + Clone {
        self.client.failover.iter().filter(|group| group.path_of(&self.head()).is_some())
    }

    fn choose_settings(&mut self) {
        self.settings = self.client.retry(&self.operation.profile, self.group());
        self.options.apply(&mut self.settings);
    }
}

fn parse([method, url, headers]: &[String; 3]) -> Head<'_> {
    Head::parse(method, url, headers)
}

/// Two sets of splices as one, unless they touch the same bytes.
pub fn combine(first: &[Splice], second: &[Splice]) -> Option<Vec<Splice>> {
    let all = in_order([first, second].concat());
    all.iter()
        .zip(all.iter().skip(1))
        .all(|(before, after)| before.end <= after.start)
        .then_some(all)
}
