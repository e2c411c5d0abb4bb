//! Calls to models: what they do, what they cost, and what their errors mean.

use super::responses::check;
use super::*;

#[test]
fn inference_is_stateless_only_with_what_the_profile_allows() {
    // Each row gives whether it is stateless, and whether it names state.
    let cases = [
        (
            r#""temperature":0.2,"top_k":4,"odd_penalty":-0.5,"odd_flag":false,"odd_list":[ ]"#,
            true,
            false,
        ),
        (r#""tools":[{"type":"function","name":"f"},{"type":"web_search"}]"#, true, false),
        (
            r#""tools":[{"name":"f","input_schema":{"properties":{"file_id":{"type":"string"}}}}]"#,
            true,
            false,
        ),
        (r#""tools":[{"functionDeclarations":[]},{"googleSearch":{}}]"#, true, false),
        (r#""tools":[{"type":"shell","environment":{"type":"local"}}]"#, true, false),
        (
            r#""input":[{"role":"user","content":"\"file_id\":\"f\""},{"type":"function_call_output"}]"#,
            true,
            false,
        ),
        (r#""conversation":null,"background":false,"mcp_servers":[]"#, true, false),
        (r#""previous_response_id":"r""#, true, true),
        (r#""input":[{"type":"item_reference","id":"i"}]"#, true, true),
        (r#""input":[{"content":[{"type":"input_file","file_id": "f"}]}]"#, true, true),
        (r#""tools":[{"type":"file_search","vector_store_ids":["v"]}]"#, true, true),
        (r#""cachedContent":"c""#, true, true),
        (r#""background":true"#, false, false),
        (r#""conversation":"c""#, false, true),
        (r#""container":"c""#, false, true),
        (r#""agent_reference":{"name":"a"}"#, false, true),
        (r#""prompt":{"id":"pmpt_1"}"#, false, true),
        (r#""session_id":7"#, false, false),
        (r#""remember":true"#, false, false),
        (r#""webhook":"https://a.example""#, false, false),
        (r#""tools":[{"type":"mcp"}]"#, false, false),
        (r#""tools":[{"type":"place_order"}]"#, false, false),
        (r#""tools":[{"mcpServers":[{}]}]"#, false, false),
        (r#""tools":{"type":"mcp"}"#, false, false),
        (r#""tools":[{"type":"namespace","tools":[{"type":"mcp"}]}]"#, false, false),
        (r#""tools":[{"type":"code_interpreter","container":"c"}]"#, false, true),
        (
            r#""tools":[{"type":"shell","environment":{"type":"container_reference","container_id":"c"}}]"#,
            false,
            true,
        ),
        (r#""input":[{"type":"mcp_approval_response","approve":true}]"#, false, false),
        (r#""input":[{"type":"additional_tools","tools":[{"type":"mcp"}]}]"#, false, false),
        (r#""input":[{"role":"developer","tools":[{"type":"mcp"}]}]"#, false, false),
        (r#""n":1 ]"conversation":"c""#, false, false),
    ];
    let mut table = Table::default();
    for (fields, is_stateless, names_state) in cases {
        let operation = describe(&format!(
            r#"POST https://api.openai.com/v1/responses => {{"model":"m",{fields}}}"#
        ));
        table.check(
            fields,
            (operation.effect == Effect::None, operation.names_state),
            (is_stateless, names_state),
        );
    }
    let interaction = |fields| {
        let url = "POST https://generativelanguage.googleapis.com/v1beta/interactions";
        effect(&describe(&format!(r#"{url} => {{"input":"hi",{fields}}}"#)))
    };
    assert_eq!(interaction(r#""model":"g","store":false"#), "none");
    assert_eq!(interaction(r#""model":"g""#), "creates");
    assert_eq!(interaction(r#""agent":"a","store":false"#), "creates");
}

#[test]
fn a_prompt_is_charged_for_what_the_limit_counts() {
    let long = "word ".repeat(8_000);
    let picture = "aB3/".repeat(10_000);
    let mark = r#""cache_control":{"type":"ephemeral"}"#;
    let claude = "POST https://api.anthropic.com/v1/messages";
    let cases = [
        (claude, format!(r#""system":"{long}""#), 10_000.0..10_050.0),
        (claude, format!(r#""system":[{{"text":"{long}",{mark}}}],"messages":[]"#), 0.0..50.0),
        (claude, format!(r#""system":[{{{mark},"text":"{long}"}}],"messages":[]"#), 0.0..50.0),
        (claude, format!(r#""system":"{long}","cache_control":null"#), 10_000.0..10_050.0),
        (claude, format!(r#""tools":[{{{mark}}}],"system":"{long}""#), 10_000.0..10_050.0),
        (claude, format!(r#"{mark},"system":"{long}""#), 0.0..1.0),
        (claude, format!(r#""messages":[{{"data":"{picture}"}}]"#), 2_000.0..2_001.0),
        (
            "POST https://api.anthropic.com/v1/messages/count_tokens",
            format!(r#""system":"{long}""#),
            0.0..1.0,
        ),
        (
            "POST https://api.openai.com/v1/responses",
            format!(r#""input":"{long}",{mark}"#),
            10_000.0..10_050.0,
        ),
        ("POST https://api.openai.com/v1/files", format!(r#""input":"{long}""#), 0.0..1.0),
    ];
    for (row, (line, fields, tokens)) in cases.into_iter().enumerate() {
        let body = format!(r#"{{"model":"m",{fields}}}"#);
        let ends = Preview::Ends { start: &body[..2048], end: &body[body.len() - 2048..] };
        for preview in [None, Some(ends)] {
            let cost = describe_with(&Profiles::default(), &format!("{line} => {body}"), preview)
                .demand
                .cost;
            assert!(tokens.contains(&cost.input), "row {row}: {}", cost.input);
        }
    }
}

#[test]
fn errors_are_judged_by_their_codes_and_words() {
    let error = |status, members| format!(r#"{status} => {{"error":{{{members}}}}}"#);
    check(
        &format!("POST https://openrouter.ai/api/v1/chat/completions => {CHAT}"),
        &[
            (
                r#"200 => {"choices":[{"message":{"content":"\"error\""}}],"error":null}"#,
                "Success succeeded",
            ),
            (&error(200, r#""code":0,"message":"""#), "Success succeeded"),
            ("200 => \n \n{\"error\":{\"code\":429}}", "Doubtful throttled"),
            (&error(200, r#""code":"502""#), "Doubtful server-error"),
            (&error(200, r#""code":402"#), "Permanent quota-spent"),
            (&error(200, r#""code":400"#), "Permanent refused"),
            (&error(200, r#""type":"overloaded_error""#), "Doubtful unavailable"),
            (&error(200, r#""message":"odd""#), "Doubtful server-error"),
            (r#"200 => {"choices":[{"error":{"code":503}}]}"#, "Doubtful unavailable"),
            (r#"200 => {"object":"error","type":"BadRequestError"}"#, "Permanent refused"),
            (r#"200 => {"error":"model not loaded"}"#, "Doubtful server-error"),
            (
                &error(
                    200,
                    r#""code":429,"metadata":{"headers":{"X-RateLimit-Reset":"1798761630000"}}"#,
                ),
                "Doubtful throttled 30000",
            ),
            ("307; location: /a", "Permanent redirected"),
            ("408", "Doubtful timeout"),
            (
                &error(429, r#""code":"1308","message":"It will reset at 2027-01-01 08:00:00""#),
                "Permanent quota-spent",
            ),
            (&error(429, r#""message":"Too many tokens per day""#), "Permanent quota-spent"),
            (
                &error(429, r#""message":"Tokens per day (TPD). Try again in 9m""#),
                "Unprocessed throttled 540000",
            ),
            (
                &error(429, r#""message":"Limits apply per minute and per day""#),
                "Unprocessed throttled",
            ),
            (
                "429; x-ratelimit-remaining: 0; x-ratelimit-reset: 1798848000000",
                "Unprocessed throttled 86400000",
            ),
            (
                &error(429, r#""code":"insufficient_quota","message":"Check your plan""#),
                "Permanent quota-spent Credential",
            ),
            (
                &error(
                    429,
                    r#""code":"insufficient_quota","message":"See a.example/e#token-limit""#,
                ),
                "Unprocessed throttled",
            ),
            (&error(429, r#""code":"1113""#), "Permanent quota-spent Credential"),
            (
                r#"429 => {"type":"error","error":{"type":"1113"}}"#,
                "Permanent quota-spent Credential",
            ),
            (&error(400, r#""code":"Arrearage""#), "Permanent quota-spent Credential"),
            (&error(429, r#""resets_in_seconds":600"#), "Unprocessed throttled 600000"),
            (&error(429, r#""resets_at":1798761900"#), "Unprocessed throttled 300000"),
            (
                &error(429, r#""message":"limit: 0.5. Please retry in 4s""#),
                "Unprocessed throttled 4000",
            ),
            (
                &error(429, r#""message":"limit: 0, model: g. Please retry in 4s""#),
                "Permanent quota-spent",
            ),
            (
                r#"429 => {"object":"error","message":"Try again in 3s"}"#,
                "Unprocessed throttled 3000",
            ),
            (r#"429 => {"detail":{"message":"Try again in 3s"}}"#, "Unprocessed throttled 3000"),
            ("400; x-should-retry: true", "Doubtful refused"),
            ("402; x-should-retry: true", "Permanent quota-spent"),
            ("500; x-should-retry: false", "Doubtful server-error vetoed"),
        ],
    );
}
