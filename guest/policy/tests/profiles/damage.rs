//! A damaged profile is refused with a path, or else it works. It never traps.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use reprise_policy::{Engine, Flow, Settings, describe, profile};
use serde_json::{Value, json};

use crate::load;

/// The JSON Pointer of every value inside `value`.
fn pointers(value: &Value, at: &str, found: &mut Vec<String>) {
    let items = value
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .map(|(index, item)| (index.to_string(), item));
    let members =
        value.as_object().into_iter().flatten().map(|(key, item)| (key.replace('/', "~1"), item));
    for (step, inner) in items.chain(members) {
        found.push(format!("{at}/{step}"));
        pointers(inner, &format!("{at}/{step}"), found);
    }
}

fn odd_value(old: &Value, rng: &mut Pcg64) -> Value {
    let marks = ["*", "**", "/", "/**/", "{", "}", "{x}", "|", "#", "?", "é", "~", " ", ""];
    match old.as_str() {
        Some(text) if rng.random_bool(0.8) => {
            let at = text.floor_char_boundary(rng.random_range(0..=text.len()));
            json!([&text[..at], marks.choose(rng).unwrap(), &text[at..]].concat())
        }
        _ => json!([null, true, 0, -1, 0.5, 1e300, "", [], {}, [[]], [null]])
            [rng.random_range(0..11)]
        .clone(),
    }
}

#[test]
fn a_damaged_copy_of_a_built_in_profile_is_refused_or_works() {
    let mut names: Vec<_> =
        describe(&Settings::default()).settings.into_iter().map(|set| set.provider).collect();
    names.dedup();
    names.extend(["base", "model"].map(String::from));
    let (mut rng, mut loaded, mut refused) = (Pcg64::seed_from_u64(1), 0, 0);
    for name in names.iter().cycle().take(200) {
        let mut own: Value =
            json5::from_str(&profile(&Settings::default(), name).unwrap()).unwrap();
        (own["abstract"], own["hosts"]) = (json!(false), json!(["h"]));
        assert_eq!(
            load(&json!({ "profiles": { "own": own } })).err(),
            None,
            "{name} as a user's own"
        );
        let mut places = Vec::new();
        pointers(&own, "", &mut places);
        let value = own.pointer_mut(places.choose(&mut rng).unwrap()).unwrap();
        *value = odd_value(value, &mut rng);
        match load(&json!({ "profiles": { "own": own } })) {
            Ok(settings) => {
                call(&settings);
                loaded += 1;
            }
            Err(message) => {
                assert!(message.contains("profiles.own."), "{message}");
                refused += 1;
            }
        }
    }
    assert!(loaded > 30 && refused > 30, "{loaded} loaded and {refused} were refused");
}

fn call(settings: &Settings) {
    let mut engine = Engine::new(settings, 1);
    let paths =
        ["", "/bot1:é/sendMessage", "/api/channels/1/messages", "/v1/chat/completions", "/%ff/a.b"];
    for (id, path) in (1..).zip(paths) {
        let body = r#"{"chat_id":1,"model":"é","messages":[]}"#;
        let head = ["POST".into(), format!("http://h{path}?a=%"), String::new()];
        engine.begin(id, 0.0, head, body.into(), body.len() as u32, 0);
        engine.next(id, 0.0);
        engine.observe(id, 1.0, 400, "retry-after: 1\nx-ratelimit-remaining: 0");
        engine.inspect(id, r#"{"error":{"code":"é","message":"try again in é"}}"#, Flow::Ended);
        engine.next(id, 1.0);
    }
}
