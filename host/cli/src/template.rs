//! Putting variables, and values from earlier replies, into a step.
//!
//! Variables go into the URL and the headers only, so message text cannot pull in a secret.
//! A reply's value goes into a body as a value, and is never read as a template itself.

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::value::{RawValue, to_raw_value};

use crate::request::{Members, Spec, header, is_upload, text_of};

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// A bot token has a colon and an IPv6 address has brackets. None of them can end the host.
const IN_HOST: &AsciiSet = &UNRESERVED.remove(b':').remove(b'[').remove(b']');
const IN_PATH: &AsciiSet = &UNRESERVED.remove(b':').remove(b'@').remove(b',');
const MAX_DEPTH: usize = 128;

/// Where the values of earlier replies come from.
pub trait Values {
    /// The JSON at `pointer` in the reply to the step `id`.
    fn reply(&mut self, id: &str, pointer: &str) -> Result<Box<RawValue>>;
}

/// The step with everything filled in.
pub fn fill(mut step: Spec, values: &mut impl Values) -> Result<Spec> {
    step.url = fill_text(&step.url, true, values).context("url")?;
    step.headers.drop_nulls();
    step.form.iter_mut().chain(&mut step.multipart).for_each(Members::drop_nulls);
    for (name, value) in &mut step.headers.0 {
        let (name, _) = header(name, "")?;
        *value = to_raw_value(
            &fill_text(&text_of(value), false, values).with_context(|| format!("header {name}"))?,
        )?;
    }
    if let Some(json) = &mut step.json {
        *json = RawValue::from_string(fill_json(json, values, 0)?)?;
    }
    let uploads_too = step.form.iter_mut().flat_map(|form| &mut form.0);
    let no_uploads = step
        .multipart
        .iter_mut()
        .flat_map(|form| &mut form.0)
        .filter(|(_, value)| !is_upload(value));
    for (_, value) in uploads_too.chain(no_uploads) {
        // As text, so that a reply cannot pass for an upload and name a file.
        *value = to_raw_value(&text_of(&RawValue::from_string(fill_json(value, values, 0)?)?))?;
    }
    Ok(step)
}

/// Fills in `${NAME}` and `${id#/pointer}`. `$${` stands for `${`.
fn fill_text(mut text: &str, is_url: bool, values: &mut impl Values) -> Result<String> {
    let mut filled = String::new();
    while let Some((before, rest)) = text.split_once("${") {
        filled.push_str(before);
        if before.ends_with('$') {
            filled.push('{');
            text = rest;
            continue;
        }
        let name;
        (name, text) = rest.split_once('}').context("a ${ has no closing }")?;
        if let Some((id, pointer)) = name.split_once('#') {
            let value = reply(id, pointer, values)?;
            let plain = text_of(&value);
            // A server would resolve these, escaped or not, to another path.
            let is_fit = !value.get().starts_with(['{', '['])
                && value.get() != "null"
                && !matches!(&*plain, "" | "." | "..");
            ensure!(is_fit, "{name} is not a value that can stand here");
            filled.push_str(&if is_url {
                utf8_percent_encode(&plain, UNRESERVED).to_string()
            } else {
                plain
            });
        } else {
            let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            ensure!(
                is_name,
                "write a variable as ${{NAME}}, and a reply's value as ${{id#/pointer}}"
            );
            let value = variable(name)?;
            let value = if is_url { fit_into_url(&filled, value, text) } else { Ok(value) };
            filled.push_str(&value.with_context(|| format!("the variable {name}"))?);
        }
    }
    Ok(filled + text)
}

/// An environment variable, trimmed.
pub fn variable(name: &str) -> Result<String> {
    let value = std::env::var(name).unwrap_or_default();
    ensure!(!value.trim().is_empty(), "the variable {name} is not set");
    Ok(value.trim().into())
}

