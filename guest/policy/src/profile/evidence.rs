//! What a response says, in the terms that a profile's rules ask about.

use std::borrow::Cow;

use super::format::{Place, Pointer, When};
use super::hooks;
use super::operation::{Effect, Operation, Response};
use crate::hint::Hint;
use crate::traffic::Reading;
use crate::wire::Json;
use crate::{DelaySource, Flow, Millis};

/// No error says what it means later than this, and a page of HTML may be far longer.
const LONGEST_MESSAGE: usize = 8 << 10;

pub struct Evidence<'e, 'a> {
    operation: &'e Operation,
    response: &'e Response<'a>,
    limits: &'e [Reading],
    /// The response's own, or the one that an error inside a 200 stands for.
    pub status: u16,
    error: Json<'a>,
    messages: Vec<Cow<'a, str>>,
    codes: Vec<Cow<'a, str>>,
    pub hint: Option<Hint>,
}

impl<'e, 'a> Evidence<'e, 'a> {
    /// A response whose head is all there is to go by.
    pub fn of_head(
        operation: &'e Operation,
        response: &'e Response<'a>,
        limits: &'e [Reading],
    ) -> Self {
        let (messages, codes) = (Vec::new(), Vec::new());
        Self {
            operation,
            response,
            limits,
            status: response.status,
            error: Json::default(),
            messages,
            codes,
            hint: None,
        }
    }

    /// Reads the error's message and codes, and the wait. With no `error`, the body stands for it.
    #[inline(never)]
    pub fn read(&mut self, error: Option<Json<'a>>) {
        let body = Json::new(self.response.body, 0);
        self.error = error.unwrap_or(body);
        for spec in self.operation.profile.specs() {
            add_texts(&mut self.messages, &spec.error_format.message, self.error);
            add_texts(&mut self.codes, &spec.error_format.code, self.error);
        }
        let is_json = body.is_object() || body.is_array();
        if self.error.is_string() {
            // Such an error is as often a code as a sentence.
            self.messages.push(self.error.text());
            self.codes.push(self.error.text());
            self.messages
                .extend(Some(body.get("message")).filter(|json| json.is_string()).map(Json::text));
        } else if !is_json && !body.raw.is_empty() {
            self.messages.extend(
                body.raw.get(..body.raw.floor_char_boundary(LONGEST_MESSAGE)).map(Cow::from),
            );
        }
        // An error page tells any visitor to try again soon, whatever became of the request.
        let trusts_prose = is_json || self.status == 429;
        self.hint = self.stated_wait(body, trusts_prose);
    }

    /// The status that the error's codes stand for.
    pub fn implied_status(&self) -> Option<u16> {
        let stated = self
            .codes
            .iter()
            .find_map(|code| code.parse().ok().filter(|status| (400..600).contains(status)));
        let mut table = self.operation.profile.specs().flat_map(|spec| &spec.error_format.statuses);
        stated.or_else(|| Some(table.find(|(_, test)| test.holds(&self.codes))?.0))
    }

    fn stated_wait(&self, body: Json, trusts_prose: bool) -> Option<Hint> {
        let Response { headers, now, .. } = *self.response;
        Hint::by_server_clock(headers, now, |now| self.longest_wait(body, trusts_prose, now))
    }

    fn longest_wait(&self, body: Json, trusts_prose: bool, now: Millis) -> Option<Hint> {
        let headers = self.response.headers;
        let mut hints = Vec::new();
        for source in self.operation.profile.specs().flat_map(|spec| &spec.hints) {
            let mut read =
                |text: &str, from| hints.extend(Hint::read(text, source.unit, now, from));
            let values = match &source.place {
                Place::Body(pointer) => pointer.find(body),
                Place::Error(pointer) => pointer.find(self.error),
                Place::Header(name) => {
                    headers.all(name).for_each(|value| read(value, DelaySource::RetryAfter));
                    continue;
                }
                Place::ShopifyCost => {
                    hints.extend(hooks::read_query_cost(body));
                    continue;
                }
            };
            values.iter().for_each(|value| read(&value.text(), DelaySource::Body));
        }
        hints.extend(Hint::from_headers(headers, now));
        for message in self.messages.iter().filter(|_| trusts_prose) {
            hints.extend(Hint::from_message(message, now));
        }
        Hint::longest(&hints)
    }

    /// The time until the limits in the headers have room for this request.
    pub fn time_to_afford(&self) -> Option<Hint> {
        let waits =
            self.limits.iter().map(|limit| limit.time_to_afford(&self.operation.demand.cost));
        Hint::new(waits.fold(0.0, f64::max), DelaySource::LimitReset)
    }

    /// The limit in the headers that has nothing left.
    pub fn spent(&self) -> Option<&Reading> {
        self.limits.iter().find(|limit| limit.remaining < 1.0)
    }

    /// Whether all that `when` asks of the request and of the response's head holds.
    #[inline]
    pub fn head_meets(&self, when: &When) -> bool {
        when.has_status(self.status) && self.rest_of_head_meets(when)
    }

    #[inline(never)]
    fn rest_of_head_meets(&self, when: &When) -> bool {
        let effect = match self.operation.effect {
            Effect::None => "none",
            Effect::Idempotent => "idempotent",
            Effect::Creates | Effect::Deduplicated { .. } => "creates",
        };
        when.headers.iter().all(|(name, test)| test.holds_for(self.response.headers.get(name)))
            && when.keyed.is_none_or(|keyed| keyed == self.operation.traits.is_keyed)
            && when.spent.is_none_or(|spent| spent == self.spent().is_some())
            && (when.effects.is_empty() || when.effects.contains(&effect))
    }

    #[inline(never)]
    pub fn body_meets(&self, when: &When) -> bool {
        let Response { headers, body, flow, .. } = *self.response;
        let is_complete = || flow == Flow::Ended || headers.get("content-length") == Some("0");
        let values = |pointer: &Pointer| -> Vec<_> {
            pointer.find(Json::new(body, 0)).into_iter().map(Json::text).collect()
        };
        when.hinted.is_none_or(|hinted| hinted == self.hint.is_some())
            && when.complete.is_none_or(|complete| complete == is_complete())
            && when.message.as_ref().is_none_or(|test| test.holds(&self.messages))
            && when.code.as_ref().is_none_or(|test| test.holds(&self.codes))
            && when.body.iter().all(|(pointer, test)| test.holds(&values(pointer)))
    }
}

/// Adds the strings and numbers that `pointers` find in `json`.
#[inline(never)]
fn add_texts<'a>(texts: &mut Vec<Cow<'a, str>>, pointers: &[Pointer], json: Json<'a>) {
    for pointer in pointers {
        for value in pointer.find(json) {
            if !value.is_object() && !value.is_array() {
                texts.push(value.text());
            }
        }
    }
}
