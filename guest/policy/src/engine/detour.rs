//! A request, as it goes to one of its failover targets.
//!
//! A credential goes only to the origin that it was given for. So whatever in a request
//! may be a secret is taken out before it goes anywhere else.

use super::options::TOKEN;
use super::request::{Request, combine};
use crate::key::Key;
use crate::profile::{Operation, Preview, Profile};
use crate::settings::{Credential, Group, Target};
use crate::traffic::{Demand, Rules};
use crate::wire::{Body, Head, cut, mentions, starts_with};
use crate::{Attempt, Splice};

/// Words in the name of a header or parameter that may hold a secret, or name an account.
const SECRET_WORDS: [&str; 13] = [
    "auth",
    "key",
    "token",
    "secret",
    "cookie",
    "sig",
    "session",
    "pass",
    "credential",
    "jwt",
    "organization",
    "project",
    "account",
];

pub struct Detour {
    pub name: String,
    pub priority: f64,
    pub operation: Operation,
    /// Names its key at its origin.
    pub id: Key,
    /// Whether it shares its limits with other keys.
    pub has_account: bool,
    /// Whether it asks for another model or address than the caller did.
    pub is_elsewhere: bool,
    /// Its URL up to the query, and what its base URL adds to that.
    pub address: String,
    own_query: String,
    strip: Strip,
    drop_headers: Vec<String>,
    key_header: Option<(String, String)>,
    splices: Vec<Splice>,
}

/// Which of the caller's headers and parameters stay behind.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Strip {
    Nothing,
    Credentials,
    AllSecrets,
}

/// The ways that a request may go, best first, or none if it is in no failover group.
/// The error says why its caller may not use any.
pub fn plan(request: &Request, body: &Body) -> Result<Vec<Detour>, &'static str> {
    let head = request.head();
    let presented = secrets(&head, &request.operation.profile);
    let token = request.client.caller_token.as_deref();
    // Hashes are compared, so that the time taken says nothing of how near a guess came.
    let is = |given: &str, key: &str| {
        !key.is_empty() && Key::default().child(given) == Key::default().child(key)
    };
    let presents = |key: &str| presented.iter().any(|given| is(given, key));
    let key_of = |target: &Target, is_given: &dyn Fn(&str) -> bool| matches!(&target.credential, Credential::Key(key) if is_given(key));
    // What a caller presents only as proof of its right to the keys must not go on as its own key.
    let (mut is_foreign_key, mut is_home_key) = (false, false);
    for target in request.client.failover.iter().flat_map(|group| &group.targets) {
        if key_of(target, &presents) {
            let is_home = Head::parse("", &target.base_url, "").origin() == head.origin();
            (is_foreign_key, is_home_key) = (is_foreign_key || !is_home, is_home_key || is_home);
        }
    }
    let is_only_proof =
        token.is_some_and(|token| presents(token) || (is_foreign_key && !is_home_key));

    let mut detours = Vec::new();
    if let Some(group) = request.group() {
        let proves =
            |key: &str| presents(key) || head.headers.all(TOKEN).any(|given| is(given, key));
        let may_spend =
            token.is_none_or(proves) || group.targets.iter().any(|it| key_of(it, &proves));
        let targets = group.targets.iter().filter(|target| match target.credential {
            Credential::Callers => !is_only_proof,
            Credential::Key(_) | Credential::None => may_spend,
        });
        detours.extend(targets.filter_map(|target| Detour::new(request, body, group, target)));
    }

    // What a request names on a server is in the account that it was written for.
    let operation = &request.operation;
    if operation.names_state
        || !body.whole
        || (operation.profile.is_model() && !operation.is_inference)
    {
        let own = detours.iter().find(|detour| detour.id == operation.demand.credential);
        let first = detours.first().filter(|_| is_only_proof || presented.is_empty());
        let account = own.or(first).map(|detour| detour.operation.demand.credential);
        detours.retain(|detour| Some(detour.operation.demand.credential) == account);
    }
    if detours.is_empty() && is_only_proof {
        return Err(
            "no configured key serves this request, and the key that it presents is not for this server",
        );
    }
    Ok(detours)
}

