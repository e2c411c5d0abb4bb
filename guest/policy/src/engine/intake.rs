//! Getting a request body buffered, and reading as little of it as will do.

use rand_core::Rng;

use super::Shared;
use super::call::{Call, Phase};
use super::conclude::End;
use crate::provider::Effect;
use crate::traffic::LARGEST_BODY;
use crate::wire::{Body, Encoding, Headers};
use crate::{Collection, Millis, Outcome, Part, Provider, Reason, SECOND, Step, hint};

/// The first grant for a body of unknown size, and enough of any body to find its chat in.
const FIRST_GRANT: u32 = 64 << 10;
/// How long a body may hold other chats up before what has come of it is looked at.
const FIRST_PREVIEW: Millis = 25.0;
/// A rough figure for English and for code. Limit headers correct it.
const BYTES_PER_TOKEN: f64 = 4.0;
/// The same for a prompt with a picture or two.
const MEDIA_TOKENS: f64 = 2_000.0;

/// How much of the body has been read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Known {
    Nothing,
    /// Enough to send it, but not to tell whether it is safe to send again.
    Ends,
    All,
}

pub(super) struct Intake {
    pub encoding: Encoding,
    pub known: Known,
    /// Whether the host holds all of it. If not, once it is sent it is gone.
    pub is_complete: bool,
    is_streamed: bool,
    declared: Option<u32>,
    size: u32,
    /// The size when it was last seen to grow, and when that was.
    grown: (u32, Millis),
    previewed: u32,
}

impl Intake {
    /// More text than this would stay in the component's memory for good.
    pub const READ: Step = Step::Read(32 << 20);

    pub fn new(headers: &Headers, now: Millis) -> Self {
        Self {
            encoding: Encoding::of(headers),
            known: Known::Nothing,
            is_complete: false,
            is_streamed: false,
            declared: headers
                .get("content-length")
                .and_then(hint::number)
                .map(|length| length as u32),
            size: 0,
            grown: (0, now),
            previewed: 0,
        }
    }

    pub fn expected_size(&self) -> u32 {
        if self.is_complete { self.size } else { self.size.max(self.declared.unwrap_or(0)) }
    }

    /// How much the host may hold next, or `None` if the body is too large to hold.
    fn grant(&self) -> Option<u32> {
        let (grant, most) = match self.declared {
            Some(declared) if declared > LARGEST_BODY => (FIRST_GRANT, FIRST_GRANT),
            Some(declared) if declared >= self.size => (declared, declared),
            _ => (self.size.saturating_mul(2).max(FIRST_GRANT), LARGEST_BODY),
        };
        (self.size <= most).then_some(grant.min(most))
    }
}

impl Call {
    /// Joins the call's line, or stands at the door if the body has yet to name it.
    pub fn take_place(&mut self, shared: &mut Shared) {
        if self.operation.may_join_line && self.intake.known == Known::Nothing {
            shared.traffic.stand_at_door(&mut self.ticket);
        } else {
            shared.traffic.settle(&mut self.ticket, &self.operation.path);
        }
    }

    pub fn resume(&mut self, shared: &Shared, sent_at: Millis, nonce: Option<String>) {
        if let (Phase::Intake, Known::Nothing) = (&self.phase, self.intake.known) {
            // If the clock has been set back, the nonce's age is anyone's guess.
            self.doubt_since =
                Some(if sent_at <= shared.now + SECOND { sent_at } else { f64::NEG_INFINITY });
            self.edits.nonce = nonce;
        }
    }

    pub fn arrive(&mut self, shared: &mut Shared, glimpse: &str, size: u32, complete: bool) {
        if !matches!(self.phase, Phase::Intake) || self.intake.is_complete {
            return;
        }
        (self.intake.size, self.intake.is_complete) = (size, complete);
        if !complete || !self.operation.needs_body {
            return;
        }
        if glimpse.len() == size as usize {
            self.read(shared, &Body::from_text(glimpse, true));
        } else if let Some((start, end)) = glimpse.split_once('\0')
            && self.rules().read_ends(&mut self.operation, start, end)
        {
            self.intake.known = Known::Ends;
        }
    }

