//! Which requests share a credential, a limit, a line or a subject.

use super::*;
use crate::key::Key;

/// Each row has two requests, and whether `key` is there and the same for both.
fn check(key: fn(&Operation) -> Option<Key>, cases: &[(&str, &str, &str, bool)]) {
    let mut table = Table::default();
    for (prefix, first, second, is_shared) in cases {
        let [a, b] = [first, second].map(|request| {
            let request = match request.split_once(' ') {
                Some((verb @ ("GET" | "POST" | "PUT" | "PATCH" | "DELETE"), rest)) => {
                    format!("{verb} {prefix}{rest}")
                }
                _ => format!("{prefix}{request}"),
            };
            key(&describe(&request))
        });
        table.check(&format!("{prefix}: {first} | {second}"), a.is_some() && a == b, *is_shared);
    }
}

const SLACK: &str = "POST https://slack.com/api/";

#[test]
fn a_caller_is_one_credential_however_it_signs() {
    let signed = "GET http://h/; authorization: ";
    check(
        |operation| Some(operation.demand.credential),
        &[
            (signed, "Bearer a", "Bearer b", false),
            (signed, "Basic YQ==", "Basic Yg==", false),
            ("GET http://h/", "; authorization: bearer a", "?access_token=a", true),
            ("GET http://h/", "; x-api-key: a", "; x-api-key: a; cookie: c", true),
            (
                signed,
                "AWS4-HMAC-SHA256 Credential=K/20270104/r/s/aws4_request, Signature=a",
                "AWS4-HMAC-SHA256 Credential=K/20270105/r/s/aws4_request, Signature=b",
                true,
            ),
            (
                signed,
                "AWS4-HMAC-SHA256 Credential=K/1, Signature=a",
                "AWS4-HMAC-SHA256 Credential=L/1, Signature=a",
                false,
            ),
            (
                signed,
                r#"OAuth oauth_token="t", oauth_nonce="1""#,
                r#"OAuth oauth_nonce="2", oauth_token="t""#,
                true,
            ),
            (signed, r#"Digest username="u", nc=1"#, r#"Digest username="u", nc=2"#, true),
            (signed, "SharedKey me:a", "SharedKey me:b", true),
            (
                "GET http://h/?X-Amz-Credential=",
                "K%2F1%2Faws4_request",
                "K%2F2%2Faws4_request",
                true,
            ),
            ("GET https://api.anthropic.com/v1/models; x-api-key: ", "a", "b", false),
            (
                "GET https://api.openai.com/v1/models; authorization: Bearer a",
                "; openai-project: p",
                "",
                false,
            ),
            ("GET https://api.telegram.org/bot", "1:x/getMe", "2:x/getMe", false),
            ("GET https://api.telegram.org/", "bot1:x/getMe", "file/bot1%3Ax/a/b.jpg", true),
            (SLACK, "auth.test; authorization: Bearer a", "users.list => token=a", true),
            (
                SLACK,
                "auth.test; authorization: Bearer a",
                "auth.test; authorization: Bearer b",
                false,
            ),
            ("POST https://hooks.slack.com/services/", "a/b/c", "a/b/d", false),
            (DISCORD, "POST /webhooks/1/a", "POST /webhooks/1/b", false),
        ],
    );
}

#[test]
fn calls_share_a_limit_as_their_provider_says() {
    let github = "GET https://api.github.com";
    let claude = "POST https://api.anthropic.com/v1/messages";
    let vertex = "POST https://aiplatform.googleapis.com/v1/projects/p/locations/";
    check(
        |operation| Some(operation.demand.resource),
        &[
            (
                TELEGRAM,
                "/sendMessage => chat_id=@News",
                r#"/SendPhoto => {"chat_id":"@news"}"#,
                true,
            ),
            (TELEGRAM, "/sendMessage => chat_id=1", "/sendMessage => chat_id=2", false),
            (TELEGRAM, "/sendMessage => chat_id=1", "/sendChatAction => chat_id=1", false),
            (TELEGRAM, "/sendMessage => chat_id=1", "/editMessageText => chat_id=1", false),
            (
                TELEGRAM,
                "/answerCallbackQuery => callback_query_id=1",
                "/answerCallbackQuery => callback_query_id=2",
                false,
            ),
            (DISCORD, "PATCH /channels/1/messages/2", "PATCH /channels/1/messages/3", true),
            (DISCORD, "POST /channels/1/messages", "POST /channels/2/messages", false),
            (DISCORD, "GET /guilds/1/new-thing", "GET /guilds/1/other-thing", false),
            (DISCORD, "GET /invites/abc", "GET /invites/def", true),
            (
                DISCORD,
                "PUT /applications/9/guilds/1/commands",
                "PUT /applications/9/guilds/2/commands",
                false,
            ),
            (SLACK, "chat.postMessage => channel=A", "chat.postMessage => channel=B", false),
            (SLACK, "chat.postEphemeral => channel=A", "chat.postEphemeral => channel=B", true),
            (SLACK, "users.list", "users.info", false),
            (github, "/repos/o/r", "/user", true),
            (github, "/repos/o/r", "/search/issues", false),
            (github, "/search/code", "/search/issues", false),
            (claude, r#" => {"model":"a"}"#, r#" => {"model":"b"}"#, false),
            (claude, r#" => {"model":"a"}"#, r#"/count_tokens => {"model":"a"}"#, false),
            (
                "POST https://api.openai.com/v1/",
                r#"responses => {"model":"a"}"#,
                r#"chat/completions => {"model":"a"}"#,
                true,
            ),
            (
                "POST https://r.openai.azure.com/openai/deployments/",
                r#"d/embeddings => {"model":"a"}"#,
                r#"e/embeddings => {"model":"a"}"#,
                false,
            ),
            (
                "POST https://bedrock-runtime.r.amazonaws.com/model/",
                "a%3A0/invoke",
                "a:0/converse-stream",
                true,
            ),
            (
                "POST https://bedrock-runtime.r.amazonaws.com/model/",
                "a:0/invoke",
                "b:0/invoke",
                false,
            ),
            (
                vertex,
                "a/publishers/google/models/g:generateContent",
                "b/publishers/google/models/g:generateContent",
                false,
            ),
            ("GET http://h/", "a?page=1", "a?page=2", true),
            ("GET http://h/", "a", "b", false),
        ],
    );
    check(
        |operation| operation.demand.item,
        &[
            (DISCORD, "PATCH /channels/1/messages/2", "PATCH /channels/1/messages/2", true),
            (DISCORD, "PATCH /channels/1/messages/2", "PATCH /channels/1/messages/3", false),
            (DISCORD, "PATCH /channels/1 => name=a", "PATCH /channels/1 => topic=a", true),
            (DISCORD, "PATCH /channels/1 => name=a", "PATCH /channels/1 => nsfw=1", false),
        ],
    );
    check(
        |operation| Some(operation.demand.group),
        &[
            (TELEGRAM, "/sendMessage => chat_id=1", "/copyMessage => chat_id=-2", true),
            (
                TELEGRAM,
                "/sendMessage => chat_id=1",
                "/sendMessage => chat_id=1&allow_paid_broadcast=True",
                false,
            ),
            (TELEGRAM, "/sendMessage => chat_id=1", "/sendChatAction => chat_id=1", false),
            (
                DISCORD,
                "POST /webhooks/1/a; authorization: Bot b",
                "GET /users/@me; authorization: Bot b",
                true,
            ),
            (
                DISCORD,
                "POST /webhooks/1/aW50ZXJhY3Rpb246a",
                "POST /webhooks/1/aW50ZXJhY3Rpb246b",
                false,
            ),
        ],
    );
}

#[test]
fn writes_to_one_thing_stand_in_one_line() {
    check(
        |operation| operation.order,
        &[
            (TELEGRAM, "/sendMessage => chat_id=1", "/forwardMessage?chat_id=1", true),
            (TELEGRAM, "/sendMessage => chat_id=1", "/sendChatAction => chat_id=1", false),
            (
                TELEGRAM,
                "/editMessageText => chat_id=1&message_id=2",
                "/deleteMessage => chat_id=1&message_id=2",
                true,
            ),
            (
                TELEGRAM,
                "/editMessageText => chat_id=1&message_id=2",
                "/editMessageText => chat_id=1&message_id=3",
                false,
            ),
            (
                TELEGRAM,
                "/editMessageText => inline_message_id=a",
                "/editMessageCaption => inline_message_id=a",
                true,
            ),
            (
                TELEGRAM,
                "/restrictChatMember => chat_id=1&user_id=2",
                "/unbanChatMember => chat_id=1&user_id=2",
                true,
            ),
            (
                TELEGRAM,
                "/banChatMember => chat_id=1&user_id=2",
                "/banChatMember => chat_id=1&user_id=3",
                false,
            ),
            (TELEGRAM, "/setChatTitle => chat_id=1", "/setChatTitle => chat_id=1", true),
            (
                TELEGRAM,
                "/closeForumTopic => chat_id=1&message_thread_id=2",
                "/reopenForumTopic => chat_id=1&message_thread_id=2",
                true,
            ),
            (TELEGRAM, "/setWebhook", "/deleteWebhook", true),
            (
                TELEGRAM,
                "/editChatInviteLink => chat_id=1&invite_link=a",
                "/editChatInviteLink => chat_id=1&invite_link=a",
                true,
            ),
            (TELEGRAM, "/setStickerSetTitle => name=a", "/deleteStickerSet => name=a", true),
            (TELEGRAM, "/getChat => chat_id=1", "/getChat => chat_id=1", false),
            (DISCORD, "POST /channels/1/messages", "POST /channels/1/messages", true),
            (DISCORD, "PATCH /channels/1/messages/2", "PUT /channels/1/messages/pins/2", true),
            (
                DISCORD,
                "PUT /guilds/1/members/2/roles/3",
                "DELETE /guilds/1/members/2/roles/3",
                true,
            ),
            (DISCORD, "PUT /guilds/1/members/2/roles/3", "PATCH /guilds/1/members/2", true),
            (DISCORD, "POST /webhooks/1/a?thread_id=1", "POST /webhooks/1/a?thread_id=2", false),
            (
                SLACK,
                "chat.postMessage => channel=A",
                "files.completeUploadExternal => channels=A,B",
                true,
            ),
            (
                SLACK,
                "chat.postMessage => channel=A",
                r#"files.completeUploadExternal => {"channels":["A"]}"#,
                true,
            ),
            (
                SLACK,
                "chat.update => channel=A&ts=1",
                "reactions.add => channel=A&timestamp=1",
                true,
            ),
            (SLACK, "views.update => view_id=V", "views.update => view_id=V", true),
            (SLACK, "views.publish => user_id=U", "views.publish => user_id=W", false),
            (SLACK, "users.list", "users.list", false),
            ("POST https://hooks.slack.com/services/", "a/b/c", "a/b/c", true),
            ("http://h/d/", "PUT 1", "DELETE 1", true),
            ("http://h/d/", "PATCH 1", "PUT 1", true),
            ("http://h/d/", "PUT 1", "PUT 2", false),
            ("http://h/d/", "PUT 1?part=1", "PUT 1?part=2", false),
            ("http://h/d/", "POST 1", "POST 1", false),
            ("https://api.stripe.com/v1/", "POST customers/cus_1", "DELETE customers/cus_1", true),
            (
                "https://api.stripe.com/v1/",
                "POST test_helpers/test_clocks",
                "POST test_helpers/test_clocks",
                false,
            ),
        ],
    );
}

#[test]
fn a_subject_is_a_credential_a_route_and_a_chat() {
    check(
        |operation| Some(operation.subject),
        &[
            (TELEGRAM, "/sendMessage?chat_id=1&text=a", "/sendmessage => chat_id=1&text=b", true),
            (TELEGRAM, "/sendMessage => chat_id=1", "/sendMessage => chat_id=2", false),
            (TELEGRAM, "/sendMessage => chat_id=1", "/sendPhoto => chat_id=1", false),
            (SLACK, "chat.postMessage => channel=A", "chat.postMessage => channel=B", false),
            (DISCORD, "POST /channels/1/messages", "POST /channels/2/messages", false),
            ("http://h/", "POST a => 1", "POST a => 2", true),
            ("http://h/", "POST a?to=1", "POST a?to=2", false),
            ("http://h/", "POST a", "PUT a", false),
            ("http://h/", "POST a/b", "POST a%2Fb", false),
        ],
    );
}

#[test]
fn prompts_that_start_alike_have_one_affinity() {
    check(
        |operation| operation.affinity,
        &[
            (
                "POST https://api.openai.com/v1/responses => ",
                r#"{"input":[{"a":1}]}"#,
                r#"{"input":[{"a":1},{"b":2}]}"#,
                true,
            ),
            (
                "POST https://api.openai.com/v1/responses => ",
                r#"{"input":"a"}"#,
                r#"{"input":"b"}"#,
                false,
            ),
            (
                "POST https://api.openai.com/v1/responses => ",
                r#"{"input":"a","prompt_cache_key":"k"}"#,
                r#"{"input":"b","prompt_cache_key":"k"}"#,
                true,
            ),
        ],
    );
}

#[test]
fn an_edit_overwrites_one_whose_fields_it_all_sets() {
    let edit = format!("{TELEGRAM}/editMessageText => chat_id=1&message_id=2");
    let patch = format!("PATCH {DISCORD}/channels/1/messages/2");
    let cases = [
        (format!("{edit}&text=a"), format!("{edit}&text=b&reply_markup=c"), true),
        (format!("{edit}&text=a&reply_markup=c"), format!("{edit}&text=b"), false),
        (edit.replace("Text", "Caption"), edit.clone(), false),
        (format!("{patch} => content=a"), format!("{patch} => content=b"), true),
        (
            format!("{patch}; content-type: multipart/form-data"),
            format!("{patch} => content=b"),
            false,
        ),
        (format!("{SLACK}chat.update => text=a"), format!("{SLACK}chat.update => text=b"), true),
        (
            format!("{SLACK}chat.appendStream => text=a"),
            format!("{SLACK}chat.appendStream => text=b"),
            false,
        ),
        ("PUT http://h/d".into(), "PUT http://h/d".into(), false),
    ];
    for (earlier, later, overwrites) in cases {
        let sets = describe(&earlier).overwrites.zip(describe(&later).overwrites);
        let found =
            sets.is_some_and(|(earlier, later)| earlier.iter().all(|key| later.contains(key)));
        assert_eq!(found, overwrites, "{earlier} | {later}");
    }
}
