//! What traffic control promises whatever the server, each on a world that is made to test it.

use super::client::{Client, Played, demand};
use super::world::{Api, Dice, Hint, Job, Shape, World};
use crate::Reason;
use crate::settings::Retry;
use crate::traffic::{Admission, Demand, Feedback, Permit, Reading, Terms, Ticket, Traffic};

fn batch(count: f64) -> World {
    World::batch(count, &mut Dice::new(1))
}

fn play(world: &World) -> Played {
    Client::new(world, Retry::default()).play()
}

fn longest_call(played: &Played) -> f64 {
    played.ends.iter().map(|&(from, to, _)| to - from).fold(0.0, f64::max)
}

fn ask(traffic: &mut Traffic, demand: &Demand, seq: u64, now: f64) -> Option<Permit> {
    let terms = Terms {
        call: 1,
        seq,
        is_bulk: false,
        settings: &Retry::default(),
        entered: now,
        deadline: f64::INFINITY,
        not_before: 0.0,
        attempts: 0,
        is_safe: true,
    };
    let mut ticket = Ticket::default();
    let admission = traffic.admit(&mut ticket, demand, &terms, now);
    traffic.withdraw(&mut ticket, now);
    if let Admission::Go(permit) = admission { Some(permit) } else { None }
}

fn answer(
    traffic: &mut Traffic,
    mut permit: Permit,
    readings: &[Reading],
    hint: Option<f64>,
    now: f64,
) {
    let (reason, status) =
        if hint.is_some() { (Reason::Throttled, 429) } else { (Reason::Succeeded, 200) };
    traffic.observe(&mut permit, readings, false, now);
    traffic.report(
        &mut permit,
        Feedback { reason: Some(reason), status: Some(status), hint, ..Feedback::default() },
        now,
    );
    traffic.release(permit, now);
}

fn path(resource: u64) -> Demand {
    demand(Api::Http, &Job { resource, ..Job::default() })
}

#[test]
fn the_stated_ceilings_hold_exactly_and_are_used_in_full() {
    let world = batch(600.0).each(|job| job.bytes = (job.resource % 7 * 4_000) as f64);
    let most_in_a_minute = |played: &Played, amount: fn(&Job) -> f64| {
        let sums = played.requests.iter().map(|&(from, _)| {
            let within =
                played.requests.iter().filter(|&&(at, _)| (from..=from + 60e3).contains(&at));
            within.map(|&(_, call)| amount(&world.jobs[call])).sum::<f64>()
        });
        sums.fold(0.0, f64::max)
    };
    let play = |settings| Client::new(&world, settings).play();

    assert_eq!(play(Retry { max_in_flight: 7.0, ..Retry::default() }).most_at_work, 7.0);
    let played = play(Retry { requests_per_minute: 200.0, ..Retry::default() });
    assert_eq!((most_in_a_minute(&played, |_| 1.0), played.succeeded()), (200.0, 600));
    assert!(
        played.finish() < 183e3
            && played.requests.windows(2).all(|pair| pair[1].0 - pair[0].0 > 290.0)
    );
    let played = play(Retry { tokens_per_minute: 5e5, ..Retry::default() });
    let tokens = most_in_a_minute(&played, |job| job.bytes / 4.0 + job.max_tokens);
    assert!((4.9e5..=5e5).contains(&tokens) && played.succeeded() == 600, "{tokens}");
}

#[test]
fn no_call_waits_longer_for_a_server_that_takes_nothing_than_it_could_have_alone() {
    let shut = |hint| Shape::Fixed { amount: 0.0, span: hint, phase: 0.0 };
    let cases = [
        (
            "always told to wait 45 s",
            batch(200.0).limited(shut(45e3), Hint::Seconds, None),
            90e3..120.5e3,
        ),
        ("always refused", batch(200.0).limited(shut(45e3), Hint::None, None), 120e3..121e3),
        ("always failing", batch(200.0).down(0.0, 1e9, Some(500)), 30e3..31e3),
        ("never reached", batch(200.0).down(0.0, 1e9, None), 30e3..31e3),
    ];
    for (case, world, expected) in cases {
        for api in [Api::OpenAi, Api::Http, Api::Telegram] {
            let played = play(&world.clone().at(api));
            let (longest, requests) = (longest_call(&played), played.requests.len());
            assert!(
                expected.contains(&longest) && requests < 70,
                "{case}, {api:?}: {requests} in {longest}"
            );
        }
    }
}

#[test]
fn a_backlog_waits_ten_times_as_long_from_the_last_success() {
    let limit = Shape::Bucket { per_second: 10.0, depth: 10.0 };
    let played = play(&batch(1_000.0).limited(limit, Hint::None, None).down(20e3, 1e9, Some(500)));
    assert!((320e3..323e3).contains(&longest_call(&played)), "{}", longest_call(&played));
}

#[test]
fn a_lone_call_waits_for_an_origin_that_has_answered_before() {
    let world = batch(2.0).at(Api::Telegram).spaced(3_600e3);
    for (down_for, attempts, expected) in
        [(25e3, 3, Reason::Succeeded), (40e3, 3, Reason::Outage), (25e3, 1, Reason::Connect)]
    {
        let world = world.clone().down(3_600e3, 3_600e3 + down_for, None);
        let played = Client::new(&world, Retry { attempts, ..Retry::default() }).play();
        assert_eq!(played.ends[1].2, expected, "down for {down_for}, with {attempts} attempts");
    }
}

