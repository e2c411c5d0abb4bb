//! The control law against kinds of server, in virtual time.
//!
//! Each world is played twice: by traffic control, and by an ideal client that sees the
//! server's state for free. `SEEDS=1..200` plays more seeds, and `ONLY=name` one family.

mod client;
mod families;
mod promises;
mod server;
mod world;

use std::ops::Range;

use serde_json::json;

use self::client::{Client, Played};
use self::world::{Dice, World};
use crate::settings::Retry;

/// A run, beside the ideal client's.
#[derive(Clone, Copy, Debug, Default)]
struct Score {
    /// The calls that succeeded, over the ideal's.
    done: f64,
    /// A batch's finish, or a flow's mean time for a call, over the ideal's.
    time: f64,
    /// Failed requests for each call, beyond the ideal's.
    waste: f64,
}

fn score(world: &World, attempts: u32) -> Score {
    let settings = Retry { attempts, ..Retry::default() };
    let [ideal, real] =
        [Client::ideal(world, settings), Client::new(world, settings)].map(Client::play);
    let time = |played: &Played| if world.is_flow() { played.mean_time() } else { played.finish() };
    Score {
        done: (real.succeeded() as f64 / ideal.succeeded() as f64).min(1.0),
        time: time(&real) / time(&ideal),
        waste: (real.failed as f64 - ideal.failed as f64) / world.jobs.len() as f64,
    }
}

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else { return usual };
    let (from, to) = text.split_once("..").expect("SEEDS is a range, such as 1..200");
    from.parse().unwrap()..to.parse().unwrap()
}

/// Prints the mean of some scores, and the worst. Returns the mean.
fn summarise(name: &str, scores: &[(u64, Score)]) -> Score {
    let mean = |figure: fn(&Score) -> f64| {
        scores.iter().map(|(_, score)| figure(score)).sum::<f64>() / scores.len() as f64
    };
    let worst = |figure: fn(&Score) -> f64| {
        let (seed, score) =
            scores.iter().max_by(|a, b| figure(&a.1).total_cmp(&figure(&b.1))).unwrap();
        format!("{:.3} at {seed}", figure(score).abs())
    };
    let (done, time, waste) =
        (mean(|score| score.done), mean(|score| score.time), mean(|score| score.waste));
    let worst = [worst(|score| -score.done), worst(|score| score.time), worst(|score| score.waste)];
    println!(
        "{name:20} done {done:.4}  time {time:.3}  waste {waste:.3}  worst: {}",
        worst.join(", ")
    );
    Score { done, time, waste }
}

fn assert_families_meet_their_bounds(attempts: u32, least_done: f64, seeds: Range<u64>) {
    let only = std::env::var("ONLY").ok();
    let mut missed = Vec::new();
    for (name, family) in
        families::ALL.iter().filter(|(name, _)| only.as_ref().is_none_or(|only| only == name))
    {
        let worlds = seeds.clone().map(|seed| (seed, family(&mut Dice::new(seed))));
        let scores: Vec<_> = worlds.map(|(seed, world)| (seed, score(&world, attempts))).collect();
        let (mean, bounds) = (summarise(name, &scores), family(&mut Dice::new(0)).bounds);
        if mean.done < bounds.done.max(least_done)
            || mean.time > bounds.time
            || mean.waste > bounds.waste
        {
            missed.push(name);
        }
    }
    assert!(missed.is_empty(), "out of bounds: {missed:?}");
}

#[test]
fn every_family_gets_through_nearly_as_well_as_the_ideal_client() {
    assert_families_meet_their_bounds(3, 0.0, seeds(1..6));
}

#[test]
fn with_eight_attempts_no_call_is_lost() {
    assert_families_meet_their_bounds(8, 1.0, seeds(6..9));
}

#[test]
fn random_mixtures_get_through() {
    let play = |seed| {
        let world = families::mixture(&mut Dice::new(seed));
        let score = score(&world, 3);
        if score.done < 0.99 || score.time > 1.3 || score.waste > 0.3 {
            println!("seed {seed}: {score:.3?} {}", world.describe());
        }
        (seed, score)
    };
    let mean = summarise("mixtures", &seeds(0..60).map(play).collect::<Vec<_>>());
    assert!(mean.done > 0.997 && mean.time < 1.15 && mean.waste < 0.12, "{mean:?}");
}

/// The benchmark plays the same worlds through the JS package and its peers.
#[test]
#[ignore = "it only writes the file that WORLDS names"]
fn export_worlds() {
    let export = |world: World| {
        let ideal = Client::ideal(&world, Retry::default()).play();
        let time = if world.is_flow() { ideal.mean_time() } else { ideal.finish() };
        let ideal = json!({ "succeeded": ideal.succeeded(), "failed": ideal.failed, "time": time, "finish": ideal.finish() });
        json!({ "world": world, "ideal": ideal })
    };
    let draw = |family: families::Family| {
        seeds(1_001..1_004).map(|seed| export(family(&mut Dice::new(seed)))).collect::<Vec<_>>()
    };
    let worlds: Vec<_> = families::ALL.iter().map(|&(name, family)| (name, draw(family))).collect();
    std::fs::write(std::env::var("WORLDS").unwrap(), serde_json::to_string(&worlds).unwrap())
        .unwrap();
}
