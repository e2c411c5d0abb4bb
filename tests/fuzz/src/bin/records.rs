//! The record that a store holds for a key.
#![no_main]

use reprise_fuzz::{Exchange, engine, play_in};

libfuzzer_sys::fuzz_target!(|record: &str| {
    let mut engine = engine("{}").expect("an empty config is valid");
    if let Some(doubt) = engine.doubt_in(1.8e12, record) {
        assert_eq!(
            [doubt.if_done, doubt.if_free].map(|it| engine.doubt_in(1.8e12, &it)),
            [None, None]
        );
    }
    let exchange = Exchange {
        url: "https://discord.com/api/channels/1/messages",
        headers: "reprise-key: k",
        body: b"{}",
        status: 200,
        record: Some(record),
        ..Exchange::default()
    };
    for (_, body) in play_in(&mut engine, exchange).sent {
        serde_json::from_slice::<serde_json::Value>(&body).expect("it is still JSON");
    }
});
