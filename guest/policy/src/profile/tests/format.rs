//! Profiles as users write them.

use super::*;
use crate::profile::{Dedupe, Effect};

#[test]
fn a_mistake_is_named_with_its_path_and_what_is_allowed() {
    let route = |keys| format!(r#"{{"routes":[{{"match":"/a"}},{{"match":"/{{id}}",{keys}}}]}}"#);
    let error = |keys| format!(r#"{{"errors":[{{{keys}}}]}}"#);
    let cases = [
        ("[]".into(), " must be an object with the keys extends, hosts,"),
        (r#"{"host":[]}"#.into(), ".host is not a key here. The keys are extends, hosts,"),
        (r#"{"hosts":[],"hosts":[]}"#.into(), ".hosts is given twice"),
        (r#"{"extends":"opnai"}"#.into(), r#".extends must be one of "anthropic", "azure","#),
        (r#"{"extends":"billing"}"#.into(), ".extends must be one of"),
        (
            r#"{"hosts":["a","https://b"]}"#.into(),
            ".hosts[1] must be a host with no scheme or path",
        ),
        (r#"{"hosts":["b/v1"]}"#.into(), ".hosts[0] must be a host"),
        (r#"{"routes":[{}]}"#.into(), ".routes[0].match must be a verb and a path"),
        (
            r#"{"routes":[{"match":"POST v1/a"}]}"#.into(),
            ".routes[0].match must be a verb and a path",
        ),
        (r#"{"routes":[{"match":"GET /a?b"}]}"#.into(), ".routes[0].match must have no query"),
        (
            r#"{"routes":[{"match":"GET /{a"}]}"#.into(),
            ".routes[0].match must write a placeholder as {name}",
        ),
        (
            r#"{"routes":[{"match":"GET /a/:id"}]}"#.into(),
            ".routes[0].match must write a placeholder as {name}",
        ),
        (
            route(r#""effect":"safe""#),
            r#".routes[1].effect must be one of "none", "idempotent", "creates""#,
        ),
        (route(r#""order":"{ID}""#), ".routes[1].order uses {ID}, but may use only a placeholder"),
        (route(r#""order":"{body.id}""#), ".routes[1].order uses {body.id}, but"),
        (route(r#""scope":"{id""#), ".routes[1].scope has a { with no }"),
        (
            route(r#""rate":{"intervalMs":0}"#),
            ".routes[1].rate.intervalMs must be a number above 0",
        ),
        (error(r#""status":500"#), r#".errors[0].is must be one of "success", "throttled","#),
        (
            error(r#""is":"permanent","status":"500""#),
            ".errors[0].status must be a status from 200 to 999",
        ),
        (
            error(r#""is":"permanent","body":{"code":1}"#),
            ".errors[0].body.code must be a JSON Pointer",
        ),
        (
            error(r#""is":"permanent","body":{"/a":[[1]]}"#),
            r#".errors[0].body["/a"][0] must be a string, a number"#,
        ),
        (error(r#""is":"permanent","code":[]"#), ".errors[0].code must not be empty"),
        (
            error(r#""is":"permanent","reason":"throttled""#),
            r#".errors[0].reason must be one of "refused","#,
        ),
        (
            error(r#""is":"markup","reason":"deadline""#),
            r#".errors[0].reason must be one of "markup""#,
        ),
        (
            error(&format!(r#""is":"permanent","code":"{}""#, "a".repeat(257))),
            ".errors[0].code must be at most 256 bytes long",
        ),
        (
            r#"{"hints":[{"unit":"seconds"}]}"#.into(),
            ".hints[0] must have one of header, body, error and hook",
        ),
        (r#"{"limits":[{"remaining":"a"}]}"#.into(), ".limits[0] must have reset"),
        (
            r#"{"idempotency":{"header":"a: b","lifeMs":1}}"#.into(),
            ".idempotency.header must be a header's name",
        ),
        (r#"{"credential":{"prefix":"a\nb"}}"#.into(), ".credential.prefix must be one line"),
        (format!(r#"{{"words":"{}"}}"#, "a ".repeat(40_000)), " must be at most 64 KiB"),
    ];
    let mut table = Table::default();
    for (json, wanted) in cases {
        let (_, message) =
            Profiles::new(&[("billing".into(), json.clone())]).err().unwrap_or_default();
        let wanted = format!("profiles.billing{wanted}");
        table.check(&json, message.get(..wanted.len()).unwrap_or(&message), &wanted);
    }
}

#[test]
fn a_profile_may_extend_a_later_one_but_not_itself() {
    let load = |own: &[(&str, &str)]| {
        Profiles::new(
            &own.iter().map(|&(name, json)| (name.into(), json.into())).collect::<Vec<_>>(),
        )
    };
    let profiles = load(&[("a", r#"{"extends":"B"}"#), ("b", r#"{"extends":"slack"}"#)]).unwrap();
    assert_eq!(profiles.get("a").unwrap().lineage(), ["slack", "b", "a"]);
    assert_eq!(profiles.get("a").unwrap().section(), "channels");

    let (_, message) =
        load(&[("a", r#"{"extends":"b"}"#), ("b", r#"{"extends":"a"}"#)]).unwrap_err();
    assert!(message.contains(".extends must not go round in a circle"), "{message}");
    assert_eq!(load(&[("a", "{}"), ("A", "{}")]).unwrap_err().0, 1);
    assert_eq!(load(&[("a", r#"{"extends":"b"}"#), ("b", "1")]).unwrap_err().0, 1);
    assert!(load(&[("a\nb", "{}")]).is_err_and(|(_, message)| !message.contains('\n')));
}

#[test]
fn a_host_may_be_an_address_and_may_have_a_port() {
    let profiles =
        own(r#"{"hosts":["*.a.example","b.example:443","127.0.0.1:81","[::1]","api.openai.com"]}"#);
    let cases = [
        ("https://x.y.A.example:8/", true),
        ("https://a.example/", false),
        ("https://user@b.example/", true),
        ("http://b.example/", false),
        ("http://127.0.0.1:81/v1/chat/completions", true),
        ("http://127.0.0.1:810/", false),
        ("http://[::1]:9/", true),
        ("https://api.openai.com/", true),
    ];
    for (url, is_own) in cases {
        let operation = describe_with(&profiles, &format!("POST {url} => {CHAT}"), None);
        assert_eq!(operation.profile.name() == "billing", is_own, "{url}");
    }
}

#[test]
fn a_profile_with_a_built_in_name_adds_to_that_one() {
    let json = r#"{"routes":[{"match":"/uploadStickerFile","effect":"idempotent"}]}"#;
    let profiles = Profiles::new(&[("Telegram".into(), json.into())]).unwrap();
    let operation = describe_with(&profiles, &format!("{TELEGRAM}/uploadStickerFile"), None);
    assert_eq!(
        (operation.effect, operation.route.as_deref()),
        (Effect::Idempotent, Some("uploadStickerFile"))
    );
    assert_eq!(operation.profile.lineage(), ["telegram"]);
    assert_eq!(profiles.names(), Profiles::default().names());
}

#[test]
fn a_users_profile_gives_keys_hints_and_limits() {
    let profiles = own(r#"{
        "hosts": "h",
        "credential": {"headers": "X-Tenant-Key"},
        "idempotency": {"header": "Request-Id", "lifeMs": 5000},
        "routes": [{"match": "POST /accounts/{account}/*", "order": "{account} {field.ledger/id}", "scope": "{account}"}],
        "hints": [{"body": "/pause/ms", "unit": "milliseconds"}, {"header": "X-Pause", "unit": "minutes"}],
        "limits": [{"remaining": "calls-left", "reset": "calls-reset", "holds": "credential"}],
        "errors": [
            {"status": 200, "body": {"/errors/0/code": "SLOW_DOWN"}, "is": "throttled"},
            {"status": 200, "headers": {"x-result": "failed"}, "is": "transient"},
            {"status": 404, "match": "/health", "is": "success"}
        ]
    }"#);
    let describe = |request: &str| describe_with(&profiles, request, None);
    let debit =
        describe(r#"POST http://h/accounts/1/debits; x-tenant-key: a => {"ledger":{"id":7}}"#);
    let credit =
        describe(r#"POST http://h/accounts/1/credits; x-tenant-key: a => {"ledger":{"id":7}}"#);
    assert!(debit.order.is_some() && debit.order == credit.order);
    assert_eq!(debit.demand.resource, credit.demand.resource);
    assert_ne!(
        debit.demand.credential,
        describe("GET http://h/; x-tenant-key: b").demand.credential
    );
    assert_eq!(debit.route.as_deref(), Some("POST /accounts/{account}/*"));
    assert_eq!(debit.dedupe, Some(Dedupe::Header { name: "request-id".into(), life: 5_000.0 }));
    assert_eq!(
        describe("POST http://h/; request-id: 1").effect,
        Effect::Deduplicated { life: 5_000.0 }
    );
    for (response, wanted) in [
        (
            r#"200 => {"errors":[{"code":"SLOW_DOWN"}],"pause":{"ms":250}}"#,
            "Unprocessed throttled 250",
        ),
        (r#"200 => {"errors":[{},{"code":"SLOW_DOWN"}]}"#, "Success succeeded"),
        ("200; x-result: failed", "Doubtful server-error"),
        ("429; x-pause: 2", "Unprocessed throttled 120000"),
        ("429; calls-left: 0; calls-reset: 9", "Unprocessed throttled 9000 Credential"),
        ("404", "Permanent refused"),
    ] {
        assert_eq!(summary(&judge(&debit, response)), wanted, "{response}");
    }
    assert_eq!(summary(&judge(&describe("GET http://h/health"), "404")), "Success succeeded");
}

#[test]
fn a_printed_profile_is_the_same_profile() {
    let profiles = Profiles::default();
    for name in profiles.names().into_iter().chain(["base", "model"]) {
        let source = std::fs::read_to_string(format!(
            "{}/profiles/{name}.json5",
            env!("CARGO_MANIFEST_DIR")
        ));
        let [source, printed] = [source.unwrap(), profiles.text(name).unwrap()]
            .map(|text| json5::from_str::<serde_json::Value>(&text).unwrap());
        assert_eq!(printed, source, "{name}");
    }
}