#[test]
fn a_refused_path_slows_no_other() {
    let flow = || batch(2_000.0).at(Api::Http).spaced(5.0).taking(50.0, 50.0, &mut Dice::new(1));
    let one_in_ten = flow().each(|job| job.bad_luck = u32::from(job.resource % 10 == 0));
    let always = flow().each(|job| {
        (job.resource, job.bad_luck) =
            if job.resource % 3 == 0 { (0, 999) } else { (job.resource, 0) };
    });
    for (case, world) in [("one in ten, once", one_in_ten), ("one path, always", always)] {
        for luck_status in [429, 500, 503] {
            let world = World { luck_status, ..world.clone() };
            let is_lucky = |due: f64| world.jobs[(due / 5.0) as usize].bad_luck == 0;
            let ends = play(&world).ends.into_iter().filter(|&(due, ..)| is_lucky(due));
            let times: Vec<_> = ends.map(|(from, to, _)| to - from).collect();
            let mean = times.iter().sum::<f64>() / times.len() as f64;
            assert!(mean < 55.0, "{case}, {luck_status}: {mean}");
        }
    }
}

#[test]
fn state_does_not_grow_with_the_number_of_paths() {
    for (case, remaining, most) in [("plenty left", 99.0, 10), ("nearly spent", 1.0, 4_100)] {
        let mut traffic = Traffic::new(1);
        for resource in 0..50_000 {
            let now = resource as f64;
            traffic.sweep(now);
            let permit = ask(&mut traffic, &path(resource), resource, now).unwrap();
            answer(
                &mut traffic,
                permit,
                &[Reading::window(Some(remaining + 1.0), remaining, 3_600e3)],
                None,
                now,
            );
        }
        assert!(traffic.count_scopes(50e3) <= most, "{case}: {}", traffic.count_scopes(50e3));
    }
}

#[test]
fn a_call_costs_no_more_with_a_longer_queue() {
    let limit = Shape::Bucket { per_second: 200.0, depth: 200.0 };
    for count in [1_000.0, 10_000.0] {
        let played = play(&batch(count).at(Api::Http).limited(limit, Hint::None, None));
        assert!(played.asks < 8 * count as usize, "{} for {count}", played.asks);
    }
}

#[test]
fn holds_reach_other_engines_and_outlive_their_own() {
    let (mut first, mut second) = (Traffic::new(1), Traffic::new(2));
    assert!(first.share(0.0, true).is_empty());
    for resource in 1..=3 {
        let permit = ask(&mut first, &path(resource), resource, 0.0).unwrap();
        answer(&mut first, permit, &[], Some(900e3), 0.0);
    }
    first.entries.iter().for_each(|entry| second.merge(entry, 5.0));
    // Another engine cannot take back a hold that has widened, so it gets only a minute of it.
    assert_eq!([1, 4].map(|resource| second.owed(&path(resource), 5.0)), [900e3, 60e3]);
    assert_eq!(first.owed(&path(4), 0.0), 900e3);

    // A process that restarts with the same seed has the same name.
    let mut reborn = Traffic::new(1);
    first.share(100e3, true).iter().for_each(|entry| reborn.merge(entry, 0.0));
    assert_eq!(reborn.owed(&path(2), 0.0), 800e3);
}

#[test]
fn stored_entries_are_read_as_they_were_written_and_nonsense_is_ignored() {
    let scope = path(1).resource.0;
    let cases = [
        (format!("h:{scope:x}"), "cool-down", 5e3, 5e3),
        (format!("w:{scope:x}:2"), "", 5e3, 5e3),
        (format!("h:{scope:x}"), "cool-down", f64::INFINITY, 86_400e3),
        (format!("h:{scope:x}"), "cool-down", f64::NAN, 0.0),
        (format!("c:{scope:x}:2"), "many", 5e3, 0.0),
        (format!("z:{scope:x}"), "", 5e3, 0.0),
        ("h:".into(), "", 5e3, 0.0),
    ];
    for (key, value, ttl_ms, expected) in cases {
        let mut traffic = Traffic::new(1);
        traffic.merge(&crate::Entry { key: key.clone(), value: value.into(), ttl_ms }, 0.0);
        assert_eq!(traffic.owed(&path(1), 0.0), expected, "{key} for {ttl_ms}");
    }
}

#[test]
fn a_short_batch_finds_its_rate_at_any_scale() {
    let cases = [
        (1.0, 3.0, 60.0),
        (5.0, 1.0, 150.0),
        (20.0, 1.0, 400.0),
        (20.0, 20.0, 300.0),
        (20.0, 100.0, 600.0),
        (100.0, 20.0, 2_000.0),
    ];
    let misses = cases.map(|(per_second, depth, count)| {
        let world =
            World { refusal_time: 20.0, ..batch(count).taking(20.0, 20.0, &mut Dice::new(1)) };
        let played = play(&world.limited(Shape::Bucket { per_second, depth }, Hint::None, None));
        let ratio = played.finish() / ((count - depth) / per_second * 1e3 + 20.0);
        println!("{per_second} a second, {depth} deep: {ratio:.3}, {} refused", played.failed);
        played.succeeded() < count as usize
            || ratio > if depth > 1.0 { 1.2 } else { 1.35 }
            || played.failed as f64 > 20.0 + count / 8.0
    });
    assert_eq!(misses, [false; 6]);
}

#[test]
fn calls_that_sit_out_a_long_hint_from_a_busy_server_get_another_try() {
    let limit = Shape::Fixed { amount: 0.0, span: 55e3, phase: 0.0 };
    let played = play(&World { status: 503, ..batch(40.0).limited(limit, Hint::Seconds, None) });
    assert!(played.requests.iter().any(|&(at, _)| at >= 55e3) && longest_call(&played) < 120.5e3);
}
