//! Profiles through the public interface. Tables of their rules are beside the code.

mod damage;
mod schema;

use reprise_policy::{Settings, Sources, Unresolved, resolve};
use serde_json::Value;

/// The settings that a config gives, or its mistake.
fn load(config: &Value) -> Result<Settings, String> {
    let variables = vec![("text".into(), "a key".into())];
    match resolve(&Sources {
        config_text: Some(config.to_string()),
        variables,
        ..Sources::default()
    }) {
        Ok(settings) => Ok(settings),
        Err(Unresolved::Invalid(message)) => Err(message),
        Err(other) => panic!("{other:?}"),
    }
}
