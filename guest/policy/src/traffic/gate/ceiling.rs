//! The ceilings that the user states, and their division among the engines of a fleet.

use super::window::Window;
use super::{Ask, Delay};
use crate::settings::Retry;
use crate::traffic::Limit;
use crate::{MINUTE, Millis, SECOND};

/// A minute, and a margin for requests that the network bunches together.
const SPAN: Millis = MINUTE + 50.0;
/// Timers run late, and the lateness must not add up.
const LATENESS: Millis = 5.0;
/// How long a claim takes to reach the other engines, which read their store four times a second.
const PROPAGATION: Millis = 300.0;

/// An amount for each minute, spread evenly, and never exceeded in any minute.
#[derive(Default)]
struct Meter {
    window: Window,
    next_at: Millis,
}

impl Meter {
    fn ready_at(&self, per_minute: f64, amount: f64) -> Millis {
        self.window.ready_at(per_minute, amount).max(self.next_at)
    }

    fn commit(&mut self, per_minute: f64, amount: f64, now: Millis) {
        self.window.commit(amount, SPAN, now);
        let start = if now - self.next_at <= LATENESS { self.next_at } else { now };
        self.next_at = start + MINUTE * amount / per_minute;
    }
}

/// Another engine's word that it has calls under this ceiling.
#[derive(Clone, Copy)]
pub struct Claim {
    pub engine: u64,
    pub in_flight: u32,
    pub until: Millis,
}

#[derive(Default)]
pub struct Ceiling {
    requests: Meter,
    tokens: Meter,
    claims: Vec<Claim>,
    /// This engine's name, and from and until when the others know that it has calls here.
    own_claim: Option<(u64, Millis, Millis)>,
}

impl Ceiling {
    /// How long a claim lasts unless it is renewed.
    pub const CLAIM_LIFE: Millis = 2.0 * SECOND;

    pub fn is_set(settings: &Retry) -> bool {
        settings
            .max_in_flight
            .min(settings.requests_per_minute)
            .min(settings.tokens_per_minute)
            .is_finite()
    }

    fn others(&self, now: Millis) -> impl Iterator<Item = &Claim> {
        self.claims.iter().filter(move |claim| claim.until > now)
    }

    /// The meters that count this call, each with this engine's share and the call's amount.
    fn shares(&self, ask: &Ask) -> [Option<(f64, f64)>; 2] {
        let engines = 1.0 + self.others(ask.now).count() as f64;
        [(ask.settings.requests_per_minute, 1.0), (ask.settings.tokens_per_minute, ask.tokens())]
            .map(|(most, amount)| {
                (most.is_finite() && amount > 0.0).then_some((most / engines, amount))
            })
    }

    /// This engine's part of `most` calls in flight. What does not divide goes to the lowest names.
    fn slots(&self, most: f64, now: Millis) -> f64 {
        let own = self.own_claim.map_or(0, |(engine, ..)| engine);
        let engines = 1.0 + self.others(now).count() as f64;
        let before = self.others(now).filter(|claim| claim.engine < own).count() as f64;
        let taken: f64 = self.others(now).map(|claim| f64::from(claim.in_flight)).sum();
        ((most - before) / engines).ceil().min(most - taken)
    }

    pub fn delay(&self, ask: &Ask) -> Option<Delay> {
        let most = ask.settings.max_in_flight;
        let is_full = f64::from(ask.in_flight) + f64::from(ask.count) > self.slots(most, ask.now);
        let lapse = self.others(ask.now).map(|claim| claim.until).fold(f64::INFINITY, f64::min);
        let slots = is_full.then(|| Delay::pacing(lapse, Limit::in_flight(most, "setting")));
        let [requests, tokens] = self.shares(ask);
        let requests = requests.map(|(share, amount)| {
            let until = ask.if_first(self.requests.ready_at(share, amount));
            Delay::pacing(until, Limit::requests(share * SECOND / MINUTE, "setting"))
        });
        let tokens = tokens.map(|(share, amount)| {
            let until = ask.if_first(self.tokens.ready_at(share, amount));
            Delay::pacing(until, Limit::tokens(share * SECOND / MINUTE, "setting"))
        });
        let heard = self.own_claim.map(|(_, from, _)| Delay {
            until: from,
            reason: crate::Reason::Pacing,
            limit: None,
        });
        ask.longest([slots, requests, tokens, heard])
    }

