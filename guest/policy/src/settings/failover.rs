//! The `failover` list: which calls may go elsewhere, and where.

use super::retry::Retry;
use crate::Value;
use crate::wire::{Head, Json, starts_with};

const MOST_GROUPS: usize = 100;
const MOST_TARGETS: usize = 32;
const RETRY_KEYS: [&str; 2] = ["failoverAfterMs", "hedgeAfterMs"];
const GROUP_KEYS: [&str; 5] = ["baseUrl", "model", "targets", RETRY_KEYS[0], RETRY_KEYS[1]];
const TARGET_KEYS: [&str; 7] = ["name", "priority", "baseUrl", "keyEnv", "key", "model", "account"];

/// Some calls, and the targets that can serve them.
pub struct Group {
    pub base_url: String,
    /// With none, it takes the calls to every model.
    pub model: Option<String>,
    pub targets: Vec<Target>,
    pub retry: Vec<(String, Value)>,
}

pub struct Target {
    pub name: String,
    pub priority: f64,
    pub base_url: String,
    pub credential: Credential,
    pub model: Option<String>,
    pub account: Option<String>,
}

#[derive(PartialEq, Eq)]
pub enum Credential {
    /// Whatever the caller sent. Only a target at the group's own origin may have it.
    Callers,
    None,
    Key(String),
}

impl Group {
    /// The path of a request after the group's base, if it is under that.
    pub fn path_of<'a>(&self, head: &Head<'a>) -> Option<&'a str> {
        let base = Head::parse("", &self.base_url, "");
        let rest = head.path.strip_prefix(base.path.trim_end_matches('/'))?;
        (base.origin() == head.origin() && (rest.is_empty() || rest.starts_with('/')))
            .then_some(rest)
    }
}

/// Gives the value of an environment variable.
type Variables<'a> = dyn FnMut(&str) -> Option<String> + 'a;

/// The error is a sentence that starts with the path of the mistake, and quotes no value.
pub fn parse(groups: Json, variables: &mut Variables) -> Result<Vec<Group>, String> {
    let groups = items(groups, MOST_GROUPS).map_err(|problem| format!("failover {problem}"))?;
    let read = |(at, json)| group(json, variables).map_err(|rest| format!("failover[{at}]{rest}"));
    groups.into_iter().enumerate().map(read).collect()
}

fn group(json: Json, variables: &mut Variables) -> Result<Group, String> {
    check_keys(json, &GROUP_KEYS)?;
    let base_url = url(json)?.ok_or(".baseUrl is missing; it says which calls fail over")?;
    let mut retry = Vec::new();
    for key in RETRY_KEYS.into_iter().filter(|key| !json.get(key).raw.is_empty()) {
        let value = Value::from(json.get(key));
        Retry::default().set(key, &value).map_err(|problem| format!(".{key} {problem}"))?;
        retry.push((key.into(), value));
    }
    let listed = items(json.get("targets"), MOST_TARGETS)
        .map_err(|problem| format!(".targets {problem}"))?;
    let mut targets: Vec<Target> = Vec::new();
    for (at, json) in listed.into_iter().enumerate() {
        let new = target(json, at + 1, &base_url, variables)
            .map_err(|rest| format!(".targets[{at}]{rest}"))?;
        if targets.iter().any(|earlier| earlier.name == new.name) {
            return Err(format!(".targets[{at}].name is that of an earlier target"));
        }
        let place = targets.partition_point(|earlier| earlier.priority <= new.priority);
        targets.insert(place, new);
    }
    if targets.is_empty() {
        return Err(".targets must have at least one target".into());
    }
    Ok(Group { base_url, model: text(json, "model")?, targets, retry })
}

