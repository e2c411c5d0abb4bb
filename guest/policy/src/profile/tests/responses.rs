//! What responses mean.

use super::*;
use crate::profile::Treatment;

pub fn check(request: &str, cases: &[(&str, &str)]) {
    let (operation, mut table) = (describe(request), Table::default());
    for (response, wanted) in cases {
        table.check(response, summary(&judge(&operation, response)).as_str(), wanted);
    }
}

#[test]
fn plain_http() {
    check(
        "POST http://h/orders",
        &[
            ("201", "Success succeeded"),
            ("303; location: /a", "Success succeeded"),
            ("301; location: /a", "Permanent redirected"),
            ("308; location: /a", "Permanent redirected"),
            ("308; range: bytes=0-9", "Success succeeded"),
            ("402", "Permanent quota-spent"),
            ("402; retry-after: 9", "Unprocessed throttled 9000"),
            ("403", "Permanent refused"),
            (
                "403; x-ratelimit-remaining: 0; x-ratelimit-reset: 1798761600",
                "Unprocessed throttled",
            ),
            (
                "403; x-rate-limit-remaining: 0; x-rate-limit-reset: 1798761630",
                "Unprocessed throttled 30000",
            ),
            ("403; x-ratelimit-remaining: 3; x-ratelimit-reset: 30", "Permanent refused"),
            (
                r#"403 => {"error":{"errors":[{"reason":"userRateLimitExceeded"}]}}"#,
                "Unprocessed throttled",
            ),
            (
                r#"403 => {"error":{"errors":[{"reason":"dailyLimitExceeded"}]}}"#,
                "Permanent quota-spent",
            ),
            (r#"400 => {"__type":"com.amazon#ThrottlingException"}"#, "Unprocessed throttled"),
            ("408", "Unprocessed not-accepted"),
            ("409", "Permanent refused"),
            ("429; x-ratelimit-reset: 2027-01-01T00:02:00Z", "Unprocessed throttled 120000"),
            ("403; x-ratelimit-reset: 30", "Permanent refused"),
            (r#"429 => {"retry_after":"2.5"}"#, "Unprocessed throttled 2500"),
            ("429 => Slow down. Try again in 2 minutes.", "Unprocessed throttled 120000"),
            ("429; ratelimit: limit=9, remaining=0, reset=7", "Unprocessed throttled 7000"),
            ("429; retry-after: 1; ratelimit: \"day\";r=0;t=300", "Unprocessed throttled 1000"),
            ("500; x-ratelimit-remaining: 0; x-ratelimit-reset: 30", "Doubtful server-error"),
            ("503", "Doubtful unavailable"),
            ("503; retry-after: 2", "Unprocessed unavailable 2000"),
            (
                "503 => <p>Something broke. Please try again in 30 seconds.</p>",
                "Doubtful unavailable",
            ),
            ("503; retry-after: 2 => upstream connection reset", "Doubtful unavailable 2000"),
            ("503 => no healthy upstream", "Unprocessed unavailable"),
            ("799", "Doubtful server-error"),
        ],
    );
    check(
        "GET http://h/a",
        &[("307; location: /b", "Success succeeded"), ("404", "Permanent refused")],
    );
    check(
        "DELETE http://h/a",
        &[("307; location: /b", "Permanent redirected"), ("410", "Redundant refused")],
    );
    check("POST http://h/a; idempotency-key: k", &[("409", "Unprocessed conflict")]);
    check(
        "POST http://h/graphql",
        &[
            (
                r#"200 => {"errors":[{},{"extensions":{"code":"RATELIMITED"}}],"data":null}"#,
                "Unprocessed throttled",
            ),
            (
                r#"200 => {"errors":[{"extensions":{"code":"THROTTLED"}}],"data":{"a":1}}"#,
                "Success succeeded",
            ),
            (r#"200 => {"errors":[{"message":"no such field"}]}"#, "Success succeeded"),
        ],
    );
}

#[test]
fn telegram() {
    let says = |status, text: &str| {
        format!(r#"{status} => {{"ok":false,"description":{}}}"#, crate::wire::quote(text))
    };
    let envoy = "503 => upstream connect error or disconnect/reset before headers.";
    check(
        &format!("{TELEGRAM}/sendMessage"),
        &[
            (
                &says(400, "Bad Request: too Many Requests: retry after 8"),
                "Unprocessed throttled 8000",
            ),
            (&says(400, "Bad Request: FLOOD_WAIT_12"), "Unprocessed throttled 12000"),
            (
                &says(400, "Bad Request: can't parse InputMedia: Can't parse entities"),
                "Markup markup",
            ),
            (&says(400, "Bad Request: message is not modified"), "Permanent refused"),
            (&says(400, "Bad Request: chat not found"), "Permanent refused"),
            (&says(403, "Forbidden: bot was blocked by the user"), "Permanent chat-blocked"),
            (&says(403, "Forbidden: user is deactivated"), "Permanent chat-blocked"),
            (
                &says(403, "Forbidden: bot was kicked from the supergroup chat"),
                "Permanent chat-blocked",
            ),
            (
                r#"400 => {"parameters":{"migrate_to_chat_id":-1001234567890123}}"#,
                "Permanent chat-migrated",
            ),
            ("403 => <html>Forbidden</html>", "Permanent refused"),
            ("421", "Permanent refused"),
            ("503", "Unprocessed unavailable"),
            ("503 => <h1>503 Service Temporarily Unavailable</h1>nginx", "Unprocessed unavailable"),
            (&format!("{envoy} reset reason: connection termination"), "Doubtful unavailable"),
            (&format!("{envoy} reset reason: overflow"), "Unprocessed unavailable"),
            (
                &format!("{envoy} retried and the latest reset reason: connection failure"),
                "Doubtful unavailable",
            ),
            ("503 => Service Unavailable. Backend fetch failed", "Doubtful unavailable"),
            (r#"503 => {"msg":"the other side hung up"}"#, "Doubtful unavailable"),
        ],
    );
    let item = |error| {
        says(
            400,
            &format!("Bad Request: failed to send message #2 with the error message \"{error}\""),
        )
    };
    check(
        &format!("{TELEGRAM}/sendMediaGroup"),
        &[
            (&item("WEBPAGE_MEDIA_EMPTY"), "Permanent refused"),
            (&item("Wrong file identifier/HTTP URL specified"), "Permanent refused"),
            (&item("Too Many Requests: retry after 8"), "Spoilt partly-done 8000"),
            (&item("Internal Server Error"), "Spoilt partly-done"),
        ],
    );
    check(&format!("{TELEGRAM}/forwardMessages"), &[(&item("MEDIA_EMPTY"), "Spoilt partly-done")]);
}

#[test]
fn discord() {
    let bucket = "429; x-ratelimit-reset-after: 1; x-ratelimit-remaining:";
    let wait = r#"{"retry_after":64.57}"#;
    let edit = format!("PATCH {DISCORD}/channels/1/messages/2");
    check(
        &edit,
        &[
            (&format!("{bucket} 0; retry-after: 65 => {wait}"), "Unprocessed throttled 64570"),
            (&format!("{bucket} 4; retry-after: 1 => {wait}"), "Unprocessed throttled 64570 Item"),
            (r#"429 => {"retry_after":1,"global":true}"#, "Unprocessed throttled 1000 Group"),
            ("429; retry-after: 900 => error code: 1015", "Unprocessed banned 900000 Origin"),
            (
                r#"429 => {"code":0,"message":"You are being blocked"}"#,
                "Unprocessed banned 60000 Origin",
            ),
            ("429; retry-after: 2", "Unprocessed throttled 2000"),
            (r#"404 => {"code":10015}"#, "Permanent refused"),
        ],
    );
    check(
        &format!("POST {DISCORD}/webhooks/1/t"),
        &[
            (&format!("{bucket} 4 => {wait}"), "Unprocessed throttled 64570"),
            (r#"404 => {"code":10015}"#, "Permanent unauthorized"),
        ],
    );
    check(
        &format!("GET {DISCORD}/guilds/1/messages/search"),
        &[(r#"202 => {"code":110000,"retry_after":2}"#, "Unprocessed not-ready 2000")],
    );
    for (response, is_offence) in
        [("403", true), ("404", false), ("429; x-ratelimit-scope: shared", false)]
    {
        assert_eq!(judge(&describe(&edit), response).offence, is_offence, "{response}");
    }
}

#[test]
fn slack() {
    let error = |code| format!(r#"200 => {{"ok":false,"error":"{code}"}}"#);
    check(
        "POST https://slack.com/api/chat.postMessage",
        &[
            ("200", "Success succeeded"),
            (r#"200 => {"ok":true,"warning":"a"}"#, "Success succeeded"),
            (&error("ratelimited"), "Unprocessed throttled"),
            (&error("fatal_error"), "Doubtful server-error"),
            (&error("token_revoked"), "Permanent unauthorized"),
            (&error("message_not_found"), "Permanent refused"),
        ],
    );
    check(
        "POST https://slack.com/api/chat.delete",
        &[(&error("message_not_found"), "Redundant refused")],
    );
}

#[test]
fn github_stripe_and_shopify() {
    let left = "x-ratelimit-reset: 1798761900; x-ratelimit-remaining:";
    check(
        "GET https://api.github.com/user",
        &[
            (&format!("403; {left} 0"), "Unprocessed throttled 300000"),
            (&format!("403; {left} 9"), "Permanent refused"),
            (
                &format!(r#"403; {left} 9 => {{"message":"a secondary rate limit"}}"#),
                "Unprocessed throttled 60000 Credential",
            ),
            (&format!("429; {left} 9"), "Unprocessed throttled 60000 Credential"),
            (&format!("403; retry-after: 5; {left} 9"), "Unprocessed throttled 5000 Credential"),
        ],
    );
    check(
        "POST https://api.stripe.com/v1/charges; idempotency-key: k",
        &[
            ("402", "Permanent refused"),
            ("409; stripe-should-retry: true", "Unprocessed conflict"),
            ("400; stripe-should-retry: true", "Doubtful refused"),
            ("503; stripe-should-retry: false", "Doubtful unavailable vetoed"),
        ],
    );
    let cost = r#""cost":{"requestedQueryCost":300,"throttleStatus":{"currentlyAvailable":100,"restoreRate":50}}"#;
    check(
        "POST https://s.myshopify.com/admin/api/2026-10/graphql.json",
        &[
            (
                &format!(
                    r#"200 => {{"errors":[{{"extensions":{{"code":"THROTTLED"}}}}],"extensions":{{{cost}}}}}"#
                ),
                "Unprocessed throttled 4000",
            ),
            (&format!(r#"200 => {{"data":{{}},"extensions":{{{cost}}}}}"#), "Success succeeded"),
        ],
    );
}

#[test]
fn a_response_is_held_only_if_its_body_can_change_the_verdict() {
    let chat = format!("POST https://api.openai.com/v1/chat/completions => {CHAT}");
    let stream = chat.replace(r#""m","#, r#""m","stream":true,"#);
    let gemini = "POST https://generativelanguage.googleapis.com/v1/models/g:streamGenerateContent";
    let cases = [
        (&*chat, "200; content-type: application/json;charset=utf-8", Treatment::Whole),
        (&chat, "200; content-type: audio/mpeg", Treatment::Pass),
        (&chat, "200", Treatment::Pass),
        (&chat, "401", Treatment::Error),
        (&stream, "200; content-type: Text/Event-Stream", Treatment::Stream),
        (&stream, "200; content-type: application/x-ndjson", Treatment::Pass),
        (&stream, "200; content-type: application/json; content-length: 9", Treatment::Whole),
        (gemini, "200; content-type: application/json", Treatment::Stream),
        (
            "GET https://api.openai.com/v1/responses/r",
            "200; content-type: application/json",
            Treatment::Pass,
        ),
        ("POST https://slack.com/api/chat.update", "200", Treatment::Whole),
        (
            "POST https://slack.com/api/admin.analytics.getFile",
            "200; content-type: application/gzip",
            Treatment::Pass,
        ),
        ("POST https://hooks.slack.com/services/a/b/c", "200", Treatment::Pass),
        (
            "GET https://api.telegram.org/bot1:x/getMe",
            "200; content-type: application/json",
            Treatment::Pass,
        ),
        (
            "POST http://h/graphql",
            "200; content-type: application/graphql-response+json",
            Treatment::Whole,
        ),
        ("POST http://h/graphql", "200; content-type: text/event-stream", Treatment::Pass),
        ("GET http://h/graphql-guide", "200; content-type: text/html", Treatment::Pass),
        ("GET http://h/a", "200; content-type: application/json", Treatment::Pass),
        ("GET http://h/a", "404", Treatment::Pass),
        ("GET http://h/a", "403", Treatment::Error),
        ("HEAD http://h/a", "500", Treatment::Pass),
    ];
    let mut table = Table::default();
    for (request, response, treatment) in cases {
        let found = with_response(response, |response| describe(request).treatment(response));
        table.check(&format!("{request} gets {response}"), found, treatment);
    }
}

#[test]
fn a_verdict_names_its_rule() {
    let profiles = own(
        r#"{"hosts":"h","errors":[{"status":418,"is":"throttled"},{"name":"shut","status":423,"is":"permanent"}]}"#,
    );
    let operation = describe_with(&profiles, "GET http://h/", None);
    for (response, rule) in [
        ("200", "success"),
        ("418", "billing.errors[0]"),
        ("423", "billing.shut"),
        ("429", "base.throttled"),
    ] {
        assert_eq!(judge(&operation, response).rule.to_string(), rule);
    }
}
