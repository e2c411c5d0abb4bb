//! Config files, variables and options.

use reprise_policy::{
    Content, Document, Setting, Settings, Sources, Unresolved, Value, describe, resolve,
};

/// The keys that some source set.
fn overrides(settings: &Settings) -> impl Iterator<Item = Setting> + use<> {
    describe(settings).settings.into_iter().filter(|setting| setting.source != "default")
}

/// The overrides as `provider.key=value`, or the error. The first file is the config.
fn load(variable: &str, files: &[(&str, &str)]) -> Result<Vec<String>, String> {
    let mut sources =
        Sources { variables: vec![(variable.into(), files[0].0.into())], ..Sources::default() };
    loop {
        match resolve(&sources) {
            Ok(settings) => {
                return Ok(overrides(&settings)
                    .map(|set| format!("{}.{}={:?}", set.provider, set.key, set.value))
                    .collect());
            }
            Err(Unresolved::Invalid(message)) => return Err(message),
            Err(Unresolved::NeedVariable(name)) => sources.variables.push((name, String::new())),
            Err(Unresolved::NeedFile(file)) => {
                let real_folder = file.path.rsplit_once('/').unwrap().0.into();
                let found = files.iter().find(|(path, _)| *path == file.path);
                let content = found.map_or(Content::Missing, |&(path, text)| {
                    Content::Found(Document {
                        text: text.into(),
                        real_path: path.into(),
                        real_folder,
                    })
                });
                sources.files.push((file.path, content));
            }
        }
    }
}

fn own(text: &str) -> Result<Vec<String>, String> {
    load("REPRISE_CONFIG", &[("/c/own", text)])
}

fn block(members: &str) -> String {
    format!("{{channels: {{slack: {{retry: {{{members}}}}}}}}}")
}

