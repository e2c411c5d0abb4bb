//! Putting variables, and values from earlier replies, into a step.
//!
//! Variables go into the URL and the headers only, so message text cannot pull in a secret.
//! A reply's value goes into a body as a value, and is never read as a template itself.

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::value::{RawValue, to_raw_value};

use crate::request::{Members, Spec, header, is_upload, text_of};

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const MAX_DEPTH: usize = 128;

/// Where a step's values come from.
pub trait Values {
    fn variable(&mut self, name: &str) -> Result<String>;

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
            filled.push_str(&values.variable(name)?);
        }
    }
    Ok(filled + text)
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
