//! Getting a request ready to send: having its body buffered, and seeing as little of it as will do.

use super::detour::{self, Detour};
use super::end::End;
use super::order::Place;
use super::reader::{END_SIZE, MOST_TEXT, Reader, View};
use super::request::{Request, Seen};
use super::shared::Shared;
use super::upload::FIRST_GRANT;
use crate::profile::Preview;
use crate::wire::{Body, Encoding};
use crate::{Collection, Outcome, Reason, Step};

/// A body of up to this size is read whole, since its ends would be most of it.
const SMALL_BODY: u32 = 8 * END_SIZE;

/// What an intake needs of its call.
pub enum Need {
    Step(Step),
    Memory,
    /// Nothing more: these are the ways that the request may go.
    Ready(Vec<Detour>),
    End(End),
}

#[derive(Default)]
pub struct Intake {
    /// The text of all that the host holds, if it came unasked.
    text: Option<String>,
    pub reader: Option<Box<Reader>>,
    /// Whether the body is not going to be held whole: it is too large, or it is duplex.
    is_streamed: bool,
}

impl Intake {
    pub fn arrive(&mut self, request: &mut Request, text: String, size: u32, is_complete: bool) {
        if !request.upload.is_complete && !self.is_streamed {
            (request.upload.size, request.upload.is_complete) = (size, is_complete);
            (self.text, self.reader) =
                (Some(text).filter(|text| text.len() == size as usize), None);
        }
    }

    pub fn advance(
        &mut self,
        request: &mut Request,
        place: &mut Place,
        was_waiting: bool,
        shared: &mut Shared,
    ) -> Need {
        loop {
            if let Some(reader) = self.reader.take() {
                if let Some(step) = reader.step() {
                    self.reader = Some(reader);
                    return Need::Step(step);
                }
                if let Some(need) = self.learn(reader.into_view(), request, place, shared) {
                    return need;
                }
            }
            if !request.upload.is_complete && !self.is_streamed {
                match self.collect(request, place, was_waiting, shared) {
                    Some(need) => return need,
                    None => continue,
                }
            }
            let (upload, head) = (&request.upload, request.head());
            let has_ends = upload.is_complete
                && upload.size > SMALL_BODY
                && Encoding::of(&head.headers) == Encoding::Text;
            match request.needs() {
                Seen::Nothing => return prepare(request, None, shared),
                Seen::Ends if has_ends => self.reader = Some(Box::new(Reader::ends(upload.size))),
                Seen::Ends | Seen::All => self.read(request, MOST_TEXT),
            }
        }
    }

    fn read(&mut self, request: &Request, most: u32) {
        let mut reader = Reader::fields(&request.head().headers, request.upload.size, most);
        self.text.take().into_iter().for_each(|text| reader.answer_from(&text));
        self.reader = Some(Box::new(reader));
    }

    /// Takes in what was read. It gives nothing if the request is not ready yet.
    fn learn(
        &self,
        view: View,
        request: &mut Request,
        place: &mut Place,
        shared: &mut Shared,
    ) -> Option<Need> {
        if let View::Ends([start, end]) = &view {
            request.learn(&Preview::Ends { start, end }, Seen::Ends);
            return None;
        }
        let body = view.body(request);
        if request.upload.is_complete || self.is_streamed {
            request.learn(&Preview::Fields(&body), Seen::All);
            return Some(prepare(request, Some(&body), shared));
        }
        // This was only a look, so that the calls in other lines need not wait for the rest.
        let line = request.describe(&Preview::Fields(&body)).order;
        if line.is_some() {
            shared.order.settle(place, line, &mut shared.traffic.wake);
        }
        None
    }

    /// It gives nothing if it has given the body up, or begun to look at it.
    fn collect(
        &mut self,
        request: &mut Request,
        place: &Place,
        was_waiting: bool,
        shared: &mut Shared,
    ) -> Option<Need> {
        let (now, deadline) = (shared.now, request.deadline());
        if now >= deadline {
            return Some(Need::End(End::exhausted(Reason::Deadline)));
        }
        let (patience, upload) = (request.operation.profile.body_patience(), &mut request.upload);
        let give_up_at = upload.give_up_at(patience, was_waiting, now);
        let Some(max_bytes) = upload.grant().filter(|_| now < give_up_at) else {
            self.is_streamed = true;
            return None;
        };
        let age = now - request.entered;
        let look_at = if place.is_unplaced() { upload.look_at(age, now) } else { f64::INFINITY };
        if look_at <= now {
            self.read(request, FIRST_GRANT);
            return None;
        }
        if !shared.claim_memory(request.client_id, place, max_bytes) {
            return Some(Need::Memory);
        }
        let until = give_up_at.min(look_at).min(deadline);
        Some(Need::Step(Step::Collect(Collection { max_bytes, until })))
    }
}

impl View {
    /// The fields that were seen of `request`'s body.
    pub fn body(&self, request: &Request) -> Body<'_> {
        let Self::Parts(parts, is_all) = self else { return Body::default() };
        let encoding = Encoding::of(&request.head().headers);
        Body::from_parts(encoding, parts, *is_all && request.upload.is_complete)
    }
}

/// Makes the edits that need the body, which is given if it has been read.
pub fn prepare(request: &mut Request, body: Option<&Body>, shared: &mut Shared) -> Need {
    request.stamp(body, &mut shared.rng);
    if request.client.failover.is_empty() && request.client.caller_token.is_none() {
        return Need::Ready(Vec::new());
    }
    match detour::plan(request, body.unwrap_or(&Body::default())) {
        Ok(detours) => Need::Ready(detours),
        Err(why) => {
            let end = End::new(Outcome::Rejected, Reason::Unauthorized);
            Need::End(end.saying(&request.operation.profile, 401, why))
        }
    }
}