#[test]
fn a_file_as_people_save_it_means_the_same() {
    let texts = [
        block("attempts: 5"),
        format!("\u{feff}{}\r\n", block("\r\n'attempts': 5, // five\r\n")),
        block("attempts: 5").replacen('{', r#"{cut: "\ud83d é\é \\ud83d \ud83d\udc4d \udc4d", "#, 1),
        format!("/* note */ {}", block("attempts: 2, \"attempts\": 0x5,")),
        r#"{"big": 1e999, "id": 123456789012345678901234567890, "channels": {"irc": {"retry": 1}, "slack": {"retry": {"attempts": 5.0}}}}"#.into(),
    ];
    for text in texts {
        assert_eq!(own(&text).unwrap(), ["slack.attempts=Number(5.0)"], "{text}");
    }
    for empty in ["", " \n", "// nothing yet", "{}"] {
        assert_eq!(own(empty), Ok(vec![]));
    }
}

#[test]
fn a_mistake_names_the_file_the_key_and_what_is_allowed() {
    let cases = [
        (block("attempts: 0"), "channels.slack.retry.attempts must be a whole number, 1 or more"),
        (block("attempts: '3'"), "channels.slack.retry.attempts must be a whole number, 1 or more"),
        (block("jitter: 10"), "channels.slack.retry.jitter must be a number from 0 to 1"),
        (
            block("minDelayMs: -1"),
            "channels.slack.retry.minDelayMs must be a number of milliseconds, 0 or more",
        ),
        (
            block("maxWaitMs: NaN"),
            "channels.slack.retry.maxWaitMs must be a number of milliseconds, 0 or more, or null for no cap",
        ),
        (
            block("onUnknown: 'SECRET'"),
            r#"channels.slack.retry.onUnknown must be "report" or "resend""#,
        ),
        (
            "{channels: {slack: {retry: 3}}}".into(),
            "channels.slack.retry must be an object, such as { attempts: 3 }",
        ),
        (
            "{channel: {slack: {retry: {}}}}".into(),
            "the retry block under slack belongs at channels.slack.retry",
        ),
        (
            "{providers: {slack: {retry: {}}}}".into(),
            "the retry block under slack belongs at channels.slack.retry",
        ),
        (
            "{channels: {Slack: {retry: {}}}}".into(),
            "the retry block under Slack belongs at channels.slack.retry",
        ),
        ("['SECRET']".into(), "must hold one object, in braces"),
        (
            "{token: 'SECRET' 'SECRET'}".into(),
            "is not valid JSON5 at line 1, column 18: expected comma",
        ),
    ];
    for (text, message) in cases {
        assert_eq!(own(&text).unwrap_err(), format!("/c/own: {message}"));
    }
    assert_eq!(
        load(
            "OPENCLAW_CONFIG_PATH",
            &[("/c/openclaw", "{retry: {}, providers: {x: {retry: {}}}}")]
        ),
        Ok(vec![])
    );
}

#[test]
fn a_config_may_be_4_mib_and_128_levels_deep() {
    let nested = |depth: usize| format!("{{a:{}{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    assert_eq!(own(&nested(128)), Ok(vec![]));
    for depth in [129, 1_000_000] {
        assert_eq!(own(&nested(depth)).unwrap_err(), "/c/own: is nested more than 128 levels deep");
    }
    let padded = |size: usize| format!("{{}}{}", " ".repeat(size - 2));
    assert_eq!(own(&padded(4 << 20)), Ok(vec![]));
    assert_eq!(own(&padded((4 << 20) + 1)).unwrap_err(), "/c/own: is larger than 4 MiB");
}

#[test]
fn includes_merge_in_order_and_siblings_win() {
    let files = [
        (
            "/c/own",
            "{agents: {$include: 'not-on-the-way'}, channels: {slack: {retry: {jitter: 0, $include: ['./a', 'sub/b']}}}}",
        ),
        ("/c/a", "{attempts: 1, jitter: 1, minDelayMs: 1}"),
        ("/c/sub/b", "{$include: 'c', jitter: 1}"),
        ("/c/sub/c", "{attempts: 2}"),
    ];
    assert_eq!(
        load("OPENCLAW_CONFIG_PATH", &files).unwrap(),
        ["slack.attempts=Number(2.0)", "slack.minDelayMs=Number(1.0)", "slack.jitter=Number(0.0)"]
    );
}

#[test]
fn includes_are_confined_and_bounded() {
    let chain = |length: usize| {
        let texts: Vec<_> = (0..=length)
            .map(|at| {
                (
                    format!("/c/{at}"),
                    if at < length { format!("{{$include: '{}'}}", at + 1) } else { "{}".into() },
                )
            })
            .collect();
        load(
            "REPRISE_CONFIG",
            &texts.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect::<Vec<_>>(),
        )
    };
    assert_eq!(chain(10), Ok(vec![]));
    assert!(chain(11).unwrap_err().contains("more than 10 files deep"));
    assert!(
        load("REPRISE_CONFIG", &[("/c/own", "{$include: '/copy/x'}"), ("/copy/x", "{}")])
            .unwrap_err()
            .contains("outside the config's folder")
    );
    assert_eq!(own("{$include: 'absent'}").unwrap_err(), "/c/absent: no such file");
}

#[test]
fn the_sdk_cap_is_seconds_or_a_word_for_none() {
    let cap = |text: &str| {
        let variables = vec![("OPENCLAW_SDK_RETRY_MAX_WAIT_SECONDS".into(), text.into())];
        resolve(&Sources { variables, ..Sources::default() }).ok().map(|settings| {
            let watched = ["openai", "anthropic", "gemini", "telegram", "http"];
            let shown = overrides(&settings).filter(|set| watched.contains(&&*set.provider));
            shown.map(|set| set.value).collect::<Vec<_>>()
        })
    };
    assert_eq!(cap(" 1.001 "), Some(vec![Value::Number(1_001.0); 3]));
    for off in ["0", "0.0", "FALSE", "Off", " none", "disabled"] {
        assert_eq!(cap(off), Some(vec![Value::Null; 3]), "{off}");
    }
    assert_eq!(cap(" "), Some(vec![]));
    for junk in ["-1", "5s", "true", "inf", "NaN"] {
        assert_eq!(cap(junk), None, "{junk}");
    }
}

/// `attempts` for one profile, and the blocks that are not in force.
fn attempts(config: &str, provider: &str, account: Option<&str>) -> (Value, Vec<String>) {
    let overview = describe(
        &resolve(&Sources {
            config_text: Some(config.into()),
            provider: Some(provider.into()),
            account: account.map(String::from),
            ..Sources::default()
        })
        .unwrap(),
    );
    (
        overview.settings.into_iter().find(|set| set.key == "attempts").unwrap().value,
        overview.unused,
    )
}

#[test]
fn an_account_s_block_wins_over_its_channel_s_and_the_others_are_listed() {
    let config = "{channels: {irc: {retry: {}}, telegram: {
        accounts: {work: {retry: {attempts: 7}}, home: {retry: {attempts: 'junk'}}, bare: {}},
        retry: {attempts: 5}}}}";
    let irc = "config option: channels.irc.retry is not the block of any profile".to_owned();
    let idle = |name| {
        format!(
            "config option: channels.telegram.accounts.{name}.retry applies only with the account {name}"
        )
    };
    assert_eq!(
        attempts(config, "telegram", Some("Work")),
        (7.into(), vec![irc.clone(), idle("home")])
    );
    assert_eq!(
        attempts(config, "telegram", None),
        (5.into(), vec![irc, idle("work"), idle("home")])
    );
}

#[test]
fn a_block_reaches_the_profiles_that_extend_its_own_and_the_nearest_wins() {
    let config = "{
        providers: {late: {retry: {attempts: 9}}, http: {retry: {attempts: 4}}, openai: {retry: {attempts: 5}}},
        profiles: {plain: {}, own: {retry: {attempts: 6}}, child: {extends: 'own'}, late: {}, model: {extends: 'openai'}},
    }";
    let cases = [
        ("plain", 4),
        ("github", 4),
        ("own", 6),
        ("child", 6),
        ("late", 9),
        ("model", 5),
        ("openrouter", 5),
        ("telegram", 3),
        ("anthropic", 3),
    ];
    for (provider, expected) in cases {
        assert_eq!(attempts(config, provider, None).0, expected.into(), "{provider}");
    }
    assert!(
        own("{providers: {nope: {retry: {}}}}")
            .unwrap_err()
            .starts_with("/c/own: providers.nope is not known")
    );
    assert_eq!(
        own("{profiles: {mine: {retry: {jitter: 2}}}}").unwrap_err(),
        "/c/own: profiles.mine.retry.jitter must be a number from 0 to 1"
    );
}
