//! Whose request it is, what it does, and how it is shown.

use super::*;
use crate::profile::{Dedupe, Effect, Needs};

#[test]
fn a_request_is_recognised_by_its_host_or_its_look() {
    let claude = r#"{"anthropic_version":"v","messages":[]}"#;
    let vertex =
        "POST https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/l/publishers";
    let cases = [
        ("GET https://API.Telegram.org./bot1:x/getMe".into(), "telegram"),
        ("GET http://127.0.0.1:81/tg/bot1%3Ax/getMe".into(), "telegram"),
        ("GET https://a.example/bots/bottle:x".into(), "http"),
        ("GET https://api.telegram.org.example/x".into(), "http"),
        ("GET https://canary.discord.com/api/users/@me".into(), "discord"),
        ("GET https://notdiscord.com/api/users/@me".into(), "http"),
        ("GET http://[::1]:81/api/v10/users/@me; authorization: Bot x".into(), "discord"),
        ("POST https://hooks.slack.com/services/a/b/c".into(), "slack"),
        ("GET https://eu.api.openai.com/v1/models".into(), "openai"),
        (format!("POST http://127.0.0.1:81/v1/chat/completions => {CHAT}"), "openai"),
        (format!("POST https://api.groq.com/openai/v1/chat/completions/ => {CHAT}"), "openai"),
        (format!("POST http://localhost:11434/api/chat => {CHAT}"), "openai"),
        (r#"POST http://h/v1/completions => {"prompt":"a"}"#.into(), "openai"),
        (r#"POST http://h/v1/embeddings => {"model":"m","input":["a"]}"#.into(), "openai"),
        (r#"POST http://h/courses/1/completions => {"user":1}"#.into(), "http"),
        (
            r#"POST http://h/forms/1/responses; x-stainless-retry-count: 0 => {"input":1}"#.into(),
            "http",
        ),
        (r#"POST http://h/v1/messages; x-stainless-retry-count: 0 => {"to":"1"}"#.into(), "http"),
        (r#"POST http://h/v1/messages => {"messages":[{"to":"1"}]}"#.into(), "http"),
        (format!("POST https://api.z.ai/api/anthropic/v1/messages => {CHAT}"), "anthropic"),
        ("GET http://h/v1/models; anthropic-version: 1".into(), "anthropic"),
        (r#"POST http://h/v1beta/models/g:generateContent => {"contents":[]}"#.into(), "gemini"),
        (r#"POST http://h/v1/models/g:predict => {"instances":[]}"#.into(), "http"),
        ("GET https://r.openai.azure.com/openai/models".into(), "azure"),
        ("POST https://r.services.ai.azure.com/api/projects/p/openai/v1/responses".into(), "azure"),
        ("POST https://r.cognitiveservices.azure.com/vision/analyze".into(), "http"),
        (
            format!("POST https://r.services.ai.azure.com/anthropic/v1/messages => {CHAT}"),
            "anthropic",
        ),
        ("GET https://openrouter.ai/api/v1/key".into(), "openrouter"),
        (format!("{vertex}/google/models/g:generateContent"), "vertex"),
        (format!("{vertex}/anthropic/models/c:streamRawPredict => {claude}"), "vertex-anthropic"),
        ("POST https://bedrock-runtime.eu-west-1.amazonaws.com/model/m/converse".into(), "bedrock"),
        (format!("POST http://h/model/m/invoke => {claude}"), "anthropic"),
        ("GET https://api.github.com/user".into(), "github"),
        (
            "GET https://git.example/api/v3/user; accept: application/vnd.github+json".into(),
            "github",
        ),
        ("GET https://api.stripe.com/v1/charges".into(), "stripe"),
        ("GET https://s.myshopify.com/admin/api/2026-10/shop.json".into(), "shopify"),
    ];
    let mut table = Table::default();
    for (request, profile) in &cases {
        table.check(request, describe(request).profile.name(), profile);
    }
}

#[test]
fn settings_reach_the_profiles_that_extend_a_name_and_no_others() {
    let profiles = own(r#"{"extends":"azure","retry":{"attempts":9}}"#);
    let lineage = |name| profiles.get(name).unwrap().lineage().join(" ");
    assert_eq!(lineage("Telegram"), "telegram");
    assert_eq!(lineage("github"), "http github");
    assert_eq!(lineage("bedrock"), "anthropic bedrock");
    assert_eq!(lineage("billing"), "openai azure billing");
    let billing = profiles.get("billing").unwrap();
    let keys: Vec<_> = billing.retry().iter().map(|(key, _)| key.as_str()).collect();
    assert_eq!(keys, ["attemptTimeoutMs", "attempts"]);
    assert!(profiles.get("model").is_none() && !profiles.names().contains(&"base"));
}

#[test]
fn only_what_is_known_to_be_safe_is() {
    let slack = "POST https://slack.com/api";
    let cases = [
        (format!("{TELEGRAM}/sendMessage"), "creates"),
        ("GET https://api.telegram.org/bot1:x/SENDMESSAGE?chat_id=1".into(), "creates"),
        ("DELETE https://api.telegram.org/bot1:x/giftPremium".into(), "creates"),
        (format!("{TELEGRAM}/test/getMe"), "none"),
        (format!("{TELEGRAM}/ => method=getMe"), "none"),
        ("GET https://api.telegram.org/bot1:x/?method=sendMessage".into(), "creates"),
        ("GET https://api.telegram.org/file/bot1:x/photos/1.jpg".into(), "none"),
        (format!("{TELEGRAM}/sendChatAction"), "idempotent"),
        (format!("{TELEGRAM}/setChatPhoto"), "creates"),
        (format!("{TELEGRAM}/setChatTitle"), "idempotent"),
        (format!("{TELEGRAM}/close"), "creates"),
        (format!("{TELEGRAM}/closeForumTopic"), "idempotent"),
        (format!("{TELEGRAM}/unpinChatMessage => chat_id=1"), "creates"),
        (format!("{TELEGRAM}/unpinChatMessage => chat_id=1&message_id=2"), "idempotent"),
        (format!("{TELEGRAM}/getUpdates => offset=-1"), "creates"),
        (format!("{TELEGRAM}/getUpdates?offset=1 => offset=-1"), "none"),
        (format!("POST {DISCORD}/channels/1/messages"), "creates"),
        (
            format!(r#"POST {DISCORD}/channels/1/messages => {{"nonce":1,"enforce_nonce":true}}"#),
            "deduplicated",
        ),
        (format!("POST {DISCORD}/users/%40me/channels"), "idempotent"),
        (format!("PATCH {DISCORD}/channels/1/messages/2"), "idempotent"),
        (format!("POST {DISCORD}/webhooks/1/t; idempotency-key: k"), "creates"),
        (format!("{slack}/conversations.history"), "none"),
        (format!("{slack}/chat.getPermalink"), "none"),
        (format!("{slack}/files.getUploadURLExternal"), "creates"),
        (format!("{slack}/views.publish"), "idempotent"),
        ("GET https://slack.com/api/chat.postMessage?channel=C".into(), "creates"),
        ("PATCH http://h/x".into(), "creates"),
        ("POST http://h/x; idempotency-key: k".into(), "deduplicated"),
        ("POST http://h/x; idempotency-key: ".into(), "creates"),
        ("POST https://api.github.com/x; idempotency-key: k".into(), "creates"),
        (r#"POST https://api.github.com/graphql => {"query":" {viewer{login}}"}"#.into(), "none"),
        (
            r#"POST https://api.github.com/graphql => {"query":"query A{a} mutation B{b}"}"#.into(),
            "creates",
        ),
        ("POST https://api.openai.com/v1/batches/b/cancel".into(), "idempotent"),
        ("POST https://api.openai.com/v1/files; idempotency-key: k".into(), "creates"),
        (
            r#"POST https://api.openai.com/v1/threads/t/messages => {"content":"a"}"#.into(),
            "creates",
        ),
        (r#"POST https://api.openai.com/v1/rooms/r/messages => {"content":"a"}"#.into(), "creates"),
        (format!("POST http://h/agents/a/v1/chat/completions => {CHAT}"), "creates"),
        (format!("POST https://api.anthropic.com/v1/messages/batches => {CHAT}"), "creates"),
    ];
    let mut table = Table::default();
    for (request, wanted) in &cases {
        table.check(request, effect(&describe(request)), wanted);
    }
}

#[test]
fn a_route_shows_no_id_and_no_secret() {
    let cases = [
        (format!("{TELEGRAM}/sendMessage"), Some("sendMessage")),
        (format!("{TELEGRAM}/bot2:FAKESECRET"), Some("{method}")),
        (TELEGRAM.into(), Some("{method}")),
        ("GET https://api.telegram.org/file/bot1:x/photos/1.jpg".into(), Some("file")),
        (format!("post {DISCORD}/channels/1/messages"), Some("POST /channels/{id}/messages")),
        (
            format!("PATCH {DISCORD}/webhooks/1/users/messages/%40original"),
            Some("PATCH /webhooks/{id}/{token}/messages/@original"),
        ),
        (
            format!("PUT {DISCORD}/channels/1/messages/2/reactions/bot/@me"),
            Some("PUT /channels/{id}/messages/{id}/reactions/{emoji}/@me"),
        ),
        (format!("SECRET {DISCORD}/private-word"), Some("{method} /{id}")),
        ("POST https://slack.com/api/oauth.v2.access".into(), Some("oauth.v2.access")),
        ("POST https://hooks.slack.com/services/a/b/secret.word".into(), Some("POST /{token}")),
        ("GET https://files.slack.com/files-pri/a/notes.txt".into(), Some("GET /{token}")),
        (
            format!("POST http://h/tenant/v1/chat/completions => {CHAT}"),
            Some("POST /v1/chat/completions"),
        ),
        (
            format!("POST http://h/tenant/chat/completions => {CHAT}"),
            Some("POST /{id}/chat/completions"),
        ),
        ("GET https://api.openai.com/v1/files/payroll".into(), Some("GET /v1/files/{id}")),
        (
            "POST https://generativelanguage.googleapis.com/v1beta/models/g:countTokens".into(),
            Some("POST /v1beta/models/{id}:countTokens"),
        ),
        ("GET https://a.example/private".into(), None),
        ("GET https://api.github.com/search/issues".into(), Some("/search/**")),
    ];
    let mut table = Table::default();
    for (request, route) in &cases {
        table.check(request, describe(request).route.as_deref(), *route);
    }
}

#[test]
fn a_body_is_asked_for_only_if_it_can_change_something() {
    let (start, end) = (r#"{"messages":[{"content":"a"#, r#"z"}],"model":"m"}"#);
    let ends = Preview::Ends { start, end };
    let cases = [
        ("POST http://h/orders".into(), Preview::Nothing, "http", Needs::Nothing),
        (format!("PUT {DISCORD}/channels/1/pins/2"), Preview::Nothing, "discord", Needs::Nothing),
        (format!("POST {DISCORD}/channels/1/messages"), Preview::Nothing, "discord", Needs::Body),
        (format!("{TELEGRAM}/sendPhoto"), Preview::Nothing, "telegram", Needs::Body),
        (
            "POST https://api.github.com/graphql".into(),
            Preview::Nothing,
            "github",
            Needs::BodyIfInDoubt,
        ),
        ("POST https://api.openai.com/v1/files".into(), Preview::Nothing, "openai", Needs::Nothing),
        (
            "POST https://api.openai.com/v1/responses".into(),
            Preview::Nothing,
            "openai",
            Needs::Ends,
        ),
        ("POST http://h/v1/chat/completions".into(), Preview::Nothing, "http", Needs::Ends),
        ("POST http://h/v1/chat/completions".into(), ends, "openai", Needs::BodyIfInDoubt),
        ("POST http://h/v1/messages".into(), ends, "anthropic", Needs::BodyIfInDoubt),
        ("POST http://h/v1/responses".into(), ends, "http", Needs::Body),
        (
            "POST http://h/v1/chat/completions".into(),
            Preview::Ends { start, end: "z" },
            "openai",
            Needs::Body,
        ),
    ];
    let mut table = Table::default();
    for (request, preview, profile, needs) in &cases {
        let operation = describe_with(&Profiles::default(), request, Some(*preview));
        table.check(request, (operation.profile.name(), operation.needs), (profile, *needs));
        if *needs != Needs::Nothing {
            table.check(request, operation.effect, Effect::Creates);
        }
        table.check(request, describe(request).needs, Needs::Nothing);
    }
}

#[test]
fn only_a_body_that_may_name_a_line_holds_up_others() {
    let unseen = |method| {
        describe_with(&Profiles::default(), &format!("{TELEGRAM}/{method}"), Some(Preview::Nothing))
    };
    for (method, may_join) in
        [("sendPhoto", true), ("", true), ("getUpdates", false), ("sendPhoto?chat_id=1", false)]
    {
        assert_eq!(unseen(method).may_join_order, may_join, "{method}");
    }
}

#[test]
fn we_add_a_key_only_where_the_server_is_known_to_honour_it() {
    let header = Some(Dedupe::Header { name: "idempotency-key".into(), life: 86_400_000.0 });
    let message = format!("POST {DISCORD}/channels/1/messages");
    let cases = [
        ("POST https://api.stripe.com/v1/charges".into(), header),
        ("POST https://api.stripe.com/v1/charges; idempotency-key: k".into(), None),
        ("GET https://api.stripe.com/v1/charges".into(), None),
        ("POST http://h/orders".into(), None),
        (
            format!(r#"{message} => {{"enforce_nonce":false}}"#),
            Some(Dedupe::Nonce { life: 120_000.0 }),
        ),
        (format!(r#"{message} => {{"nonce":"n"}}"#), None),
    ];
    for (request, dedupe) in cases {
        assert_eq!(describe(&request).dedupe, dedupe, "{request}");
    }
}

#[test]
fn a_targets_key_goes_where_its_api_takes_one() {
    let header = |name| Profiles::default().get(name).unwrap().key_header("K");
    for (profile, name, value) in [
        ("openai", "authorization", "Bearer K"),
        ("azure", "api-key", "K"),
        ("anthropic", "x-api-key", "K"),
        ("bedrock", "authorization", "Bearer K"),
        ("gemini", "x-goog-api-key", "K"),
        ("discord", "authorization", "Bot K"),
    ] {
        assert_eq!(header(profile), (name.into(), value.into()));
    }
}

#[test]
fn our_own_errors_are_worded_as_each_api_words_them() {
    let body =
        |name, wait| Profiles::default().get(name).unwrap().error_body(429, "\"{status}\"", wait);
    assert_eq!(body("http", None), r#"{"error":"\"{status}\""}"#);
    assert_eq!(
        body("telegram", Some(1_500.0)),
        r#"{"ok":false,"error_code":429,"description":"\"{status}\"","parameters":{"retry_after":2}}"#
    );
    assert!(body("discord", Some(1_500.0)).contains(r#""retry_after":1.5,"#));
    assert!(body("vertex", Some(1_500.0)).contains(r#""retryDelay":"1.5s""#));
}
