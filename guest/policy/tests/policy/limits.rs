//! The engine's stated limits, just under and just over.

use reprise_policy::{Engine, Outcome, Reason, Settings, Sources, Step};

use crate::driver::{TELEGRAM, engine, settings};

fn head(method: &str, url: &str, headers: &str) -> [String; 3] {
    [method, url, headers].map(String::from)
}

fn send(engine: &mut Engine, id: u32, chat: u32, client: u32) -> Step {
    let body = format!(r#"{{"chat_id":{chat}}}"#);
    engine.enter(id, 0.0, head("POST", &format!("{TELEGRAM}sendMessage"), ""), client);
    engine.arrive(id, body.clone(), body.len() as u32, true);
    engine.next(id, 0.0).step
}

#[test]
fn past_a_hundred_thousand_waiting_calls_one_more_is_deferred() {
    let mut engine = engine(1, &[]);
    assert!(matches!(send(&mut engine, 0, 1, 0), Step::Send(_)));
    assert!((1..=100_000).all(|id| send(&mut engine, id, 1, 0) == Step::Wait(None)));
    let Step::Done(end) = send(&mut engine, 100_001, 1, 0) else { panic!("it must not wait") };
    assert_eq!((end.outcome, end.reason), (Outcome::Deferred, Reason::QueueFull));
    assert!(
        matches!(send(&mut engine, 100_002, 2, 0), Step::Send(_)),
        "a call that need not wait goes"
    );
    let other = engine.add_client(&Settings::default());
    assert_eq!(send(&mut engine, 100_003, 2, other), Step::Wait(None), "each client has its room");

    // However long the line, freeing its front wakes one call.
    assert_eq!(engine.cancel(0, 0.0).wake, [1]);
}

#[test]
fn bodies_wait_for_room_and_the_oldest_always_has_it() {
    let mut engine = engine(1, &[]);
    let upload = |engine: &mut Engine, id| {
        let headers = format!("content-length: {}", 128 << 20);
        engine.enter(id, 0.0, head("POST", "https://example.com/", &headers), 0)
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
        let given = engine(1, &[]).begin(1, 0.0, head("POST", url, ""), String::new(), size, 0);
        assert_eq!(given, timeout, "{url}");
    }
}

/// The census forgets all that has expired by itself, so it is the memory that is watched.
#[test]
fn chats_that_have_come_and_gone_are_forgotten_as_new_ones_come() {
    let (mut engine, url) = (engine(1, &[]), format!("{TELEGRAM}sendMessage"));
    let mut meet = |chats: std::ops::Range<u32>| {
        for chat in chats {
            let (now, body) = (f64::from(chat) * 50.0, format!(r#"{{"chat_id":{chat}}}"#));
            let size = body.len() as u32;
            assert!(engine.begin(1, now, head("POST", &url, ""), body, size, 0) > 0, "{chat}");
            // Only a fifth are refused, or the whole bot would be held.
            engine.observe(1, now, if chat % 5 == 0 { 429 } else { 204 }, "retry-after: 90");
            engine.inspect(1, "", reprise_policy::Flow::Ended);
            assert!(matches!(engine.next(1, now).step, Step::Done(_)));
        }
    };
    let early = allocation_counter::measure(|| meet(0..10_000)).bytes_current;
    let late = allocation_counter::measure(|| meet(10_000..40_000)).bytes_current;
    assert!(late < early / 2, "it took {early} bytes, and then {late} more");
}

#[test]
fn clients_that_come_and_go_leave_nothing_behind() {
    let mut engine = engine(1, &[]);
    let mut churn = |count| {
        for attempts in 1..=count {
            let options = vec![("attempts".into(), attempts.into())];
            let client = engine.add_client(&settings(Sources { options, ..Sources::default() }));
            engine.remove_client(client);
        }
    };
    churn(10);
    assert_eq!(allocation_counter::measure(|| churn(2_000)).bytes_current, 0);
}
