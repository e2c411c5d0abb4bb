//! Event streams and whole replies, whose outcome must not depend on where the chunks end.
#![no_main]

use reprise_fuzz::{CHAT, Exchange, PROMPT, play};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let pieces: Vec<_> = text.split_inclusive(|_| true).collect();
    for response_headers in ["content-type: text/event-stream", "content-type: application/json"] {
        let [whole, split] = [&[text], &pieces[..]].map(|chunks| {
            let (url, body) = (CHAT, PROMPT);
            let end = play(Exchange {
                url,
                body,
                status: 200,
                response_headers,
                chunks,
                ..Exchange::default()
            })
            .end;
            (end.outcome, end.reason, end.attempts)
        });
        assert_eq!(whole, split);
    }
});
