//! Scoring a scenario from the server's ledger, and not from what the client believes.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::Write;

use reprise_cli::report::Report;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::scenario::Scenario;
use crate::world::{Attempt, Ledger};

/// Where benchmarks leave their scores, for the chart.
pub const RECORD: &str = "target/bench/scenarios.jsonl";

/// What one call came to, and when.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Timed {
    /// What the client was told.
    #[serde(flatten)]
    pub report: Report,
    /// When it was submitted.
    pub started_ms: f64,
    /// When it ended.
    pub ended_ms: f64,
}

/// What reprise must achieve, beyond its four promises.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target {
    /// Whether faults before processing may lose a message, which must then end `unknown`.
    pub may_lose: bool,
    /// How many calls may use up their attempts.
    pub exhausted: usize,
    /// The outcome of a call that the server refuses outright, in one request.
    pub refused: Option<&'static str>,
    /// The most 429s.
    pub throttled: Option<usize>,
    /// The longest finish, over the ideal.
    pub ratio: Option<f64>,
    /// The most requests in an outage, over the calls submitted in it.
    pub outage_load: Option<f64>,
    /// The longest call.
    pub slowest_ms: Option<f64>,
}

/// How a client did.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs)]
pub struct Score {
    pub calls: usize,
    pub delivered: usize,
    pub twice: usize,
    pub lost: usize,
    pub unknown: usize,
    pub out_of_order: usize,
    pub requests: usize,
    pub throttled: usize,
    pub finish_ms: f64,
    pub ratio: f64,
    pub outage_load: Option<f64>,
    pub slowest_ms: f64,
    pub summary: String,
}

/// A score, and what is wrong with it.
#[derive(Debug, Serialize)]
pub struct Verdict {
    /// The figures.
    pub score: Score,
    /// Broken promises, which no slow machine excuses.
    pub problems: Vec<String>,
    /// Missed targets, which depend on timing.
    pub misses: Vec<String>,
}

impl Scenario {
    /// Judges a run.
    pub fn judge(&self, ledger: &Ledger, results: &[Timed]) -> Verdict {
        let index: HashMap<_, _> = self
            .calls
            .iter()
            .enumerate()
            .map(|(index, call)| (call.text.trim_end(), index))
            .collect();
        let mut attempts = vec![Vec::new(); self.calls.len()];
        ledger
            .requests
            .iter()
            .for_each(|attempt| attempts[index[attempt.text.as_str()]].push(attempt));
        let (mut arrivals, mut latest, mut out_of_order) =
            (vec![0; self.calls.len()], HashMap::new(), 0);
        for delivery in &ledger.delivered {
            let call = index[delivery.text.as_str()];
            arrivals[call] += 1;
            let latest = latest.entry(&delivery.chat).or_insert(call);
            out_of_order += usize::from(self.is_ordered() && call < *latest);
            *latest = call.max(*latest);
        }

        let mut problems = Vec::new();
        if results.len() != self.calls.len() {
            problems.push(format!("{} results for {} calls", results.len(), self.calls.len()));
        }
        for (((call, result), attempts), &arrivals) in
            self.calls.iter().zip(results).zip(&attempts).zip(&arrivals)
        {
            let broken = self.broken_promise(&result.report.outcome, attempts, arrivals);
            problems.extend(broken.map(|problem| format!("{} {problem}", call.text.trim_end())));
        }
        problems.extend((out_of_order > 0).then(|| format!("{out_of_order} arrived out of order")));

        let longest = |time: fn(&Timed) -> f64| results.iter().map(time).fold(0.0, f64::max);
        let finish_ms = longest(|result| result.ended_ms);
        let mut score = Score {
            calls: self.calls.len(),
            delivered: arrivals.iter().filter(|&&count| count > 0).count(),
            twice: arrivals.iter().filter(|&&count| count > 1).count(),
            lost: arrivals.iter().filter(|&&count| count == 0).count(),
            unknown: results.iter().filter(|result| result.report.outcome == "unknown").count(),
            out_of_order,
            requests: ledger.requests.len(),
            throttled: ledger.requests.iter().filter(|attempt| attempt.status == Some(429)).count(),
            finish_ms,
            ratio: finish_ms / self.ideal_ms,
            outage_load: self.world.outage.map(|[from, until]| {
                let offered =
                    self.calls.iter().filter(|call| (from..until).contains(&call.at_ms)).count();
                ledger.requests.iter().filter(|attempt| attempt.status == Some(503)).count() as f64
                    / offered as f64
            }),
            slowest_ms: longest(|result| result.ended_ms - result.started_ms),
            summary: String::new(),
        };
        score.summary = self.summarise(&score);
        Verdict { misses: self.target.misses(&score), score, problems }
    }

