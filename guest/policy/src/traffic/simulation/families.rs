//! Kinds of server. Each draws its numbers from a seed.

use super::world::Hint::{Exact, None as Mute, Seconds};
use super::world::{Api, Counts, Dice, Shape, World};

pub type Family = fn(&mut Dice) -> World;

/// A server that states its limit leaves less excuse.
const TOLD: f64 = 1.05;
const WASTE: f64 = 0.15;

fn bucket(per_second: f64, seconds: f64) -> Shape {
    Shape::Bucket { per_second, depth: (per_second * seconds).max(1.0) }
}

/// Two and a half minutes of work for a bucket that is so many seconds deep.
fn bucket_batch(seconds: f64, dice: &mut Dice) -> World {
    let rate = dice.whole(4, 12);
    World::batch(150.0 * rate, dice).limited(bucket(rate, seconds), Mute, None)
}

/// A batch that needs five windows of a minute.
fn window_batch(dice: &mut Dice) -> World {
    let (amount, phase) = (dice.whole(100, 400), dice.between(0.0, 59e3));
    World::batch(4.6 * amount, dice).limited(Shape::Fixed { amount, span: 60e3, phase }, Mute, None)
}

/// Prompts of 700 bytes to 100 kB, against a limit on tokens for each minute.
fn prompts(dice: &mut Dice) -> World {
    let (limit, bytes_per_token) =
        (bucket(dice.whole(4, 8) * 1e5 / 60.0, 60.0), dice.between(2.5, 4.5));
    World::batch(500.0, dice).limited(limit, Mute, None).each(|job| {
        job.bytes = dice.scale(700.0, 1e5).round();
        job.charge = job.bytes / bytes_per_token + job.max_tokens;
    })
}

fn anthropic(count: f64, counts: Counts, dice: &mut Dice) -> World {
    let limit = bucket(dice.whole(8, 16) * 1e4 / 60.0, 60.0);
    World::batch(count, dice)
        .at(Api::Anthropic)
        .limited(limit, Seconds, Some(counts))
        .within(TOLD, WASTE)
}

fn in_flight(status: u16, slowest: f64, dice: &mut Dice) -> World {
    let most = dice.whole(5, 40);
    World {
        most_in_flight: Some(most),
        status,
        ..World::batch(25.0 * most, dice).taking(2e3, slowest, dice)
    }
}

fn told(world: World, counts: Counts) -> World {
    world
        .with_limit(|limit| (limit.hint, limit.headers) = (Exact, Some(counts)))
        .within(TOLD, WASTE)
}

fn flow(dice: &mut Dice) -> World {
    World::batch(1_500.0, dice).spaced(100.0)
}