/// A variable's value as it may stand between two parts of a URL, whose meaning it must not
/// change. One that starts the URL is a URL itself, and any other is data.
fn fit_into_url(before: &str, value: String, after: &str) -> Result<String> {
    if before.trim().is_empty() {
        let hides_the_rest = value.contains('#') || value.contains('?') && !after.starts_with('&');
        ensure!(
            after.is_empty() || !hides_the_rest,
            "it holds a ? or a #, which would cut off the rest of the URL"
        );
        return Ok(value);
    }
    ensure!(
        before.contains('?') || !matches!(&*value, "." | ".."),
        "it is only dots, which would lead to another path"
    );
    let is_in_host = before.split_once("://").is_none_or(|(_, rest)| !rest.contains(['/', '?']));
    Ok(utf8_percent_encode(&value, if is_in_host { IN_HOST } else { IN_PATH }).to_string())
}

/// Replaces each `{"$reply": "id#/pointer"}`, and keeps every other byte.
fn fill_json(json: &RawValue, values: &mut impl Values, depth: usize) -> Result<String> {
    let text = json.get();
    if !text.contains("\"$reply\"") || text.starts_with('"') {
        return Ok(text.into());
    }
    ensure!(depth < MAX_DEPTH, "a $reply is nested more than {MAX_DEPTH} levels deep");
    let children = children(json);
    if let Some((_, reference)) = children.iter().find(|(key, _)| key == "$reply") {
        let reference = text_of(reference);
        return match reference.split_once('#') {
            Some((id, pointer)) if children.len() == 1 => {
                Ok(reply(id, pointer, values)?.get().into())
            }
            _ => bail!(r#"write a reply's value as {{"$reply": "id#/pointer"}}"#),
        };
    }
    let (mut filled, mut next) = (String::new(), 0);
    for (_, child) in children {
        let start = child.get().as_ptr().addr() - text.as_ptr().addr();
        filled.extend([&text[next..start], &fill_json(child, values, depth + 1)?]);
        next = start + child.get().len();
    }
    Ok(filled + &text[next..])
}

fn reply(id: &str, pointer: &str, values: &mut impl Values) -> Result<Box<RawValue>> {
    ensure!(
        pointer.is_empty() || pointer.starts_with('/'),
        "the pointer in {id}#{pointer} must start with /"
    );
    values.reply(id, pointer)
}

/// An object's members, or an array's items under their indices.
fn children(json: &RawValue) -> Vec<(String, &RawValue)> {
    match serde_json::from_str::<Vec<&RawValue>>(json.get()) {
        Ok(items) => {
            items.into_iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        Err(_) => serde_json::from_str::<Members<_>>(json.get()).unwrap_or_default().0,
    }
}

/// The value at a JSON pointer, with its digits as they were written.
pub fn point<'a>(json: &'a RawValue, pointer: &str) -> Option<&'a RawValue> {
    pointer.split('/').skip(1).try_fold(json, |json, token| {
        let token = token.replace("~1", "/").replace("~0", "~");
        children(json).into_iter().find(|(key, _)| *key == token).map(|(_, child)| child)
    })
}

#[cfg(test)]
mod tests {
    use super::fit_into_url;

    #[test]
    fn a_variable_cannot_change_what_the_rest_of_a_url_means() {
        let cases = [
            ("", "http://h:1/api", "/items", Some("http://h:1/api")),
            ("", "http://h/hook?wait=1", "", Some("http://h/hook?wait=1")),
            ("", "http://h/hook?wait=1", "&thread=2", Some("http://h/hook?wait=1")),
            ("", "http://h/a#", "/items", None),
            ("", "http://h/a?", "/items", None),
            ("http://", "[::1]:80", "/", Some("[::1]:80")),
            ("http://", "other/x@", ".example", Some("other%2Fx%40")),
            ("http://h/bot", "1:A-b_c", "/send", Some("1:A-b_c")),
            ("http://h/users/", "@me", "", Some("@me")),
            ("http://h/files/", "a#b?c/..\\d\t", "/meta", Some("a%23b%3Fc%2F..%5Cd%09")),
            ("http://h/files/", "%2e%2e", "/meta", Some("%252e%252e")),
            ("http://h/files/", "..", "/meta", None),
            ("http://h/?q=", "..", "", Some("..")),
            ("http://h/?q=", "a&b=c+d", "", Some("a%26b%3Dc%2Bd")),
        ];
        for (before, value, after, expected) in cases {
            let fitted = fit_into_url(before, value.into(), after).ok();
            assert_eq!(fitted.as_deref(), expected, "{before}[{value}]{after}");
        }
    }
}
