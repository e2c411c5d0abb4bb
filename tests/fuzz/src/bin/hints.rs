//! Response headers and error bodies, from every provider.
#![no_main]

use reprise_fuzz::{Exchange, PROMPT, play};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((choice, text)) = input.split_first() else { return };
    let urls = [
        "https://api.telegram.org/bot1:x/getMe",
        "https://discord.com/api/v10/channels/1/typing",
        "https://slack.com/api/users.info",
        "https://api.openai.com/v1/responses",
        "https://api.anthropic.com/v1/messages",
        "https://generativelanguage.googleapis.com/v1/models/m:countTokens",
        "https://api.github.com/graphql",
        "https://example.com/",
    ];
    let (choice, text) = (usize::from(*choice), String::from_utf8_lossy(text));
    let (headers, body) = text.split_once("\n\n").unwrap_or((&text, ""));
    play(Exchange {
        url: urls[choice % urls.len()],
        body: PROMPT,
        status: [200, 403, 429, 503][choice / urls.len() % 4],
        response_headers: headers,
        chunks: &[body],
        ..Exchange::default()
    });
});