fn target(
    json: Json,
    position: usize,
    group_url: &str,
    variables: &mut Variables,
) -> Result<Target, String> {
    check_keys(json, &TARGET_KEYS)?;
    let base_url = url(json)?.unwrap_or_else(|| group_url.into());
    let is_elsewhere =
        Head::parse("", &base_url, "").origin() != Head::parse("", group_url, "").origin();
    let credential = match (json.get("key").raw, json.get("keyEnv").raw) {
        ("", "") if is_elsewhere => {
            return Err(" is at another origin, where the caller's key must not go; \
                        give it keyEnv or key, or key: null if it needs none"
                .into());
        }
        ("", "") => Credential::Callers,
        ("null", "") | ("", "null") => Credential::None,
        (_, "") => Credential::Key(header_value(".key", text(json, "key")?.unwrap_or_default())?),
        ("", _) => Credential::Key(key_in(&text(json, "keyEnv")?.unwrap_or_default(), variables)?),
        _ => return Err(" has both key and keyEnv; keep one".into()),
    };
    let priority = match (json.get("priority").raw, Value::from(json.get("priority"))) {
        ("", _) => position as f64,
        (_, Value::Number(priority)) => priority,
        _ => return Err(".priority must be a number; the lowest is tried first".into()),
    };
    let name = text(json, "name")?.unwrap_or_else(|| position.to_string());
    Ok(Target {
        name: header_value(".name", name)?,
        priority,
        base_url,
        credential,
        model: text(json, "model")?,
        account: text(json, "account")?,
    })
}

fn key_in(name: &str, variables: &mut Variables) -> Result<String, String> {
    // What is not a variable's usual name may be a key in the wrong field, and must not be shown.
    if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(".keyEnv must be the name of a variable; a key itself goes in key".into());
    }
    let is_shown = !name.bytes().any(|byte| byte.is_ascii_lowercase());
    let shown = if is_shown { name } else { "a variable" };
    let key = variables(name).ok_or_else(|| format!(".keyEnv names {shown}, which is not set"))?;
    header_value(&format!(".keyEnv names {shown}, which"), key)
}

fn header_value(subject: &str, text: String) -> Result<String, String> {
    let is_fit = text.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ');
    is_fit.then_some(text).ok_or_else(|| format!("{subject} must be printable ASCII on one line"))
}

fn url(json: Json) -> Result<Option<String>, String> {
    let Some(url) = text(json, "baseUrl")? else { return Ok(None) };
    let is_fit = ["http://", "https://"].iter().any(|scheme| {
        let rest = url.get(scheme.len()..).filter(|_| starts_with(&url, scheme));
        rest.is_some_and(|rest| !rest.is_empty() && !rest.starts_with(['/', '?', ':']))
    });
    if !is_fit || url.contains([' ', '#']) || !Head::parse("", &url, "").userinfo.is_empty() {
        return Err(
            ".baseUrl must be a URL such as https://api.example/v1, with no password".into()
        );
    }
    header_value(".baseUrl", url).map(Some)
}

fn text(json: Json, key: &str) -> Result<Option<String>, String> {
    let value = json.get(key);
    let text = value.text().trim().to_owned();
    match value.raw {
        "" | "null" => Ok(None),
        raw if raw.starts_with('"') && !text.is_empty() => Ok(Some(text)),
        _ => Err(format!(".{key} must be a string that is not empty")),
    }
}

fn items(json: Json<'_>, most: usize) -> Result<Vec<Json<'_>>, String> {
    let items: Vec<_> = json.items().take(most + 1).collect();
    let is_fit = json.raw.starts_with('[') && items.len() <= most;
    is_fit.then_some(items).ok_or_else(|| format!("must be a list, of at most {most}"))
}

fn check_keys(json: Json, allowed: &[&str]) -> Result<(), String> {
    let known = allowed.join(", ");
    if !json.is_object() {
        return Err(format!(" must be an object, whose keys may be {known}"));
    }
    match json.members().find(|member| !allowed.contains(&&*member.name)) {
        Some(member) => Err(format!(".{} is not known; the keys are {known}", member.name)),
        None => Ok(()),
    }
}
