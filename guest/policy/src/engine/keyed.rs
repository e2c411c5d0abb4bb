//! A call with a `reprise-key`: reading its operation's record, and keeping it true.
//!
//! The record is written before each attempt and says that the request may be taking effect,
//! so a process that dies in flight leaves the doubt behind. Every write is a compare-and-swap,
//! so of two calls that both found the operation free, only one sends.

use super::end::{End, Kept};
use super::record::{Record, State};
use super::request::Request;
use super::shared::Shared;
use crate::key::Key;
use crate::profile::Effect;
use crate::{MINUTE, Millis, Outcome, Reason, Swap, Swapped};

/// How often a call looks at the record of an operation that another process has in hand.
const POLL_INTERVAL: Millis = 100.0;

/// What the record means for the call.
pub enum Finding {
    /// There is nothing new, and any write has been made.
    Clear,
    Ask(Swap),
    /// Another call has it in hand. Look again at this time, or when woken.
    Busy(Millis),
    /// It is free to be sent, as far as the doubt that an earlier call left allows.
    Free(Option<Box<Record>>),
    Settled(End),
}

pub struct Keyed {
    id: String,
    /// The record as it was last read or written.
    seen: Option<String>,
    /// Whether it has been read, so that a result which turns up now came while this call was live.
    has_read: bool,
    pending: Option<Swap>,
    answer: Option<Swapped>,
    /// Whether this call has the operation in hand, and whether its record says that it is in flight.
    pub is_open: bool,
    is_in_flight: bool,
    /// The failover target of its last attempt.
    pub target: Option<Key>,
}

impl Keyed {
    pub fn new(request: &Request) -> Option<Box<Self>> {
        let mut keyed = Self {
            id: request.record_id()?,
            seen: None,
            has_read: false,
            pending: None,
            answer: None,
            is_open: false,
            is_in_flight: false,
            target: None,
        };
        keyed.read();
        Some(Box::new(keyed))
    }

    pub fn answer(&mut self, answer: Swapped) {
        self.answer = Some(answer).filter(|_| self.pending.is_some());
    }

    /// Records that an attempt is about to be sent.
    pub fn announce(
        &mut self,
        request: &Request,
        doubt_since: Option<Millis>,
        shared: &mut Shared,
    ) {
        self.is_in_flight = true;
        self.write_open(request, doubt_since.or(Some(shared.now)), shared);
    }

    /// Records that no attempt is in flight, so that a crash in the wait leaves no new doubt.
    pub fn pause(&mut self, request: &Request, doubt_since: Option<Millis>, shared: &mut Shared) {
        if std::mem::take(&mut self.is_in_flight) {
            self.write_open(request, doubt_since, shared);
        }
    }

    pub fn poll(&mut self, request: &Request, shared: &mut Shared) -> Finding {
        let Some(swap) = &self.pending else { return Finding::Clear };
        if !self.is_open {
            if shared.keys.follow(&self.id, request.id) {
                (self.has_read, self.is_in_flight) = (true, false);
                self.read();
                return Finding::Busy(f64::INFINITY);
            }
            if swap.value.is_some() {
                self.is_open = true;
                shared.keys.open(&self.id);
                let is_heard = request.client.has_store && shared.is_sharing;
                let heartbeat = is_heard.then(|| shared.keys.heartbeat(false, shared.now));
                shared.traffic.entries.extend(heartbeat.flatten());
            }
        }
        let was = match self.answer.take() {
            Some(Swapped::Was(was)) => was,
            Some(Swapped::Failed(why)) => {
                self.pending = None;
                return Finding::Settled(store_failed(request, &why));
            }
            None if request.client.has_store => return Finding::Ask(swap.clone()),
            None => shared.keys.memory.swap(swap, shared.now),
        };
        let is_written = swap.value.is_some() && (was == swap.expected || was == swap.value);
        let written = self.pending.take().and_then(|swap| swap.value);
        if is_written {
            self.seen = written;
            return Finding::Clear;
        }
        self.release(None, shared);
        self.seen = was;
        self.interpret(request, shared)
    }