pub const ALL: &[(&str, Family)] = &[
    ("healthy", |dice| World::batch(dice.whole(1_000, 2_000), dice).taking(10e3, 30e3, dice)),
    ("bucket", |dice| told(bucket_batch(dice.whole(1, 10), dice), Counts::Requests)),
    ("bucket-mute", |dice| bucket_batch(dice.whole(1, 5), dice)),
    ("bucket-hinted", |dice| {
        bucket_batch(dice.whole(1, 5), dice).with_limit(|limit| limit.hint = Seconds)
    }),
    ("no-burst", |dice| bucket_batch(0.0, dice).within(1.3, WASTE)),
    // Twenty seconds of work, every forty seconds.
    ("bursts", |dice| {
        let world = bucket_batch(2.0, dice);
        let size = world.jobs.len() as u64 * 2 / 15;
        world.each(|job| job.due = (job.resource / size) as f64 * 40e3).within(1.25, WASTE)
    }),
    ("minute-window", |dice| {
        window_batch(dice).with_limit(|limit| limit.hint = Seconds).within(TOLD, WASTE)
    }),
    ("minute-window-mute", window_batch),
    ("sliding-minute", |dice| {
        let amount = dice.whole(100, 400);
        World::batch(4.6 * amount, dice)
            .limited(Shape::Sliding { amount, span: 60e3 }, Seconds, None)
            .within(TOLD, WASTE)
    }),
    // The whole batch is out before the first refusal is back.
    ("slow-refusals", |dice| {
        World { refusal_time: dice.between(1e3, 3e3), ..bucket_batch(2.0, dice) }.within(1.1, 1.1)
    }),
    ("refusals-count", |dice| {
        bucket_batch(5.0, dice)
            .with_limit(|limit| limit.charges_refusals = true)
            .within(1.15, WASTE)
    }),
    ("limit-moves", |dice| {
        let rate = dice.whole(3, 6);
        let world = World::batch(360.0 * rate, dice).limited(bucket(rate, 2.0), Mute, None);
        world
            .with_limit(|limit| limit.changes = vec![(60e3, 4.0), (120e3, 1.0)])
            .within(1.15, WASTE)
    }),
    // Another tenant takes a changing share of the key's limit.
    ("neighbour", |dice| {
        let rate = dice.whole(8, 16);
        let changes =
            (0..60).map(|turn| (f64::from(turn) * 20e3, dice.between(0.2, 1.0))).collect();
        let world = World::batch(100.0 * rate, dice).limited(bucket(rate, 5.0), Mute, None);
        told(world, Counts::Requests).with_limit(|limit| limit.changes = changes)
    }),
    ("tokens-mixed", |dice| told(prompts(dice), Counts::Tokens)),
    ("tokens-mute", |dice| prompts(dice).within(1.1, 0.3)),
    // Most of each prompt is read from a cache, which the limit does not count.
    ("tokens-cached", |dice| {
        anthropic(600.0, Counts::InputTokens, dice)
            .each(|job| (job.bytes, job.charge) = (60e3, dice.between(300.0, 1_500.0)))
    }),
    // Output is charged as it is made, far below `max_tokens`.
    ("tokens-output", |dice| {
        anthropic(1_200.0, Counts::OutputTokens, dice).each(|job| {
            job.charge = dice.between(100.0, 700.0);
            (job.max_tokens, job.work) = (8_192.0, 500.0 + 12.0 * job.charge);
        })
    }),
    ("in-flight-429", |dice| in_flight(429, 12e3, dice)),
    ("in-flight-503", |dice| in_flight(503, 12e3, dice)),
    ("in-flight-streams", |dice| World { streams: true, ..in_flight(429, 30e3, dice) }),
    ("in-flight-outage", |dice| {
        in_flight(429, 12e3, dice).down(40e3, dice.between(60e3, 120e3), Some(503)).within(1.1, 0.3)
    }),
    ("queueing", |dice| {
        let workers = dice.whole(4, 16);
        World {
            queue: Some((workers, 60e3)),
            ..World::batch(80.0 * workers, dice).taking(2e3, 6e3, dice)
        }
        .within(1.15, 1.0)
    }),
    ("random-429", |dice| {
        flow(dice).unlucky(dice.between(0.1, 0.3), 429, dice).within(1.25, WASTE)
    }),
    ("rare-429", |dice| {
        World::batch(1_000.0, dice)
            .taking(5e3, 15e3, dice)
            .unlucky(dice.between(0.01, 0.04), 429, dice)
            .within(1.25, WASTE)
    }),
    ("brownout", |dice| flow(dice).unlucky(dice.between(0.2, 0.5), 503, dice).within(1.25, WASTE)),
    ("noisy-trickle", |dice| {
        World::batch(300.0, dice)
            .spaced(2e3)
            .unlucky(dice.between(0.1, 0.3), 429, dice)
            .within(1.25, WASTE)
    }),
    ("noisy-batch", |dice| {
        World::batch(1_000.0, dice)
            .taking(5e3, 15e3, dice)
            .unlucky(dice.between(0.1, 0.3), 429, dice)
            .within(1.4, WASTE)
    }),
    ("noisy-bucket", |dice| {
        bucket_batch(3.0, dice)
            .unlucky(dice.between(0.03, 0.12), 429, dice)
            .within(1.2, 0.25)
            .losing(0.005)
    }),
    ("noisy-in-flight", |dice| {
        in_flight(429, 12e3, dice)
            .unlucky(dice.between(0.03, 0.12), 503, dice)
            .within(1.2, 0.25)
            .losing(0.005)
    }),
    // Runs of prompts that always fail, among healthy ones.
    ("poison", |dice| {
        let run = dice.whole(6, 12) as u64;
        World { luck_status: 500, ..flow(dice) }
            .each(|job| job.bad_luck = if job.resource % 200 < run { 999 } else { 0 })
    }),
    ("batch-outage", |dice| {
        told(bucket_batch(2.0, dice), Counts::Requests)
            .down(40e3, dice.between(80e3, 130e3), Some(503))
            .within(1.1, WASTE)
    }),
    ("fragile-recovery", |dice| {
        let rate = dice.whole(10, 30);
        let world = World::batch(60.0 * rate, dice).spaced(1e3 / rate).down(10e3, 25e3, Some(503));
        World { breaks_at: Some(3.0 * rate), ..world }.within(2.0, WASTE)
    }),
    // A moment of trouble, at a model whose replies take a minute.
    ("slow-recovery", |dice| {
        World::batch(200.0, dice).spaced(200.0).taking(40e3, 80e3, dice).down(
            0.0,
            dice.between(2e3, 5e3),
            Some(503),
        )
    }),
    ("quiet-outage", |dice| {
        let bot = World::batch(20.0, dice).at(Api::Telegram).spaced(3e3).taking(100.0, 100.0, dice);
        bot.down(10e3, dice.between(15e3, 30e3), None).within(1.5, 2.0)
    }),
    ("bot-flood-wait", |dice| {
        let bot = World::batch(1_500.0, dice).at(Api::Telegram).taking(100.0, 100.0, dice);
        bot.limited(bucket(30.0, 1.0), Seconds, None)
            .down(8e3, dice.between(23e3, 48e3), Some(429))
            .within(1.1, 0.02)
    }),
    // nginx's limit_req as it comes: one limit over all paths, a 503, and no hint.
    ("http-503", |dice| {
        let rate = dice.whole(5, 20);
        let world = World::batch(80.0 * rate, dice).at(Api::Http).taking(120.0, 120.0, dice);
        World { status: 503, ..world.limited(bucket(rate, 1.0), Mute, None) }
    }),
    // A short batch against nginx's limit_conn, on a busy machine. A slot idles while its reply
    // and the next request travel, which the ideal client is spared.
    ("http-in-flight", |dice| {
        let world = World::batch(400.0, dice).at(Api::Http).taking(300.0, 305.0, dice);
        World {
            most_in_flight: Some(dice.whole(4, 12)),
            refusal_time: 2.0,
            jitter: dice.between(2.0, 20.0),
            ..world
        }
        .within(1.15, WASTE)
    }),
    ("http-no-burst", |dice| {
        let world = World::batch(400.0, dice).at(Api::Http).taking(300.0, 305.0, dice);
        World {
            refusal_time: 2.0,
            jitter: dice.between(0.0, 10.0),
            ..world.limited(bucket(20.0, 0.0), Mute, None)
        }
        .within(1.5, WASTE)
    }),
    ("http-headers", |dice| {
        let world = window_batch(dice).at(Api::Http).taking(120.0, 120.0, dice);
        world.with_limit(|limit| limit.headers = Some(Counts::Requests)).within(TOLD, WASTE)
    }),
];

