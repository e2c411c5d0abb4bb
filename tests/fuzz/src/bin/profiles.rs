//! The members of a user's profile, and a call that follows it.
#![no_main]

use reprise_fuzz::{Exchange, PROMPT, engine, play_in};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (members, response) = text.split_once("\n\n").unwrap_or((text, "{}"));
    let config = format!("{{profiles: {{own: {{hosts: ['own.example'], {members}\n}}}}}}");
    for status in [200, 429, 500] {
        let Some(mut engine) = engine(&config) else { return };
        let (url, chunks) = ("https://own.example/v1/things/1?a=1", &[response]);
        play_in(&mut engine, Exchange { url, body: PROMPT, status, chunks, ..Exchange::default() });
    }
});
