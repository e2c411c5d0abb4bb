//! The JSON Schema and the parser allow the same configs.
//!
//! Each part of the schema is tried on the parser in its place. What the schema allows must load,
//! and the keys and words that the parser lists in an error must be the schema's.

use std::collections::BTreeSet;

use reprise_policy::{Settings, describe};
use serde_json::{Value, json};

use crate::load;

/// Puts a value in its place in a config.
type Place<'a> = &'a dyn Fn(Value) -> Value;

fn schema() -> Value {
    serde_json::from_str(include_str!("../../../../config.schema.json")).unwrap()
}

struct Walk {
    root: Value,
    problems: Vec<String>,
    tried: usize,
}

impl Walk {
    fn resolve(&self, schema: &Value) -> Value {
        match schema["$ref"].as_str() {
            Some(reference) => self.resolve(self.root.pointer(&reference[1..]).unwrap()),
            None => schema.clone(),
        }
    }

    fn alternatives(schema: &Value) -> Option<&Vec<Value>> {
        schema["anyOf"].as_array().filter(|_| schema["type"].is_null())
    }

    /// The plainest values that a schema allows. Those of numbers are at their bounds.
    fn samples(&self, schema: &Value) -> Vec<Value> {
        let schema = self.resolve(schema);
        if let Some(alternatives) = Self::alternatives(&schema) {
            return alternatives.iter().flat_map(|one| self.samples(one)).collect();
        }
        if let Some(listed) = schema["enum"].as_array().or(schema["examples"].as_array()) {
            return listed.clone();
        }
        let types = schema["type"].as_array().cloned().unwrap_or(vec![schema["type"].clone()]);
        let samples = types.iter().flat_map(|kind| match kind.as_str().unwrap_or("const") {
            "const" => vec![schema["const"].clone()],
            "null" => vec![Value::Null],
            "boolean" => vec![json!(true), json!(false)],
            "string" => vec![json!("text")],
            "array" => vec![json!([self.samples(&schema["items"])[0]])],
            "object" => vec![self.least_object(&schema, "")],
            _ => ["minimum", "maximum"]
                .map(|bound| schema.get(bound).cloned().unwrap_or(json!(1)))
                .into(),
        });
        samples.collect()
    }

    /// An object with only what it must have. Of several ways, it takes one that uses `key`.
    fn least_object(&self, schema: &Value, key: &str) -> Value {
        let ways = schema["oneOf"].as_array().or(schema["anyOf"].as_array());
        let uses_key = |way: &&Value| way["required"][0] == key;
        let way = ways.map_or(schema, |ways| ways.iter().find(uses_key).unwrap_or(&ways[0]));
        let mut names: Vec<_> = way["required"].as_array().into_iter().flatten().collect();
        let any = json!("is");
        names.extend(schema.get("minProperties").map(|_| &any));
        let members = names.iter().map(|name| name.as_str().unwrap());
        members.map(|name| (name, self.samples(&schema["properties"][name]).remove(0))).collect()
    }

    fn expect(&mut self, config: Value, is_allowed: bool) {
        self.tried += 1;
        match load(&config) {
            Ok(_) if !is_allowed => self.problems.push(format!("{config} loads")),
            Err(message) if is_allowed => self.problems.push(format!("{config}: {message}")),
            _ => {}
        }
    }

    /// The error for `config` must end in a list of just these names.
    fn expect_list(&mut self, config: Value, names: BTreeSet<&str>) {
        let message = load(&config).err().unwrap_or_default();
        let list =
            message.rsplit_once(" are ").or(message.rsplit_once(" must be ")).unwrap_or_default().1;
        let words = list.trim_start_matches("one of").split([',', ' ', '"']);
        if words.filter(|word| !matches!(*word, "" | "or")).collect::<BTreeSet<_>>() != names {
            self.problems.push(format!("{config}: {message}, but the schema has {names:?}"));
        }
    }

