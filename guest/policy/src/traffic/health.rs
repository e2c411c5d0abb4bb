//! Telling an outage from bad luck, and probing for its end.
//!
//! Calls that retry alone triple the load on a server that is down, and spend their
//! attempts before it is back. Here they wait, and one at a time finds out.

use std::collections::VecDeque;

use crate::queue::Queue;
use crate::{Millis, SECOND};

/// This many distinct calls, failing one after another, are an outage.
const OUTAGE_CALLS: usize = 5;
const FAILURES_KEPT: usize = 64;
const FIRST_PROBE: Millis = 250.0;
const SLOWEST_PROBE: Millis = SECOND;
/// How long an unanswered probe blocks the next.
const PROBE_PATIENCE: Millis = 2.0 * SECOND;
/// When nobody has asked for this long, the evidence is stale.
const MEMORY: Millis = 10.0 * SECOND;

#[derive(Default)]
pub struct Health {
    /// The calls that are held, best probe first.
    pub held: Queue,
    /// The attempts that have failed since the last healthy reply: their number, and their call.
    failures: VecDeque<(u64, u64)>,
    failed_at: Millis,
    outage: Option<Outage>,
}

#[derive(Clone, Copy)]
pub struct Outage {
    pub since: Millis,
    pub probe_at: Millis,
    interval: Millis,
    /// The probe's attempt number, and when it went.
    probe: Option<(u64, Millis)>,
}

impl Health {
    pub fn outage(&self, now: Millis) -> Option<Outage> {
        self.outage.filter(|outage| now < outage.probe_at + MEMORY)
    }

    /// Notes that attempt number `attempt` has gone. In an outage it is the probe.
    pub fn send(&mut self, attempt: u64, now: Millis) {
        self.outage = self.outage(now).map(|outage| Outage {
            probe_at: now + PROBE_PATIENCE,
            probe: Some((attempt, now)),
            ..outage
        });
    }

    pub fn fail(&mut self, attempt: u64, call: u64, now: Millis) {
        self.outage = self.outage(now);
        if self.failures.len() == FAILURES_KEPT {
            self.failures.pop_front();
        }
        self.failures.push_back((attempt, call));
        self.failed_at = now;
        match &mut self.outage {
            Some(outage) => {
                if let Some((_, sent_at)) = outage.probe.take_if(|(probe, _)| *probe == attempt) {
                    outage.interval = (2.0 * outage.interval).min(SLOWEST_PROBE);
                    outage.probe_at = sent_at + outage.interval;
                }
            }
            None if is_unbroken(&self.failures, attempt) => {
                self.outage = Some(Outage {
                    since: now,
                    probe_at: now + FIRST_PROBE,
                    interval: FIRST_PROBE,
                    probe: None,
                });
            }
            None => {}
        }
    }

    /// A slow reply to a request from before the trouble says nothing about now.
    pub fn succeed(&mut self, attempt: u64) {
        if self.failures.iter().any(|&(failed, _)| failed < attempt) {
            self.failures.clear();
            self.outage = None;
        }
    }

    pub fn forget_at(&self) -> Millis {
        let probed = self.outage.map_or(0.0, |outage| outage.probe_at);
        if self.failures.is_empty() { 0.0 } else { probed.max(self.failed_at) + MEMORY }
    }
}

/// Whether enough calls failed in an unbroken run around `attempt`, in the order of sending.
///
/// The order of replies would mislead: failures come back at once, and successes slowly.
fn is_unbroken(failures: &VecDeque<(u64, u64)>, attempt: u64) -> bool {
    let call_of =
        |wanted| failures.iter().find(|&&(attempt, _)| attempt == wanted).map(|&(_, call)| call);
    let run = (0..attempt).rev().map_while(call_of).chain((attempt..).map_while(call_of));
    let mut calls = Vec::new();
    for call in run {
        if !calls.contains(&call) {
            calls.push(call);
        }
    }
    calls.len() >= OUTAGE_CALLS
}
