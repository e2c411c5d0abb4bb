//! Playing a case in virtual time, through the real host and the real component.

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::join_all;
use reprise_host::{Builder, Event};
use tokio::time::{Instant, sleep_until, timeout};
use tower::{Layer, Service, service_fn};

use super::{Case, LATEST_MS, Reply, Script, Seen};
use crate::report::Report;

/// Where a request goes that has only a path.
pub const DEFAULT_ORIGIN: &str = "http://case.invalid";

/// A response that stalls for good has no end to wait for.
const LONGEST_BODY: Duration = Duration::from_secs(24 * 60 * 60);

/// What came of a case.
pub struct Played {
    /// All that happened, in order.
    pub timeline: Vec<Entry>,
    /// What each call came to.
    pub reports: Vec<Report>,
    /// The requests that the server saw.
    pub seen: Vec<Seen>,
}

impl Played {
    /// The policy's events, each with the index of its call.
    pub fn events(&self) -> impl Iterator<Item = (usize, &Event)> {
        self.timeline.iter().filter_map(|entry| match &entry.what {
            Happening::Event(event) => Some((entry.call, event)),
            Happening::Request { .. } => None,
        })
    }
}

/// One line of a timeline.
pub struct Entry {
    /// The time since the case began.
    pub at_ms: u64,
    /// Which call it is about, from 0.
    pub call: usize,
    /// What happened.
    pub what: Happening,
}

/// Something in a timeline.
pub enum Happening {
    /// A request went out.
    Request {
        /// Where to.
        origin: String,
        /// What it is to get.
        reply: Reply,
    },
    /// The policy decided something.
    Event(Event),
}

/// Plays `case` under `settings`, with no network and no waiting. Uploads are found in `folder`.
///
/// It makes a runtime of its own, so it must not be called from one.
pub fn play(case: &Case, settings: Builder, folder: &Path) -> Result<Played> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
    runtime.block_on(async {
        let (policy, script, started) =
            (settings.isolated().build()?, Script::new(&case.replies), Instant::now());
        let (sender, timeline) = mpsc::channel();
        let mut calls = Vec::new();
        for (call, planned) in case.all_calls().into_iter().enumerate() {
            let request = planned.build(DEFAULT_ORIGIN, folder);
            let request = request.with_context(|| format!("request {}", call + 1))?;
            let (sender, script) = (sender.clone(), script.clone());
            let note = move |what| {
                _ = sender.send(Entry { at_ms: started.elapsed().as_millis() as u64, call, what })
            };
            let note_event = note.clone();
            let server = service_fn(move |request| {
                let (script, note) = (script.clone(), note.clone());
                async move {
                    let seen = Seen::read(request).await?;
                    let (origin, reply) = (seen.origin.clone(), script.answer(seen));
                    note(Happening::Request { origin, reply: reply.clone() });
                    reply.give().await
                }
            });
            let client = policy
                .on_event(move |event| note_event(Happening::Event(event.clone())))
                .layer(server);
            calls.push((planned.at_ms, call, client, request));
        }

        // Calls that are due together are made in the order of the file.
        calls.sort_by_key(|&(at_ms, call, ..)| (at_ms, call));
        let mut running = Vec::new();
        for (at_ms, call, mut client, request) in calls {
            sleep_until(started + Duration::from_millis(at_ms)).await;
            let calling = client.call(request);
            running.push((
                call,
                tokio::spawn(async {
                    let result = calling.await;
                    let unread = Report::from(&crate::report::conclusion(&result));
                    timeout(LONGEST_BODY, Report::of(result)).await.unwrap_or(unread)
                }),
            ));
        }
        running.sort_by_key(|&(call, _)| call);
        let ending = join_all(running.into_iter().map(|(_, task)| task));
        let reports = timeout(Duration::from_millis(LATEST_MS), ending)
            .await
            .ok()
            .context("a call is still waiting after three years")?
            .into_iter()
            .collect::<Result<_, _>>()?;
        Ok(Played { timeline: timeline.try_iter().collect(), reports, seen: script.seen() })
    })
}