impl Detour {
    /// `None` if the request cannot be made to suit the target.
    fn new(request: &Request, body: &Body, group: &Group, target: &Target) -> Option<Self> {
        let (head, own) = (request.head(), &request.operation);
        let (base, own_query) = cut(&target.base_url, b'?');
        let is_foreign = Head::parse("", base, "").origin() != head.origin();
        let mut path = group.path_of(&head)?.to_owned();
        (!is_foreign || !has_fixed_secret(request, body, group)).then_some(())?;
        let mut splices = Vec::new();
        if let (Some(new), Some(old)) = (&target.model, &own.model)
            && new != old
        {
            let field = body.field("model").filter(|_| body.whole);
            let in_path = with_model(&path, old, new);
            (field.is_some() || in_path.is_some()).then_some(())?;
            splices.extend(field.map(|field| field.set(new)));
            path = in_path.unwrap_or(path);
        }
        let strip = match target.credential {
            _ if is_foreign => Strip::AllSecrets,
            Credential::Callers => Strip::Nothing,
            Credential::Key(_) | Credential::None => Strip::Credentials,
        };
        let mut address = [base.trim_end_matches('/'), &path].concat();
        if strip == Strip::Nothing && !head.userinfo.is_empty() {
            address = address.replacen("://", &format!("://{}@", head.userinfo), 1);
        }
        let secrets = secrets(&head, &own.profile);
        let (dropped, kept): (Vec<_>, Vec<_>) = request.header_lines().lines().partition(|line| {
            let (name, value) = cut(line, b':');
            let mut known = own.profile.credential_headers();
            strip.takes(known.any(|it| it.eq_ignore_ascii_case(name)), name, value, &secrets)
                || (is_foreign && name.eq_ignore_ascii_case("host"))
        });
        let mut detour = Self {
            name: target.name.clone(),
            priority: target.priority,
            operation: request.describe(&Preview::Nothing),
            id: Key::default(),
            has_account: target.account.is_some(),
            is_elsewhere: !splices.is_empty() || target.base_url != group.base_url,
            address,
            own_query: own_query.into(),
            strip,
            drop_headers: dropped
                .iter()
                .map(|line| cut(line, b':').0.to_ascii_lowercase())
                .collect(),
            key_header: None,
            splices,
        };

        let (url, kept) = (detour.url(request), kept.join("\n"));
        let describe = |profile, url: &str, lines: &str| {
            let (head, size) = (Head::parse(head.method, url, lines), request.upload.size);
            let model = target.model.as_deref().filter(|_| own.model.is_some());
            request.client.profiles.describe(profile, &head, &Preview::Fields(body), size, model)
        };
        // A server of which nothing is known is taken to be of the kind that it stands in for.
        let recognised =
            is_foreign.then(|| describe(request.client.provider.as_ref(), &url, &kept));
        let recognised = recognised.map(|it| it.profile).filter(|it| it.words_unknown());
        let profile = recognised.as_ref().unwrap_or(&own.profile);
        if let Credential::Key(key) = &target.credential {
            detour.key_header = Some(key_header(&head, profile, key));
        }
        let line = |(name, value): &(String, String)| format!("\n{name}: {value}");
        let lines = kept + &detour.key_header.as_ref().map(line).unwrap_or_default();
        detour.operation = describe(Some(profile), &url, &lines);
        detour.id = detour.operation.demand.credential;
        if let Some(account) = &target.account {
            let lines = line(&profile.key_header(&format!("account {account}")));
            detour.operation.demand = describe(Some(profile), &detour.address, &lines).demand;
        }
        Some(detour)
    }

    /// Adds what this target needs to the edits that go with every attempt.
    pub fn edit(&self, request: &Request, edits: &mut Attempt) {
        edits.url = Some(self.url(request)).filter(|url| url != request.url());
        edits.drop_headers.extend(self.drop_headers.iter().cloned());
        edits.set_headers.extend(self.key_header.clone());
        if let Some(splices) = combine(&edits.splices, &self.splices) {
            edits.splices = splices;
        }
    }