    fn broken_promise(
        &self,
        outcome: &str,
        attempts: &[&Attempt],
        arrivals: usize,
    ) -> Option<String> {
        let is_early = |pair: &[&Attempt]| {
            pair[0].hint_ms.is_some_and(|hint| pair[1].seen.at_ms - pair[0].seen.at_ms < hint)
        };
        let had_doubt = attempts.iter().any(|attempt| {
            matches!(attempt.status, None | Some(502 | 503))
                && (attempt.status != Some(503) || self.provider != "telegram")
        });
        Some(match (outcome, arrivals) {
            (_, 2..) if self.is_ordered() => "arrived twice".into(),
            _ if attempts.windows(2).any(is_early) => "was retried before its hint".into(),
            _ if attempts.len() > 3 => format!("made {} requests", attempts.len()),
            _ if self
                .target
                .refused
                .is_some_and(|refused| (outcome, attempts.len()) != (refused, 1)) =>
            {
                format!("ended {outcome} after {} requests", attempts.len())
            }
            ("ok", 0) => "ended ok, and never arrived".into(),
            ("unknown", _) if !had_doubt => "ended unknown with no cause".into(),
            ("rejected" | "exhausted" | "deferred", 1..) if self.is_ordered() => {
                format!("ended {outcome}, but arrived")
            }
            _ => return None,
        })
    }

    fn summarise(&self, score: &Score) -> String {
        let Score {
            calls,
            delivered,
            twice,
            unknown,
            out_of_order,
            requests,
            throttled,
            ratio,
            slowest_ms,
            ..
        } = *score;
        if self.target.refused.is_some() {
            return format!("{requests} sent, back in {:.2} s", slowest_ms / 1e3);
        }
        let counts = [
            (twice, "twice"),
            (out_of_order, "out of order"),
            (unknown, "unknown"),
            (throttled, "× 429"),
        ];
        let mut parts = vec![format!("{delivered} of {calls}")];
        parts.extend(
            counts
                .into_iter()
                .filter(|&(count, _)| count > 0)
                .map(|(count, what)| format!("{count} {what}")),
        );
        parts.extend(
            self.target.ratio.filter(|_| delivered == calls).map(|_| format!("{ratio:.2}× ideal")),
        );
        parts.extend(
            score
                .outage_load
                .map(|load| format!("{load:.2}× load, slowest {:.1} s", slowest_ms / 1e3)),
        );
        parts.join(", ")
    }

    /// Keeps a score for the chart.
    pub fn record(&self, client: &str, score: &Score) -> std::io::Result<()> {
        let path = crate::in_repo(RECORD);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let line =
            format!("{}\n", json!({ "scenario": self.name, "client": client, "score": score }));
        OpenOptions::new().create(true).append(true).open(path)?.write_all(line.as_bytes())
    }
}

impl Target {
    fn misses(&self, score: &Score) -> Vec<String> {
        let most_lost = if self.refused.is_some() {
            score.calls
        } else if self.may_lose {
            score.unknown
        } else {
            self.exhausted
        };
        let figures = [
            ("lost", score.lost as f64, Some(most_lost as f64)),
            ("429s", score.throttled as f64, self.throttled.map(|most| most as f64)),
            ("time over ideal", score.ratio, self.ratio),
            ("load in the outage", score.outage_load.unwrap_or(0.0), self.outage_load),
            ("slowest call in ms", score.slowest_ms, self.slowest_ms),
        ];
        let missed = figures.into_iter().filter_map(|(what, figure, most)| {
            most.filter(|&most| figure > most)
                .map(|most| format!("{what}: {figure:.3}, above {most}"))
        });
        missed.collect()
    }
}
