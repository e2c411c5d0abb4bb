//! The policy linked into this program, with no component around it.

use reprise_policy::{
    CallId, ClientId, Doubt, Engine, Entry, Failure, Flow, Millis, Population, Settings, Swapped,
    Turn,
};

use crate::Exports;

type Result<T> = std::result::Result<T, crate::Trapped>;

// The engine's own methods take precedence over the trait's, so none of these calls itself.
impl Exports for Engine {
    fn add_client(&mut self, settings: &Settings) -> Result<ClientId> {
        Ok(self.add_client(settings))
    }

    fn remove_client(&mut self, client: ClientId) -> Result<()> {
        self.remove_client(client);
        Ok(())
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
        self.enter(call, now, [method, url, headers].map(String::from), client);
        Ok(())
    }

    fn arrive(&mut self, call: CallId, text: &str, size: u32, complete: bool) -> Result<()> {
        self.arrive(call, text.into(), size, complete);
        Ok(())
    }

    fn found(&mut self, call: CallId, offsets: &[u32]) -> Result<()> {
        self.found(call, offsets);
        Ok(())
    }

    fn supply(&mut self, call: CallId, texts: &[String]) -> Result<()> {
        self.supply(call, texts.into());
        Ok(())
    }

    fn stored(&mut self, call: CallId, swapped: Swapped) -> Result<()> {
        self.stored(call, swapped);
        Ok(())
    }

    fn fork(&mut self, call: CallId, second: CallId) -> Result<()> {
        self.fork(call, second);
        Ok(())
    }

    fn resume(&mut self, call: CallId, sent_at: Millis, nonce: Option<String>) -> Result<()> {
        self.resume(call, sent_at, nonce);
        Ok(())
    }

    fn redirected(&mut self, call: CallId) -> Result<()> {
        self.redirected(call);
        Ok(())
    }

    fn observe(&mut self, call: CallId, now: Millis, status: u16, headers: &str) -> Result<()> {
        self.observe(call, now, status, headers);
        Ok(())
    }

    fn fail(&mut self, call: CallId, failure: Failure) -> Result<()> {
        self.fail(call, failure);
        Ok(())
    }

    fn next(&mut self, call: CallId, now: Millis) -> Result<Turn> {
        Ok(self.next(call, now))
    }

    fn cancel(&mut self, call: CallId, now: Millis) -> Result<Turn> {
        Ok(self.cancel(call, now))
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
        Ok(self.begin(
            call,
            now,
            [method, url, headers].map(String::from),
            text.into(),
            size,
            client,
        ))
    }

    fn finish(&mut self, call: CallId, now: Millis, status: u16, headers: &str) -> Result<bool> {
        Ok(self.finish(call, now, status, headers))
    }

    fn relay(
        &mut self,
        call: CallId,
        now: Millis,
        waited: Millis,
        text: &str,
        flow: Flow,
    ) -> Result<i32> {
        Ok(self.relay(call, now, waited, text, flow))
    }

    fn share(&mut self, now: Millis, all: bool) -> Result<Vec<Entry>> {
        Ok(self.share(now, all))
    }

    fn merge(&mut self, now: Millis, entries: &[Entry]) -> Result<Vec<CallId>> {
        Ok(self.merge(now, entries))
    }

    fn close(&mut self, client: ClientId) -> Result<Vec<CallId>> {
        Ok(self.close(client))
    }

    fn census(&mut self, now: Millis) -> Result<Population> {
        Ok(self.census(now))
    }

    fn status(&mut self, now: Millis) -> Result<String> {
        Ok(self.status(now))
    }

    fn doubt_in(&mut self, now: Millis, value: &str) -> Result<Option<Doubt>> {
        Ok(self.doubt_in(now, value))
    }
}
