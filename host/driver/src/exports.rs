//! The functions of `wit/policy.wit`, wherever the policy runs.

use reprise_policy::{
    CallId, ClientId, Doubt, Entry, Failure, Flow, Millis, Population, Settings, Swapped, Turn,
};

type Result<T> = std::result::Result<T, crate::Trapped>;

/// A started engine. `wit/policy.wit` documents each function.
#[allow(missing_docs, clippy::too_many_arguments)]
pub trait Exports: Send {
    fn add_client(&mut self, settings: &Settings) -> Result<ClientId>;
    fn remove_client(&mut self, client: ClientId) -> Result<()>;
    fn enter(
        &mut self,
        call: CallId,
        now: Millis,
        method: &str,
        url: &str,
        headers: &str,
        client: ClientId,
    ) -> Result<()>;
    fn arrive(&mut self, call: CallId, text: &str, size: u32, complete: bool) -> Result<()>;
    fn found(&mut self, call: CallId, offsets: &[u32]) -> Result<()>;
    fn supply(&mut self, call: CallId, texts: &[String]) -> Result<()>;
    fn stored(&mut self, call: CallId, swapped: Swapped) -> Result<()>;
    fn fork(&mut self, call: CallId, second: CallId) -> Result<()>;
    fn resume(&mut self, call: CallId, sent_at: Millis, nonce: Option<String>) -> Result<()>;
    fn redirected(&mut self, call: CallId) -> Result<()>;
    fn observe(&mut self, call: CallId, now: Millis, status: u16, headers: &str) -> Result<()>;
    fn fail(&mut self, call: CallId, failure: Failure) -> Result<()>;
    fn next(&mut self, call: CallId, now: Millis) -> Result<Turn>;
    fn cancel(&mut self, call: CallId, now: Millis) -> Result<Turn>;
    fn begin(
        &mut self,
        call: CallId,
        now: Millis,
        method: &str,
        url: &str,
        headers: &str,
        text: &str,
        size: u32,
        client: ClientId,
    ) -> Result<u32>;
    fn finish(&mut self, call: CallId, now: Millis, status: u16, headers: &str) -> Result<bool>;
    fn relay(
        &mut self,
        call: CallId,
        now: Millis,
        waited: Millis,
        text: &str,
        flow: Flow,
    ) -> Result<i32>;
    fn share(&mut self, now: Millis, all: bool) -> Result<Vec<Entry>>;
    fn merge(&mut self, now: Millis, entries: &[Entry]) -> Result<Vec<CallId>>;
    fn close(&mut self, client: ClientId) -> Result<Vec<CallId>>;
    fn census(&mut self, now: Millis) -> Result<Population>;
    fn status(&mut self, now: Millis) -> Result<String>;
    fn doubt_in(&mut self, now: Millis, value: &str) -> Result<Option<Doubt>>;
}
