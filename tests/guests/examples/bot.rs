//! A small bot that knows nothing of retries: `bot BASE_URL`.

use reprise_guests::{PLAIN, post, say};

struct Bot;
wasip2::cli::command::export!(Bot);

impl wasip2::exports::cli::run::Guest for Bot {
    fn run() -> Result<(), ()> {
        let base = wasip2::cli::environment::get_arguments().get(1).cloned().ok_or(())?;
        let telegram = (format!("{base}/bot123:FAKESECRET/sendMessage"), PLAIN);
        let discord =
            (format!("{base}/api/v10/channels/7/messages"), ("authorization", "Bot FAKESECRET"));
        let model = (format!("{base}/v1/messages"), ("anthropic-version", "2023-06-01"));
        let day = [
            (&telegram, r#"{"chat_id":1,"text":"Good morning"}"#),
            (&telegram, r#"{"chat_id":1,"text":"<b>Build 41 is red: 1 < 2","parse_mode":"HTML"}"#),
            (
                &model,
                r#"{"model":"small","messages":[{"role":"user","content":"Summarise the log"}]}"#,
            ),
            (&discord, r#"{"content":"Deploy started"}"#),
            (&discord, r#"{"content":"Deploy finished"}"#),
            (&telegram, r#"{"chat_id":2,"text":"Your invoice"}"#),
            (&telegram, r#"{"chat_id":1,"text":"Good night"}"#),
        ];
        for ((url, header), json) in day {
            match post(url, *header, json) {
                Ok(status) => say(&format!("got {status}")),
                Err(_) => say("got no answer"),
            }
        }
        Ok(())
    }
}