    /// Records the result, and gives the swap that a store needs for that.
    pub fn close(
        &mut self,
        request: &Request,
        end: &End,
        (doubt_since, response): (Option<Millis>, Option<Kept>),
        shared: &mut Shared,
    ) -> Option<Swap> {
        if !self.is_open && end.reason != Reason::Superseded {
            return None;
        }
        // A refusal of a key can quote it.
        let is_of_key = matches!(end.reason, Reason::Unauthorized | Reason::CredentialRested);
        let response = response.filter(|response| !is_of_key && response.status != 401);
        let state =
            State::Ended { outcome: end.outcome, reason: end.reason, wait: end.wait, response };
        let doubt_since = doubt_since.filter(|_| end.outcome == Outcome::Unknown);
        // A write that is still on its way will have been made first.
        self.seen = self.pending.take().and_then(|swap| swap.value).or(self.seen.take());
        let swap = self.swap(request, state, doubt_since, shared.now);
        if request.client.has_store {
            self.release(swap.value.as_deref(), shared);
            return Some(swap);
        }
        shared.keys.memory.swap(&swap, shared.now);
        self.release(None, shared);
        None
    }

    fn read(&mut self) {
        self.pending =
            Some(Swap { key: self.id.clone(), expected: None, value: None, ttl_ms: 0.0 });
        self.answer = None;
    }

    fn release(&mut self, result: Option<&str>, shared: &mut Shared) {
        self.is_in_flight = false;
        if std::mem::take(&mut self.is_open) {
            shared.keys.close(&self.id, result, shared.now, &mut shared.traffic.wake);
        }
    }

    fn write_open(&mut self, request: &Request, doubt_since: Option<Millis>, shared: &Shared) {
        let settings = &request.settings;
        // Past this, its owner has failed to record the result, though it may be alive.
        let patience = 2.0 * (settings.attempt_timeout + settings.outage_wait) + 10.0 * MINUTE;
        let state = State::Open { owner: shared.keys.engine, lease: shared.now + patience };
        self.pending = Some(self.swap(request, state, doubt_since, shared.now));
    }

    fn swap(
        &self,
        request: &Request,
        state: State,
        doubt_since: Option<Millis>,
        now: Millis,
    ) -> Swap {
        // However short the key's life, it does not end while the operation is under way.
        let lease = if let State::Open { lease, .. } = state { lease - now } else { 0.0 };
        let record = Record {
            key: request.options.key.clone().unwrap_or_default(),
            tag: request.options.tag.clone(),
            provider: request.operation.profile.name().into(),
            route: request.operation.route.clone(),
            at: now,
            doubt_since: doubt_since.filter(|_| !matches!(request.operation.effect, Effect::None)),
            nonce: request.nonce(),
            target: self.target,
            state,
        };
        let (key, expected) = (self.id.clone(), self.seen.clone());
        Swap {
            key,
            expected,
            value: Some(record.to_json()),
            ttl_ms: lease + request.settings.key_life,
        }
    }

    fn interpret(&mut self, request: &Request, shared: &Shared) -> Finding {
        let is_concurrent = std::mem::replace(&mut self.has_read, true);
        let record = match self.seen.as_deref().map(Record::from_json) {
            None => return Finding::Free(None),
            Some(Err(why)) => return Finding::Settled(store_failed(request, why)),
            Some(Ok(record)) => shared.keys.freshen(&self.id, record, shared.now),
        };
        if shared.keys.is_open_elsewhere(&record, shared.now) {
            self.read();
            return Finding::Busy(shared.now + POLL_INTERVAL);
        }
        let State::Ended { outcome, reason, wait, response } = record.state.clone() else {
            return Finding::Free(Some(Box::new(record)));
        };
        // These say more about the earlier caller than about the operation.
        let is_personal = matches!(
            reason,
            Reason::Cancelled | Reason::Deadline | Reason::Shutdown | Reason::StoreFailed
        );
        match outcome {
            Outcome::Ok => {
                let response = response.unwrap_or(Kept { status: 200, ..Kept::default() });
                Finding::Settled(End::new(outcome, Reason::AlreadyApplied).with(response))
            }
            _ if outcome != Outcome::Unknown && is_concurrent && !is_personal => {
                Finding::Settled(End { wait, reply: response, ..End::new(outcome, reason) })
            }
            _ => Finding::Free(Some(Box::new(record))),
        }
    }
}

fn store_failed(request: &Request, why: &str) -> End {
    const INSUFFICIENT_STORAGE: u16 = 507;
    let message = format!("not sent, because the store of keys failed: {why}");
    End::exhausted(Reason::StoreFailed).saying(
        &request.operation.profile,
        INSUFFICIENT_STORAGE,
        &message,
    )
}