    pub fn supply(&mut self, shared: &mut Shared, parts: &[Part]) {
        let body = Body::from_parts(self.intake.encoding, parts, self.intake.is_complete);
        match self.phase {
            Phase::Rewriting => self.fall_back(&body),
            Phase::Intake if !self.intake.is_complete && !self.intake.is_streamed => {
                self.rules().read_body(&mut self.operation, &body);
                if self.operation.path.line.is_some() {
                    shared.traffic.settle(&mut self.ticket, &self.operation.path);
                }
            }
            Phase::Intake | Phase::Judged(_) if self.intake.known != Known::All => {
                self.read(shared, &body)
            }
            _ => {}
        }
    }

    fn read(&mut self, shared: &mut Shared, body: &Body) {
        self.intake.known = Known::All;
        let rules = self.rules();
        rules.read_body(&mut self.operation, body);
        // A new nonce would not match what an earlier process sent.
        let may_mint = self.doubt_since.is_none();
        if self.operation.wants_nonce
            && let Some(nonce) =
                self.edits.nonce.take().or_else(|| may_mint.then(|| mint(&mut shared.rng)))
            && let Some(splices) = rules.stamp(body, &nonce)
        {
            self.operation.effect = Effect::Deduplicated;
            (self.edits.splices, self.edits.nonce) = (splices, Some(nonce));
        }
    }

    /// The next step towards having the body, or `None` when the call may queue.
    pub fn take_in(&mut self, shared: &mut Shared) -> Option<Step> {
        if !self.intake.is_complete && !self.intake.is_streamed {
            match self.collect(shared) {
                None => self.intake.is_streamed = true,
                step => return step,
            }
        }
        if self.operation.needs_body && self.intake.known == Known::Nothing {
            return Some(Intake::READ);
        }
        let tokens = f64::from(self.intake.expected_size()) / BYTES_PER_TOKEN;
        self.operation.path.cost.input =
            if self.operation.has_media { MEDIA_TOKENS } else { tokens };
        shared.traffic.trim_memory(&self.ticket, self.intake.size);
        shared.traffic.settle(&mut self.ticket, &self.operation.path);
        self.phase = Phase::Queued;
        None
    }

    /// `None` if the body is not going to be held whole: it is too large, or it is duplex.
    fn collect(&mut self, shared: &mut Shared) -> Option<Step> {
        let now = shared.now;
        if now >= self.deadline() {
            return Some(self.end(shared, End::new(Outcome::Exhausted, Reason::Deadline)));
        }
        let (intake, age) = (&mut self.intake, now - self.entered);
        if intake.size > intake.grown.0 || self.is_waiting {
            intake.grown = (intake.size, now);
        }
        // A body of no stated length that has stopped coming may be waiting for the response.
        let patience = match (intake.declared, self.provider) {
            (Some(_), _) => 30.0 * SECOND,
            (None, Provider::Http) => SECOND,
            (None, _) => 3.0 * SECOND,
        };
        let give_up_at = intake.grown.1 + patience;
        let max_bytes = intake.grant().filter(|_| now < give_up_at)?;

        let is_worth_a_look = self.ticket.is_at_door() && intake.previewed < FIRST_GRANT;
        if is_worth_a_look && intake.size > intake.previewed && age >= FIRST_PREVIEW {
            intake.previewed = intake.size;
            return Some(Step::Read(FIRST_GRANT));
        }
        if !shared.traffic.claim_memory(&mut self.ticket, max_bytes) {
            return Some(self.wait(shared, f64::INFINITY, Some(Reason::Memory)));
        }
        let look_at =
            if is_worth_a_look { now + age.clamp(FIRST_PREVIEW, SECOND) } else { f64::INFINITY };
        Some(Step::Collect(Collection {
            max_bytes,
            until: give_up_at.min(look_at).min(self.deadline()),
        }))
    }
}

/// 96 random bits, within Discord's 25 characters.
fn mint(rng: &mut impl Rng) -> String {
    format!("{:016x}{:08x}", rng.next_u64(), rng.next_u32())
}
