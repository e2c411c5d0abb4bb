//! Writing JSON from pieces that are JSON already.

use super::json::quote;

pub fn object<'a>(members: impl IntoIterator<Item = (&'a str, String)>) -> String {
    enclose(["{", "}"], &mut members.into_iter().map(|(key, json)| quote(key) + ":" + &json))
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    enclose(["[", "]"], &mut items.into_iter())
}

/// A string, or `null`.
pub fn nullable(text: Option<&str>) -> String {
    text.map_or("null".into(), quote)
}

/// A number, or `null` for none and for what JSON cannot hold.
pub fn numeral(number: Option<f64>) -> String {
    number.filter(|number| number.is_finite()).map_or("null".into(), |number| number.to_string())
}

fn enclose([open, close]: [&str; 2], items: &mut dyn Iterator<Item = String>) -> String {
    [open, &items.collect::<Vec<_>>().join(","), close].concat()
}
