//! Edits that are overtaken by later ones.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use reprise_policy::{Failure, Outcome, Reason};

use crate::driver::*;

fn edit(at: f64, fields: &str) -> Request {
    telegram("editMessageText", "", &format!(r#"{{"chat_id":-1,"message_id":5,{fields}}}"#)).at(at)
}

fn edits(texts: &[&str]) -> Vec<Request> {
    (0..).zip(texts).map(|(at, text)| edit(f64::from(at), &format!(r#""text":"{text}""#))).collect()
}

fn echo(sent: &Sent) -> Answer {
    json(200, &format!(r#"{{"ok":true,"result":{}}}"#, sent.body)).after(100.0)
}

fn summaries(played: &[Played]) -> Vec<String> {
    played.iter().map(Played::summary).collect()
}

#[test]
fn waiting_edits_share_the_response_of_the_last() {
    let played = run(&mut engine(1, &[]), edits(&["a", "b", "c", "d"]), echo);
    assert_eq!(
        summaries(&played),
        ["ok succeeded 1", "ok superseded 0", "ok superseded 0", "ok succeeded 1"]
    );
    assert!(played[1].end().reply.as_ref().unwrap().body.contains(r#""text":"d""#));
}

#[test]
fn an_edit_is_sent_after_all_if_the_later_one_fails() {
    let refuse =
        |sent: &Sent| if sent.body.contains("bad") { status(400).after(100.0) } else { echo(sent) };
    let played = run(&mut engine(1, &[]), edits(&["a", "b", "c", "bad", "bad"]), refuse);
    assert_eq!(
        summaries(&played),
        [
            "ok succeeded 1",
            "ok superseded 0",
            "ok succeeded 1",
            "rejected refused 1",
            "rejected refused 1"
        ]
    );
}

#[test]
fn an_edit_does_not_follow_a_later_one_that_may_have_been_applied() {
    let lose = |sent: &Sent| {
        if sent.body.contains("lost") { Answer::Failure(Failure::Reset) } else { echo(sent) }
    };
    let played = run(&mut engine(1, &[]), edits(&["a", "b", "lost"]), lose);
    assert_eq!(summaries(&played)[1..], ["unknown superseded 0", "unknown reset 3"]);
}

#[test]
fn only_the_next_write_overtakes_and_only_if_it_sets_every_field() {
    let delete = telegram("deleteMessage", "", r#"{"chat_id":-1,"message_id":5}"#).at(4.0);
    let requests = vec![
        edit(0.0, r#""text":"a""#),
        edit(1.0, r#""text":"b","reply_markup":{}"#),
        edit(2.0, r#""text":"c""#),
        delete,
        edit(5.0, r#""text":"d""#),
    ];
    assert_eq!(summaries(&run(&mut engine(1, &[]), requests, echo)), ["ok succeeded 1"; 5]);
}

#[test]
fn whatever_fails_or_is_cancelled_a_message_never_goes_back_to_older_text() {
    for seed in 0..300 {
        let mut rng = Pcg64::seed_from_u64(seed);
        let mut requests: Vec<_> =
            (0..30).map(|n| edit(f64::from(n) * 40.0, &format!(r#""text":"{n:02}""#))).collect();
        for request in &mut requests {
            request.cancel_at =
                rng.random_bool(0.2).then(|| request.at + rng.random_range(1.0..900.0));
        }
        let mut shown = Vec::new();
        let played = run(&mut engine(seed, &[]), requests, |sent| match rng.random_range(0..10) {
            0 | 1 => status(400).after(100.0),
            2 => wait(1).after(100.0),
            _ => {
                shown.push(sent.body.clone());
                echo(sent)
            }
        });
        assert!(shown.is_sorted(), "seed {seed}: {shown:?}");
        for (at, call) in played.iter().enumerate() {
            if (call.end().outcome, call.end().reason) == (Outcome::Ok, Reason::Superseded) {
                assert!(
                    played[at..].iter().any(|later| later.end().reason == Reason::Succeeded),
                    "seed {seed}"
                );
            }
        }
    }
}

#[test]
fn a_redelivered_edit_waits_for_the_first_with_its_key() {
    let mut requests = vec![edit(0.0, r#""text":"a""#), edit(10e3, r#""text":"a""#)];
    requests.iter_mut().for_each(|request| request.head[2] = "reprise-key: k".into());
    let played = run(&mut engine(1, &[]), requests, script(&[wait(25), json(200, "{}")]));
    assert_eq!(summaries(&played), ["ok succeeded 2", "ok already-applied 0"]);
}

#[test]
fn an_edit_does_not_follow_a_later_one_whose_text_is_already_there() {
    let same = json(400, r#"{"ok":false,"description":"Bad Request: message is not modified"}"#);
    let answers = [json(200, "{}").after(100.0), same];
    let played = run(&mut engine(1, &[]), edits(&["done", "working", "done"]), script(&answers));
    assert_eq!(summaries(&played)[1..], ["ok superseded 0", "rejected refused 1"]);
}
