//! Limits that take more than a header's name to read.

use crate::hint::{self, Hint};
use crate::traffic::Reading;
use crate::wire::{Headers, Json, cut};
use crate::{DelaySource, SECOND};

/// `ratelimit-header`: the tightest limit in `RateLimit: "name";r=5;t=30`, with its quota from
/// `RateLimit-Policy`. An earlier draft has one limit, as `limit=10, remaining=5, reset=30`.
pub fn read_ratelimit(headers: &Headers) -> Option<Reading> {
    let first = headers.get("ratelimit")?;
    let parameter = |parameters: &str, wanted: &str| {
        let mut pairs = parameters.split([';', ',']).map(|pair| cut(pair.trim_ascii(), b'='));
        pairs.find(|(name, _)| *name == wanted).and_then(|(_, value)| hint::number(value))
    };
    if let Some(remaining) = parameter(first, "remaining") {
        return Some(Reading::window(
            parameter(first, "limit"),
            remaining,
            parameter(first, "reset")? * SECOND,
        ));
    }
    let items =
        |header| headers.all(header).flat_map(|list| list.split(',')).map(|item| cut(item, b';'));
    let readings = items("ratelimit").filter_map(|(name, state)| {
        let policy = items("ratelimit-policy").find(|(other, _)| other.trim() == name.trim());
        let policy = policy.map_or("", |(_, parameters)| parameters);
        let reset = parameter(state, "t").or_else(|| parameter(policy, "w"))?;
        Some(Reading::window(parameter(policy, "q"), parameter(state, "r")?, reset * SECOND))
    });
    readings.min_by(|a, b| a.remaining.total_cmp(&b.remaining).then(b.reset.total_cmp(&a.reset)))
}

/// `shopify-cost`: the time until the bucket holds the points that a GraphQL query asked for.
pub fn read_query_cost(body: Json) -> Option<Hint> {
    let cost = body.get("extensions").get("cost");
    let bucket = cost.get("throttleStatus");
    let lacking =
        cost.get("requestedQueryCost").number()? - bucket.get("currentlyAvailable").number()?;
    let rate = bucket.get("restoreRate").number().filter(|&rate| rate > 0.0)?;
    Hint::new(lacking / rate * SECOND, DelaySource::Body)
}