    fn url(&self, request: &Request) -> String {
        let (head, profile) = (request.head(), &request.operation.profile);
        let secrets = secrets(&head, profile);
        let own = self.own_query.split('&');
        let callers = request.new_query().unwrap_or(head.query).split('&').filter(|pair| {
            let (name, value) = cut(pair, b'=');
            let is_known = profile.credential_parameters().any(|it| it == name);
            !self.strip.takes(is_known, name, value, &secrets)
                && own.clone().all(|own| cut(own, b'=').0 != name)
        });
        let pairs: Vec<_> = callers.chain(own.clone()).filter(|pair| !pair.is_empty()).collect();
        [self.address.as_str(), if pairs.is_empty() { "" } else { "?" }, &pairs.join("&")].concat()
    }
}

impl Strip {
    /// Whether a header or parameter stays behind. `is_known` if the profile says it is a credential.
    fn takes(self, is_known: bool, name: &str, value: &str, secrets: &[&str]) -> bool {
        let looks_secret = || {
            // A page's token, a count of tokens and an idempotency key open nothing.
            let is_harmless = ["page", "tokens", "idempotency"].iter().any(|it| mentions(name, it));
            (!is_harmless && SECRET_WORDS.iter().any(|word| mentions(name, word)))
                || ["Bearer ", "Basic "].iter().any(|it| starts_with(value.trim_start(), it))
                || secrets.iter().any(|secret| secret.len() >= 8 && value.contains(secret))
        };
        match self {
            Self::Nothing => false,
            Self::Credentials => is_known,
            Self::AllSecrets => is_known || looks_secret(),
        }
    }
}

/// Whether the request has a secret that cannot be taken out: in its body, or in its path past the group's base.
fn has_fixed_secret(request: &Request, body: &Body, group: &Group) -> bool {
    let (head, profile) = (request.head(), Some(&request.operation.profile));
    let credential = |url, body: &Body| {
        let mut bare = Head::parse(head.method, url, "");
        (bare.query, bare.userinfo) = ("", "");
        request
            .client
            .profiles
            .describe(profile, &bare, &Preview::Fields(body), 0, None)
            .demand
            .credential
    };
    let nobodys = Demand::new(head.origin(), Key::default(), Rules::default()).credential;
    ![nobodys, credential(&group.base_url, &Body::from_text("", true))]
        .contains(&credential(request.url(), body))
}

/// Each credential that the request carries, without its scheme.
fn secrets<'a>(head: &Head<'a>, profile: &Profile) -> Vec<&'a str> {
    let headers = profile.credential_headers().flat_map(|name| head.headers.all(name));
    let parameters = head.query.split('&').map(|pair| cut(pair, b'='));
    let parameters = parameters
        .filter(|(name, _)| profile.credential_parameters().any(|it| it == *name))
        .map(|(_, value)| value);
    let bare = headers.chain(parameters).filter_map(|value| value.rsplit(' ').next());
    bare.filter(|secret| !secret.is_empty()).collect()
}

/// A model provider takes its key in one way. Any other API is sent it as the caller sent its own.
fn key_header(head: &Head, profile: &Profile, key: &str) -> (String, String) {
    let mut names = profile.credential_headers().filter(|_| !profile.is_model());
    let copied = names.find_map(|name| {
        let scheme = head.headers.get(name)?.split_once(' ').map(|(scheme, _)| scheme);
        Some((name.into(), scheme.map_or(key.into(), |scheme| format!("{scheme} {key}"))))
    });
    copied.unwrap_or_else(|| profile.key_header(key))
}

/// `path` with another model, if it names `old` as a segment or before an action's colon.
fn with_model(path: &str, old: &str, new: &str) -> Option<String> {
    let (before, after) = path.split_once(&format!("/{old}"))?;
    (after.is_empty() || after.starts_with(['/', ':'])).then(|| format!("{before}/{new}{after}"))
}
