//! The headers that carry a call's options.
#![no_main]

use reprise_fuzz::{CHAT, Exchange, PROMPT, play};
use reprise_policy::Reason;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let value = text.replace('\n', " ");
    for name in ["reprise-retry", "reprise-tag", "reprise-key", "reprise-priority"] {
        let headers = &format!("{name}: {value}");
        let played =
            play(Exchange { url: CHAT, headers, body: PROMPT, status: 500, ..Exchange::default() });
        assert!(played.sent.iter().all(|(attempt, _)| attempt.drop_headers == [name]));
        if played.end.reason == Reason::InvalidRequest {
            assert!(
                played.sent.is_empty() && played.end.reply.is_some_and(|it| it.body.contains(name))
            );
        }
    }
});
