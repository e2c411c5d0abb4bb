//! Text in each of Telegram's parse modes.
#![no_main]

use reprise_fuzz::{Exchange, MARKUP_ERROR, play};
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for mode in ["HTML", "Markdown", "MarkdownV2"] {
        let body = json!({ "parse_mode": mode, "text": text }).to_string();
        let url = "https://api.telegram.org/bot1:x/sendMessage";
        let (body, chunks) = (body.as_bytes(), &[MARKUP_ERROR]);
        let played = play(Exchange { url, body, status: 400, chunks, ..Exchange::default() });
        let (_, sent) = played.sent.last().expect("it was sent");
        let sent: Value = serde_json::from_slice(sent).expect("it is still JSON");
        let plain = sent["text"].as_str().expect("it still has its text");
        // No markup is made of these letters, and only a tag's attributes may hide them.
        let letters = |text: &str| text.matches(['ж', '字']).count();
        assert!(
            letters(plain) >= letters(text) || text.contains('=') || text.contains("]("),
            "{plain:?}"
        );
    }
});