    pub fn commit(&mut self, ask: &Ask) {
        let shares = self.shares(ask);
        for (meter, share) in [&mut self.requests, &mut self.tokens].into_iter().zip(shares) {
            if let Some((share, amount)) = share {
                meter.commit(share, amount, ask.now);
            }
        }
    }

    /// Makes or renews this engine's claim. Returns whether it is new.
    pub fn claim(&mut self, engine: u64, now: Millis) -> bool {
        let standing = self.own_claim.filter(|&(.., until)| until > now);
        let from = standing.map_or(now + PROPAGATION, |(_, from, _)| from);
        self.own_claim = Some((engine, from, now + Self::CLAIM_LIFE));
        standing.is_none()
    }

    pub fn claimed_until(&self, now: Millis) -> Option<Millis> {
        self.own_claim.map(|(.., until)| until).filter(|&until| until > now)
    }

    /// Whether what it has sent still counts against the even spread.
    pub fn is_paying(&self, now: Millis) -> bool {
        self.requests.next_at.max(self.tokens.next_at) > now
    }

    pub fn merge(&mut self, claim: Claim, now: Millis) {
        self.claims.retain(|other| other.engine != claim.engine && other.until > now);
        self.claims.push(claim);
    }

    pub fn forget_at(&self) -> Millis {
        let meters =
            [&self.requests, &self.tokens].map(|meter| meter.window.forget_at().max(meter.next_at));
        let own = self.own_claim.map(|(.., until)| until);
        self.claims.iter().map(|claim| claim.until).chain(meters).chain(own).fold(0.0, f64::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::key::Key;
    use crate::traffic::{Demand, Rules};

    fn times(settings: Retry, tokens: &[f64]) -> Vec<Millis> {
        let (mut ceiling, mut now) = (Ceiling::default(), 1_000.0);
        let send = |&input: &f64| {
            let mut demand = Demand::new(Key(1), Key(2), Rules::default());
            demand.cost.input = input;
            now =
                ceiling.delay(&Ask::new(&demand, &settings, now)).map_or(now, |delay| delay.until);
            ceiling.commit(&Ask::new(&demand, &settings, now));
            now - 1_000.0
        };
        tokens.iter().map(send).collect()
    }

    #[test]
    fn calls_are_spread_evenly_and_no_minute_holds_too_much() {
        let requests = |most| Retry { requests_per_minute: most, ..Retry::default() };
        let tokens = Retry { tokens_per_minute: 600.0, ..Retry::default() };
        let cases: [(_, _, &[f64], &[Millis]); 5] = [
            ("requests", requests(3.0), &[0.0; 4], &[0.0, 20e3, 40e3, 60_050.0]),
            ("under one a minute", requests(0.5), &[0.0; 2], &[0.0, 120e3]),
            ("tokens", tokens, &[100.0, 200.0, 100.0], &[0.0, 10e3, 30e3]),
            ("a large call waits for room", tokens, &[100.0, 550.0], &[0.0, 60_050.0]),
            ("one above the ceiling goes alone", tokens, &[1_200.0, 1.0], &[0.0, 120e3]),
        ];
        for (case, settings, amounts, expected) in cases {
            assert_eq!(times(settings, amounts), expected, "{case}");
        }
    }

    #[test]
    fn a_fleet_divides_the_calls_in_flight() {
        let cases: [(_, &[(u64, u32)], _); 4] = [
            ("alone", &[], 10.0),
            ("the lowest name of three", &[(6, 0), (7, 0)], 4.0),
            ("the highest", &[(1, 0), (2, 0)], 3.0),
            ("another has yet to come down to its share", &[(1, 8)], 2.0),
        ];
        for (case, others, expected) in cases {
            let mut ceiling = Ceiling::default();
            ceiling.claim(5, 0.0);
            for &(engine, in_flight) in others {
                ceiling.merge(Claim { engine, in_flight, until: 1.0 }, 0.0);
            }
            assert_eq!(
                (ceiling.slots(10.0, 0.0), ceiling.slots(10.0, 1.0)),
                (expected, 10.0),
                "{case}"
            );
        }
    }
}
