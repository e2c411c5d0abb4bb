//! Calling the component with the policy crate's types.

use reprise_driver::{Exports, Trapped};
use reprise_policy::{
    CallId, ClientId, Doubt, Entry, Failure, Flow, Millis, Overview, Population, Settings, Sources,
    Swapped, Turn, Unresolved,
};

use super::Instance;
use super::mirror::Mirror;
use crate::program::Resolver;

type Result<T, E = Trapped> = std::result::Result<T, E>;

impl Resolver for Instance {
    fn variables(&mut self) -> Result<Vec<String>> {
        self.call(|policy, store| policy.call_variables(store))
    }

    fn resolve(&mut self, sources: &Sources) -> Result<Result<Settings, Unresolved>> {
        let resolved =
            self.call(|policy, store| policy.call_resolve(store, &sources.clone().mirror()));
        Ok(resolved?.map(Mirror::mirror).map_err(Mirror::mirror))
    }

    fn describe(&mut self, settings: Settings) -> Result<Overview> {
        self.call(|policy, store| policy.call_describe(store, &settings.mirror()))
            .map(Mirror::mirror)
    }

    fn profile(&mut self, settings: Settings, name: &str) -> Result<Option<String>> {
        self.call(|policy, store| policy.call_profile(store, &settings.mirror(), name))
    }
}

impl Exports for Instance {
    fn add_client(&mut self, settings: &Settings) -> Result<ClientId> {
        self.call(|policy, store| policy.call_add_client(store, &settings.clone().mirror()))
    }

    fn remove_client(&mut self, client: ClientId) -> Result<()> {
        self.call(|policy, store| policy.call_remove_client(store, client))
    }

    fn enter(
        &mut self,
        call: CallId,
        now: Millis,
        method: &str,
        url: &str,
        headers: &str,
        client: ClientId,
    ) -> Result<()> {
        self.call(|policy, store| policy.call_enter(store, call, now, method, url, headers, client))
    }

    fn arrive(&mut self, call: CallId, text: &str, size: u32, complete: bool) -> Result<()> {
        self.call(|policy, store| policy.call_arrive(store, call, text, size, complete))
    }

    fn found(&mut self, call: CallId, offsets: &[u32]) -> Result<()> {
        self.call(|policy, store| policy.call_found(store, call, offsets))
    }

    fn supply(&mut self, call: CallId, texts: &[String]) -> Result<()> {
        self.call(|policy, store| policy.call_supply(store, call, texts))
    }

    fn stored(&mut self, call: CallId, swapped: Swapped) -> Result<()> {
        self.call(|policy, store| policy.call_stored(store, call, &swapped.mirror()))
    }

    fn fork(&mut self, call: CallId, second: CallId) -> Result<()> {
        self.call(|policy, store| policy.call_fork(store, call, second))
    }

    fn resume(&mut self, call: CallId, sent_at: Millis, nonce: Option<String>) -> Result<()> {
        self.call(|policy, store| policy.call_resume(store, call, sent_at, nonce.as_deref()))
    }

    fn redirected(&mut self, call: CallId) -> Result<()> {
        self.call(|policy, store| policy.call_redirected(store, call))
    }

    fn observe(&mut self, call: CallId, now: Millis, status: u16, headers: &str) -> Result<()> {
        self.call(|policy, store| policy.call_observe(store, call, now, status, headers))
    }

    fn fail(&mut self, call: CallId, failure: Failure) -> Result<()> {
        self.call(|policy, store| policy.call_fail(store, call, failure.mirror()))
    }

    fn next(&mut self, call: CallId, now: Millis) -> Result<Turn> {
        self.call(|policy, store| policy.call_next(store, call, now)).map(Mirror::mirror)
    }

    fn cancel(&mut self, call: CallId, now: Millis) -> Result<Turn> {
        self.call(|policy, store| policy.call_cancel(store, call, now)).map(Mirror::mirror)
    }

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
    ) -> Result<u32> {
        self.call(|policy, store| {
            policy.call_begin(store, call, now, method, url, headers, text, size, client)
        })
    }

    fn finish(&mut self, call: CallId, now: Millis, status: u16, headers: &str) -> Result<bool> {
        self.call(|policy, store| policy.call_finish(store, call, now, status, headers))
    }

    fn relay(
        &mut self,
        call: CallId,
        now: Millis,
        waited: Millis,
        text: &str,
        flow: Flow,
    ) -> Result<i32> {
        self.call(|policy, store| policy.call_relay(store, call, now, waited, text, flow.mirror()))
    }

    fn share(&mut self, now: Millis, all: bool) -> Result<Vec<Entry>> {
        self.call(|policy, store| policy.call_share(store, now, all)).map(Mirror::mirror)
    }

    fn merge(&mut self, now: Millis, entries: &[Entry]) -> Result<Vec<CallId>> {
        self.call(|policy, store| {
            policy.call_merge(store, now, &Mirror::<Vec<_>>::mirror(entries.to_vec()))
        })
    }

    fn close(&mut self, client: ClientId) -> Result<Vec<CallId>> {
        self.call(|policy, store| policy.call_close(store, client))
    }

    fn census(&mut self, now: Millis) -> Result<Population> {
        self.call(|policy, store| policy.call_census(store, now)).map(Mirror::mirror)
    }

    fn status(&mut self, now: Millis) -> Result<String> {
        self.call(|policy, store| policy.call_status(store, now))
    }

    fn doubt_in(&mut self, now: Millis, value: &str) -> Result<Option<Doubt>> {
        self.call(|policy, store| policy.call_doubt_in(store, now, value)).map(Mirror::mirror)
    }
}
