//! Spacing calls out after refusals that no header explains.
//!
//! The rate is the provider's published one, or else it is found: a limit's bucket
//! is empty at every refusal, so what got through between two of them is its rate.

use super::Rate;
use crate::{MINUTE, Millis, SECOND};

/// Rates are calls a second.
const SLOWEST: f64 = 0.2;
const LOWEST_GUESS: f64 = 4.0;
/// What each paced call adds to the rate: a share of it each second.
const SEARCHING_GAIN: f64 = 0.8;
const RECOVERING_GAIN: f64 = 0.15;
const SETTLED_GAIN: f64 = 0.03;
/// With no refusal for this long, the limit has probably risen.
const SETTLED_FOR: Millis = 15.0 * SECOND;
/// Timers run late, and the lateness must not add up.
const LATENESS: Millis = 2.0;
/// A published rate is kept a little short, since the network bunches requests together.
const MARGIN: f64 = 0.995;
const IDLE: Millis = MINUTE;

#[derive(Default)]
pub struct Pace {
    /// Calls sent and not refused, fading over a second.
    recent: f64,
    recent_at: Millis,
    /// Who was last refused, and when.
    refused: Option<(u64, Millis)>,
    spacing: Option<Spacing>,
}

struct Spacing {
    rate: f64,
    next_at: Millis,
    /// How far `next_at` may lag, which is how large a burst may be.
    slack: Millis,
    /// Zero for a published rate.
    gain: f64,
    /// The rate that headers claim, which there is no point in passing.
    declared: f64,
    cut_at: Millis,
    sent_since_cut: f64,
    /// What the last cut was worked out from. Refusals still on their way refine it.
    evidence: Evidence,
}

#[derive(Clone, Copy)]
enum Evidence {
    /// The first refusal: all that is known is the burst that got through.
    Burst,
    Span {
        accepted: f64,
        seconds: f64,
        refused_at_rate: f64,
    },
}

/// One refusal.
#[derive(Clone, Copy)]
pub struct Refusal {
    pub sent_at: Millis,
    /// The call or the lane. One that is refused again and again proves no limit.
    pub source: u64,
    /// Whether other calls are under way, so that one refusal is enough.
    pub crowded: bool,
    /// The rate that headers claim, if any do.
    pub declared: Option<f64>,
    /// For how long the limit is known to fill while calls are held. They may make that up.
    pub saved: Millis,
}

impl Pace {
    pub fn ready_at(&self, now: Millis, count: usize) -> Millis {
        match &self.spacing {
            Some(spacing) if now < spacing.next_at + IDLE => {
                spacing.next_at + (count - 1) as f64 * spacing.interval()
            }
            _ => now,
        }
    }

    pub fn spend(&mut self, now: Millis) {
        self.count(now, 1.0);
        self.spacing.take_if(|spacing| now >= spacing.next_at + IDLE);
        let Some(spacing) = &mut self.spacing else { return };
        // Only a rate that is being used up is tested by not being refused.
        if now - spacing.next_at < spacing.interval().max(LATENESS) && spacing.gain > 0.0 {
            let gain = match spacing.evidence {
                _ if now - spacing.cut_at > SETTLED_FOR => SEARCHING_GAIN,
                Evidence::Span { refused_at_rate, .. } if spacing.rate < 0.8 * refused_at_rate => {
                    RECOVERING_GAIN
                }
                _ => spacing.gain,
            };
            spacing.rate = (spacing.rate + gain.min(spacing.rate / 5.0)).min(spacing.declared);
        }
        spacing.next_at = spacing.next_at.max(now - spacing.slack) + spacing.interval();
        spacing.sent_since_cut += 1.0;
    }

    /// Keeps to a published rate, or to less if that too is refused straight away.
    pub fn keep_to(&mut self, published: Rate, hint: Option<Millis>, now: Millis) {
        let rate = match &self.spacing {
            Some(spacing) if spacing.sent_since_cut <= 3.0 && now < spacing.next_at => {
                (0.8 * spacing.rate).max(SLOWEST)
            }
            Some(spacing) if now < spacing.next_at + IDLE => spacing.rate,
            _ => MARGIN * SECOND / published.interval,
        };
        let slack = ((published.burst - 1.0) * published.interval).max(LATENESS);
        let next_at = now + hint.unwrap_or(f64::INFINITY).min(SECOND / rate);
        self.spacing = Some(Spacing { next_at, slack, gain: 0.0, ..Spacing::new(rate, now) });
    }

    pub fn find_from(&mut self, refusal: Refusal, now: Millis) {
        self.count(now, -1.0);
        let previous = self.refused.replace((refusal.source, now));
        let is_repeated = previous
            .is_some_and(|(source, at)| source != refusal.source && now - at < 10.0 * SECOND);
        let spacing = match &mut self.spacing {
            Some(spacing) if refusal.sent_at <= spacing.cut_at => {
                if let Evidence::Span { accepted, .. } = &mut spacing.evidence {
                    *accepted -= 1.0;
                }
                spacing
            }
            Some(spacing) => {
                let evidence = Evidence::Span {
                    accepted: spacing.sent_since_cut - 1.0,
                    seconds: (now - spacing.cut_at) / SECOND,
                    refused_at_rate: spacing.rate,
                };
                *spacing = Spacing { evidence, ..Spacing::new(spacing.rate, now) };
                spacing
            }
            None if refusal.crowded || is_repeated => {
                // Headers that flatter are usually right about the rate, and wrong about the burst.
                let gain = if refusal.declared.is_some() { SETTLED_GAIN } else { SEARCHING_GAIN };
                self.spacing.insert(Spacing { gain, ..Spacing::new(LOWEST_GUESS, now) })
            }
            None => return,
        };
        let rate = match spacing.evidence {
            Evidence::Burst => refusal.declared.unwrap_or(self.recent.max(LOWEST_GUESS)),
            Evidence::Span { accepted, seconds, refused_at_rate } => {
                (accepted / seconds).max(0.5 * refused_at_rate).min(0.9 * refused_at_rate)
            }
        };
        spacing.declared = refusal.declared.unwrap_or(f64::INFINITY);
        spacing.rate = rate.max(SLOWEST).min(spacing.declared);
        spacing.next_at = spacing.cut_at + spacing.interval();
        spacing.slack = spacing.slack.max(refusal.saved);
    }

    pub fn forget_at(&self) -> Millis {
        let refused = self.refused.map_or(0.0, |(_, at)| at + 10.0 * SECOND);
        self.spacing.as_ref().map_or(refused, |spacing| spacing.next_at + IDLE)
    }

    fn count(&mut self, now: Millis, change: f64) {
        if self.recent > 0.0 {
            self.recent *= ((self.recent_at - now) / SECOND).exp();
        }
        (self.recent, self.recent_at) = ((self.recent + change).max(0.0), now);
    }
}

impl Spacing {
    fn new(rate: f64, now: Millis) -> Self {
        Self {
            rate,
            next_at: now + SECOND / rate,
            slack: LATENESS,
            gain: SETTLED_GAIN,
            declared: f64::INFINITY,
            cut_at: now,
            sent_since_cut: 0.0,
            evidence: Evidence::Burst,
        }
    }

    fn interval(&self) -> Millis {
        SECOND / self.rate
    }
}
