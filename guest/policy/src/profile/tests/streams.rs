//! Event streams, in each dialect, however they are cut into chunks.

use super::*;
use crate::profile::Stream;

const ROLE: &str = r#"{"choices":[{"delta":{"role":"assistant","content":"","tool_calls":[]},"finish_reason":null}]}"#;
const WORD: &str = r#"{"choices":[{"delta":{"content":"é"}}]}"#;
const STOP: &str = r#"{"choices":[{"delta":{},"finish_reason":"stop"}]}"#;

fn read<'a>(chunks: impl IntoIterator<Item = &'a str>) -> String {
    let mut stream = Stream::default();
    let has_content =
        chunks.into_iter().fold(false, |any, chunk| stream.push(chunk) | any) | stream.end();
    let states = [
        (has_content, "content"),
        (stream.is_finished(), "finished"),
        (stream.error().is_some(), "error"),
        (!stream.is_known(), "unknown"),
    ];
    states.iter().filter(|(holds, _)| *holds).map(|(_, word)| *word).collect::<Vec<_>>().join(" ")
}

fn check(table: &mut Table, text: &str, wanted: &str) {
    let label = &text[..text.floor_char_boundary(300)];
    table.check(label, read([text]).as_str(), wanted);
    table.check(label, read(text.split_inclusive(|_| true)).as_str(), wanted);
}