    fn visit(&mut self, schema: &Value, place: Place) {
        let schema = self.resolve(schema);
        if let Some(alternatives) = Self::alternatives(&schema) {
            return alternatives.iter().for_each(|one| self.visit(one, place));
        }
        self.samples(&schema).into_iter().for_each(|sample| self.expect(place(sample), true));
        for (bound, beyond) in [("minimum", -0.5), ("maximum", 0.5), ("exclusiveMinimum", 0.0)] {
            schema[bound]
                .as_f64()
                .inspect(|bound| self.expect(place(json!(bound + beyond)), false));
        }
        if let Some(words) = schema["enum"].as_array() {
            self.expect_list(place(json!("?")), words.iter().filter_map(Value::as_str).collect());
        }
        if schema["type"] == "array" {
            self.visit(&schema["items"], &|item| place(json!([item])));
        }
        if let Some(names) = schema.get("propertyNames") {
            let key = self.samples(names)[0].as_str().unwrap().to_owned();
            self.visit(&schema["additionalProperties"], &|value| place(json!({ &key: value })));
        }
        let Some(properties) = schema["properties"].as_object() else { return };
        let keys: BTreeSet<_> =
            properties.keys().map(String::as_str).filter(|key| *key != "$include").collect();
        for &key in keys.iter().filter(|key| **key != "reason") {
            let least = self.least_object(&schema, key);
            self.visit(&properties[key], &|value| place(with(&least, key, value)));
        }
        self.expect_list(place(with(&self.least_object(&schema, ""), "?", json!(1))), keys);
    }
}

fn with(object: &Value, key: &str, value: Value) -> Value {
    let mut object = object.clone();
    object[key] = value;
    object
}

#[test]
fn the_schema_allows_what_the_parser_does() {
    let mut walk = Walk { root: schema(), problems: Vec::new(), tried: 0 };
    let parts: [(&str, Place); 3] = [
        ("retry", &|retry| json!({ "providers": { "http": { "retry": retry } } })),
        ("profile", &|profile| json!({ "profiles": { "own": profile } })),
        ("group", &|group| json!({ "failover": [group] })),
    ];
    for (name, place) in parts {
        walk.visit(&json!({ "$ref": format!("#/definitions/{name}") }), place);
    }
    assert!(walk.problems.is_empty(), "{}", walk.problems.join("\n"));
    assert!(walk.tried > 500, "only {} configs were tried", walk.tried);
}

#[test]
fn the_schema_has_the_reasons_that_some_verdict_allows() {
    let rule = &schema()["definitions"]["error"]["properties"];
    let verdicts = rule["is"]["enum"].as_array().unwrap();
    let allowed = reprise_policy::Reason::ALL.iter().map(|reason| reason.name()).filter(|reason| {
        let config =
            |is| json!({ "profiles": { "own": { "errors": [{ "is": is, "reason": reason }] } } });
        verdicts.iter().any(|is| load(&config(is)).is_ok())
    });
    let listed = rule["reason"]["enum"].as_array().unwrap().iter().filter_map(Value::as_str);
    assert_eq!(allowed.collect::<BTreeSet<_>>(), listed.collect());
}

#[test]
fn the_schema_and_the_manual_name_every_profile_and_key() {
    let (schema, providers) = (schema(), include_str!("../../../../docs/providers.md"));
    let built_in: BTreeSet<_> =
        describe(&Settings::default()).settings.into_iter().map(|set| set.provider).collect();
    let sections = ["channels", "providers"].map(|name| &schema["properties"][name]["properties"]);
    let listed = sections.iter().flat_map(|section| section.as_object().unwrap().keys().cloned());
    assert_eq!(built_in, listed.collect());
    for name in built_in {
        assert!(providers.contains(&format!("| `{name}` |")), "docs/providers.md lacks {name}");
    }
    let reference = include_str!("../../../../docs/profiles.md");
    for part in ["profile", "route", "error", "hint", "limit"] {
        for key in schema["definitions"][part]["properties"].as_object().unwrap().keys() {
            assert!(reference.contains(&format!("`{key}`")), "docs/profiles.md lacks {key}");
        }
    }
}