/// A batch against several of these troubles at once, at any scale, over an uneven network.
pub fn mixture(dice: &mut Dice) -> World {
    let (rate, work) = (dice.scale(2.0, 100.0), dice.scale(50.0, 10e3));
    let mut world = World::batch((rate * dice.between(100.0, 200.0)).min(3_000.0), dice).taking(
        0.5 * work,
        1.5 * work,
        dice,
    );
    (world.api, world.status) = (dice.pick(&[Api::OpenAi, Api::Http]), dice.pick(&[429, 429, 503]));
    (world.refusal_time, world.jitter) =
        (dice.scale(2.0, 100.0), dice.pick(&[0.0, 2.0, 10.0, 30.0]));
    let paths = dice.pick(&[1, 2, 5, 40, u64::MAX]);
    world = world.each(|job| job.resource %= paths);

    let (has_rate, has_slots) =
        dice.pick(&[(true, false), (true, false), (false, true), (true, true)]);
    if has_rate {
        let span = dice.pick(&[1e3, 10e3]);
        let amount = (rate * span / 1e3).round();
        let bucket = bucket(rate, dice.scale(1.0, 10.0));
        let shape = dice.pick(&[
            bucket,
            bucket,
            Shape::Fixed { amount, span, phase: 0.3 * span },
            Shape::Sliding { amount, span },
        ]);
        let is_told =
            world.api == Api::OpenAi && matches!(shape, Shape::Bucket { .. }) && dice.chance(0.3);
        world = world.limited(
            shape,
            dice.pick(&[Mute, Mute, Seconds, Exact]),
            is_told.then_some(Counts::Requests),
        );
    }
    if has_slots {
        // A slot idles while its reply and the next request travel, which the ideal client is spared.
        world.jitter = world.jitter.min(work / 30.0);
        world.most_in_flight =
            Some((rate * work / 1e3 * dice.scale(0.5, 2.0)).clamp(2.0, 100.0).round());
    }
    if dice.chance(0.4) {
        world = world.unlucky(dice.scale(0.01, 0.2), dice.pick(&[429, 500, 503]), dice);
    }
    if dice.chance(0.25) {
        world = world.down(
            20e3,
            20e3 + dice.scale(2e3, 60e3),
            dice.pick(&[None, Some(500), Some(503)]),
        );
    }
    world
}
