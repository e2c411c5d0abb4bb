//! Who is asking: a hash that stays the same for one caller, however each request is signed.

use super::Profile;
use super::request::Request;
use crate::key::Key;
use crate::wire::{cut, starts_with};

/// The parameters of a signed `Authorization` header that name the signer.
const SIGNERS: [&str; 7] =
    ["credential", "oauth_consumer_key", "oauth_token", "username", "keyid", "id", "access"];

/// Schemes whose value is `name:signature`.
const NAME_FIRST: [&str; 5] = ["AWS", "OSS", "SharedKey", "SharedKeyLite", "HMAC"];

pub fn of(profile: &Profile, request: &Request) -> Key {
    let (head, mut key) = (request.head, Key::default());
    // A token is the same one wherever it is carried, and however many profiles list that place.
    let mut last = "";
    for spec in profile.specs() {
        for value in spec.credential.headers.iter().filter_map(|name| head.headers.get(name)) {
            if !std::ptr::eq(value, last) {
                (key, last) = (with_header(key, value), value);
            }
        }
    }
    for field in request.query() {
        if profile.credential_parameters().any(|name| name.eq_ignore_ascii_case(&field.name)) {
            let value = field.text();
            // A presigned URL has the date after the key's id.
            let is_dated = value.ends_with("_request");
            key = key.child(if is_dated { cut(&value, b'/').0 } else { &value });
        }
    }
    if head.userinfo.is_empty() { key } else { key.child(head.userinfo) }
}

fn with_header(key: Key, value: &str) -> Key {
    let (scheme, rest) = cut(value, b' ');
    if rest.is_empty() {
        return key.child(value);
    }
    if starts_with(scheme, "bearer") {
        return key.child(rest.trim_ascii());
    }
    if NAME_FIRST.iter().any(|known| known.eq_ignore_ascii_case(scheme)) && rest.contains(':') {
        return key.child(cut(rest, b':').0);
    }
    let parameters = rest.split([',', '&']).map(|parameter| cut(parameter.trim_ascii(), b'='));
    let signers =
        parameters.filter(|(name, _)| SIGNERS.iter().any(|known| known.eq_ignore_ascii_case(name)));
    // Signature Version 4 puts the date after the key's id.
    let names = signers
        .map(|(name, id)| if starts_with(name, "credential") { cut(id, b'/').0 } else { id });
    let signed = names.fold(key, Key::child);
    if signed == key { key.child(value) } else { signed }
}
