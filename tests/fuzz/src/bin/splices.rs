//! JSON, form and multipart bodies, through the nonce and the fallback.
#![no_main]

use reprise_fuzz::{Exchange, MARKUP_ERROR, play};
use serde_json::{Map, Value};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let object = |bytes: &[u8]| serde_json::from_slice::<Map<String, Value>>(bytes).ok();
    for url in [
        "https://api.telegram.org/bot1:x/sendMessage",
        "https://discord.com/api/channels/1/messages",
    ] {
        let exchange =
            Exchange { url, body, status: 400, chunks: &[MARKUP_ERROR], ..Exchange::default() };
        play(Exchange { headers: "content-type: multipart/form-data; boundary=b", ..exchange });
        let (_, sent) = play(exchange).sent.pop().expect("it was sent");
        if let Some(before) = object(body) {
            let after = object(&sent).expect("it is still JSON");
            let others = before.iter().filter(|(name, _)| name.len() < 4);
            others.for_each(|(name, value)| assert_eq!(after.get(name), Some(value)));
        }
    }
});