#[test]
fn events_say_whether_there_is_content_and_whether_it_is_all() {
    let cases: &[(&[&str], &str)] = &[
        (&[], ""),
        (
            &[
                "{}",
                "",
                r#"{"type":"keepalive"}"#,
                ROLE,
                r#"{"choices":[],"prompt_filter_results":[{}]}"#,
            ],
            "",
        ),
        (&["[DONE]"], "finished"),
        (&[ROLE, WORD], "content"),
        (&[WORD, "[DONE]"], "content finished"),
        (&[ROLE, STOP], "content finished"),
        (&[WORD, STOP, r#"{"choices":[{"delta":{}}],"usage":{"a":1}}"#], "content finished"),
        (&[r#"{"choices":[{"delta":{"reasoning_content":"hm"}}]}"#], "content"),
        (&[r#"{"choices":[{"delta":{"tool_calls":[{"id":"c"}]}}]}"#], "content"),
        (&[r#"{"choices":[{"text":"","finish_reason":""}]}"#], ""),
        (&[r#"{"choices":[{"text":"a","finish_reason":"length"}]}"#], "content finished"),
        (&[r#"{"choices":[{"index":1,"delta":{"content":"a"}}]}"#, STOP], "content"),
        (&[ROLE, r#"{"error":{"code":502}}"#, WORD], "error"),
        (&[WORD, r#"{"choices":[{"delta":{},"finish_reason":"error"}]}"#], "content error"),
        (&[WORD, r#"{"citations":[1]}"#, STOP], "content finished"),
        (
            &[
                r#"{"type":"message_start"}"#,
                r#"{"type":"content_block_start","content_block":{"type":"thinking","thinking":"","signature":""}}"#,
            ],
            "",
        ),
        (
            &[r#"{"type":"content_block_start","content_block":{"type":"tool_use","id":"t"}}"#],
            "content",
        ),
        (
            &[
                r#"{"type":"content_block_delta","delta":{"type":"text_delta","text":"a"}}"#,
                r#"{"type":"content_block_stop"}"#,
            ],
            "content",
        ),
        (&[r#"{"type":"message_delta","delta":{"stop_reason":"end_turn"}}"#], "content finished"),
        (
            &[
                r#"{"type":"message_start"}"#,
                r#"{"type":"error","error":{"type":"overloaded_error"}}"#,
            ],
            "error",
        ),
        (&[r#"{"type":"completion","completion":"a","stop_reason":null}"#], "content"),
        (
            &[
                r#"{"type":"response.created","response":{"error":null}}"#,
                r#"{"type":"response.output_item.added","item":{"id":"r","type":"reasoning","summary":[]}}"#,
                r#"{"type":"response.reasoning_summary_part.added","part":{"type":"summary_text","text":""}}"#,
                r#"{"type":"response.output_item.done","item":{"id":"r","type":"reasoning","summary":[]}}"#,
                r#"{"type":"response.output_text.delta","delta":""}"#,
            ],
            "",
        ),
        (&[r#"{"type":"response.output_item.added","item":{"type":"mcp_call"}}"#], "content"),
        (&[r#"{"type":"response.new_kind"}"#], "content"),
        (&[r#"{"type":"response.incomplete"}"#], "content finished"),
        (&[r#"{"type":"response.failed","response":{}}"#], "error"),
        (
            &[
                r#"{"candidates":[{"content":{"role":"model","parts":[{"text":""}]}}]}"#,
                r#"{"usageMetadata":{}}"#,
            ],
            "",
        ),
        (&[r#"{"candidates":[{"content":{"parts":[{"text":"a"}]}}]}"#], "content"),
        (&[r#"{"candidates":[{"finishReason":"STOP"}]}"#], "content finished"),
        (&[r#"{"promptFeedback":{"blockReason":"SAFETY"}}"#], "content finished"),
        (&[r#"{"token":"a"}"#, r#"{"error":"a"}"#], "content unknown"),
        (&["hello"], "content unknown"),
    ];
    let mut table = Table::default();
    for (events, wanted) in cases {
        for (before, after) in
            [("data: ", "\n\n"), (": ping\r\n\r\nid: 1\r\ndata:", "\r\n\r\n"), ("data: ", "\r\r")]
        {
            check(
                &mut table,
                &events.iter().map(|data| [before, data, after].concat()).collect::<String>(),
                wanted,
            );
        }
    }
}

#[test]
fn framing_is_read_as_clients_read_it() {
    let google = "{\n  \"error\": {\n    \"code\": 503\n  }\n}\n";
    let cases = [
        (format!("\u{feff}data: {WORD}\n\n"), "content"),
        (format!("data: {WORD}\ndata: {STOP}\n"), "content finished"),
        (format!("data: {WORD}\n\ndata: [DONE]"), "content finished"),
        (format!("data: {WORD}\n\ndata: {}", &STOP[..STOP.len() - 1]), "content"),
        ("data: {\"choices\":\ndata: [{\"text\":\"a\"}]}\n\n".into(), "content"),
        ("event: error\ndata: overloaded\n\n".into(), "error"),
        ("event: ping\ndata: 12:00\n\n".into(), ""),
        ("event: message_stop\ndata: {}\n\n".into(), "finished"),
        (google.into(), "error"),
        (format!("[{google}]"), "error"),
        (format!(": wait\n\n{google}"), "error"),
        (format!("data: {WORD}\n\n{google}"), "content error"),
        (format!("data: {ROLE}\n\nerror: {{\"code\":500}}\n\n"), "error"),
        ("[{\"candidates\":".into(), "content unknown"),
        ("plain words".into(), "content unknown"),
    ];
    let mut table = Table::default();
    for (text, wanted) in &cases {
        check(&mut table, text, wanted);
    }
}

#[test]
fn content_counts_in_the_chunk_that_completes_it() {
    let mut stream = Stream::default();
    let chunks =
        [&format!("data: {ROLE}\n\ndata: {}", &WORD[..9]), &WORD[9..], "\n", "\n: ping\n\n"];
    assert_eq!(chunks.map(|chunk| stream.push(chunk)), [false, false, true, false]);
}

#[test]
fn an_event_of_any_size_is_read_by_its_ends() {
    let long = "é".repeat(100_000);
    let cases = [
        (format!(r#"{{"type":"response.created","response":{{"instructions":"{long}"}}}}"#), ""),
        (
            format!(r#"{{"type":"response.completed","response":{{"output":"{long}"}}}}"#),
            "content finished",
        ),
        (format!(r#"{{"type":"response.output_text.delta","delta":"{long}"}}"#), "content"),
        (
            format!(
                r#"{{"type":"content_block_delta","delta":{{"type":"text_delta","text":"{long}"}}}}"#
            ),
            "content",
        ),
        (
            format!(
                r#"{{"candidates":[{{"content":{{"parts":[{{"data":"{long}"}}]}},"finishReason": "STOP"}}]}}"#
            ),
            "content finished",
        ),
        (
            format!(r#"{{"choices":[{{"delta":{{"content":"{long}"}},"finish_reason":null}}]}}"#),
            "content",
        ),
    ];
    let mut table = Table::default();
    for (data, wanted) in &cases {
        check(&mut table, &format!("data: {data}\n\n"), wanted);
    }
}

#[test]
fn an_error_event_is_retried_unless_the_request_is_at_fault() {
    let failed = |code| {
        format!(r#"{{"type":"response.failed","response":{{"error":{{"code":"{code}"}}}}}}"#)
    };
    let cases = [
        (failed("server_error"), "Doubtful stream-error"),
        (failed("server_is_overloaded"), "Doubtful stream-error"),
        (failed("vector_store_timeout"), "Doubtful stream-error"),
        (failed("never_seen"), "Doubtful stream-error"),
        (failed("image_parse_error"), "Permanent refused"),
        (failed("failed_to_download_image"), "Permanent refused"),
        (failed("invalid_prompt"), "Permanent refused"),
        (failed("cyber_policy"), "Permanent refused"),
        (failed("context_length_exceeded"), "Permanent refused"),
        (failed("insufficient_quota"), "Permanent quota-spent Credential"),
        (
            r#"{"type":"error","code":"rate_limit_exceeded","message":"Try again in 7 seconds."}"#
                .into(),
            "Doubtful throttled 7000",
        ),
        (
            r#"{"type":"error","error":{"type":"authentication_error"}}"#.into(),
            "Permanent unauthorized",
        ),
        (r#"{"error":{"code":408}}"#.into(), "Doubtful timeout"),
        ("overloaded".into(), "Doubtful stream-error"),
    ];
    let (operation, mut table) =
        (describe(&format!("POST http://h/chat/completions => {CHAT}")), Table::default());
    for (data, wanted) in &cases {
        let verdict = with_response(&format!("200 => {data}"), |response| {
            operation.judge_stream_error(response)
        });
        table.check(data, summary(&verdict).as_str(), wanted);
    }
}

#[test]
fn our_own_error_event_reads_as_an_error() {
    for host in ["api.openai.com", "api.anthropic.com", "generativelanguage.googleapis.com"] {
        assert_eq!(
            read([describe(&format!("POST https://{host}/")).stream_error("cut\nshort").as_str()]),
            "error"
        );
    }
}
