//! The engine's stated limits, just under and just over.

use reprise_policy::{Engine, Outcome, Reason, Step};

use crate::driver::{TELEGRAM, engine};

fn send(engine: &mut Engine, id: u32, chat: u32) -> Step {
    let body = format!(r#"{{"chat_id":{chat}}}"#);
    engine.enter(id, 0.0, "POST", &format!("{TELEGRAM}sendMessage"), "");
    engine.arrive(id, &body, body.len() as u32, true);
    engine.next(id, 0.0).step
}

#[test]
fn past_a_hundred_thousand_waiting_calls_one_more_is_deferred() {
    let mut engine = engine(1, &[]);
    assert!(matches!(send(&mut engine, 0, 1), Step::Send(_)));
    assert!((1..=100_000).all(|id| send(&mut engine, id, 1) == Step::Wait(None)));
    let Step::Done(end) = send(&mut engine, 100_001, 1) else { panic!("it must not wait") };
    assert_eq!((end.outcome, end.reason), (Outcome::Deferred, Reason::QueueFull));
    assert!(
        matches!(send(&mut engine, 100_002, 2), Step::Send(_)),
        "a call that need not wait goes"
    );

    // However long the line, freeing its front wakes one call.
    assert_eq!(engine.cancel(0, 0.0).wake, [1]);
}

#[test]
fn bodies_wait_for_room_and_the_oldest_always_has_it() {
    let mut engine = engine(1, &[]);
    let upload = |engine: &mut Engine, id| {
        engine.enter(
            id,
            0.0,
            "PUT",
            "https://example.com/",
            &format!("content-length: {}", 128 << 20),
        )
    };
    (0..6).for_each(|id| upload(&mut engine, id));
    let may_collect =
        |engine: &mut Engine, id| matches!(engine.next(id, 0.0).step, Step::Collect(_));
    assert_eq!(
        [1, 2, 3, 4, 5, 0].map(|id| may_collect(&mut engine, id)),
        [true, true, true, false, false, true]
    );
    engine.cancel(0, 0.0);
    assert_eq!(engine.cancel(1, 0.0).wake, [4]);
    assert_eq!([5, 4].map(|id| may_collect(&mut engine, id)), [false, true]);
}

#[test]
fn an_attempt_gets_time_for_its_upload_and_its_long_poll() {
    let cases = [
        ("https://example.com/", 32_767, 30_000),
        ("https://example.com/", 3 * 32_768, 33_000),
        ("https://api.telegram.org/bot1:x/getUpdates?timeout=50", 0, 80_000),
        ("https://api.openai.com/v1/files", 0, 600_000),
    ];
    for (url, size, timeout) in cases {
        assert_eq!(engine(1, &[]).begin(1, 0.0, ["POST", url, ""], "", size), timeout, "{url}");
    }
}

#[test]
fn chats_that_have_come_and_gone_are_forgotten_as_new_ones_come() {
    let (mut engine, url) = (engine(1, &[]), format!("{TELEGRAM}sendMessage"));
    let mut now = 0.0;
    for chat in 0..20_000 {
        now += 40.0;
        let body = format!(r#"{{"chat_id":{chat}}}"#);
        assert!(engine.begin(1, now, ["POST", &url, ""], &body, body.len() as u32) > 0);
        engine.observe(1, now, 429, "retry-after: 90");
        engine.inspect(1, "", reprise_policy::Flow::Ended);
        assert!(matches!(engine.next(1, now).step, Step::Done(_)));
    }
    // Each is held for 90 s, and 25 come each second.
    assert!(engine.census(now).scopes < 2_300);
}
