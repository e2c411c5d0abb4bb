//! Playing a case over sockets, though it names real hosts.
//!
//! Each origin that a case names is moved to a loopback port of its own. A host name can
//! decide a call's profile, so the moved case is given that profile by name. The moved case
//! is rehearsed in virtual time first, which proves that none of its requests leaves loopback.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

use http::Request;
use reprise_cli::case::{self, Call, Case, DEFAULT_ORIGIN, Fault, Happening, Played, Script};
use reprise_host::Body;
use serde_json::value::RawValue;

use crate::in_repo;
use crate::socket::{Server, handler};

/// A case that lasts longer than this is played only in virtual time.
const LONGEST_MS: u64 = 15_000;
const LOOPBACK: &str = "http://127.0.0.1:";

/// The cases of the checkout that holds the working directory, or else of the one that was built.
fn folder() -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    let mut folders = here.ancestors().map(|root| root.join("tests/cases"));
    folders.find(|folder| folder.is_dir()).unwrap_or_else(|| in_repo("tests/cases"))
}

/// The cases that every host must pass.
pub fn plans() -> &'static [Plan] {
    static PLANS: LazyLock<Vec<Plan>> = LazyLock::new(|| {
        let files = std::fs::read_dir(folder()).expect("the cases folder exists");
        let mut paths: Vec<_> = files.map(|file| file.expect("it can be listed").path()).collect();
        paths.sort();
        let load = |path: &PathBuf| {
            let cases = Case::load(path).unwrap_or_else(|error| panic!("{error:#}"));
            let text = std::fs::read_to_string(path).expect("it has just been read");
            let texts: Vec<Box<RawValue>> = serde_json::from_str(&text).expect("it holds a list");
            cases.into_iter().zip(texts).map(|(case, text)| Plan::new(case, text.get()))
        };
        paths.iter().flat_map(load).collect()
    });
    &PLANS
}

/// Plays `case` in virtual time, under its own settings. It may be called from a runtime.
pub fn play(case: &Case, seed: u128) -> Played {
    let play = || case::play(case, case.own_settings().seed(seed), &folder());
    let played = std::thread::scope(|scope| scope.spawn(play).join()).expect("it does not panic");
    played.unwrap_or_else(|error| panic!("{}: {error:#}", case.name))
}

/// A case, and how to put it on sockets.
pub struct Plan {
    /// The case as it is written.
    pub case: Case,
    text: String,
    /// The origins that a request could go to. Paths go to the first.
    origins: Vec<String>,
    findings: OnceLock<Findings>,
}

/// What rehearsing the moved case showed.
struct Findings {
    provider: Option<String>,
    /// For each origin, whether it refuses connections.
    refuses: Vec<bool>,
    obstacle: Option<&'static str>,
}

/// A moved case, and the servers that give its replies.
pub struct Stage {
    /// The case, which names only these servers.
    pub case: Case,
    /// What they share.
    pub script: Script,
    /// One for each origin.
    pub servers: Vec<Server>,
}

impl Stage {
    /// Each call's time, and its request.
    pub fn requests(&self) -> Vec<(u64, Request<Body>)> {
        let build =
            |call: &Call| call.build(&self.servers[0].url, &folder()).expect("it has been played");
        self.case.all_calls().iter().map(|call| (call.at_ms, build(call))).collect()
    }
}

impl Plan {
    /// `text` is the JSON that `case` was read from.
    pub fn new(case: Case, text: &str) -> Self {
        let calls = case.all_calls();
        let urls = calls.iter().map(|call| match &*call.request.url {
            path if path.starts_with('/') => DEFAULT_ORIGIN,
            url => url,
        });
        let headers = case.replies.iter().flat_map(|reply| &reply.headers.0);
        let texts = urls
            .chain(case.config.iter().map(|config| config.get()))
            .chain(case.env.values().map(String::as_str))
            .chain(headers.map(|(_, value)| value.get()));
        let mut origins = Vec::new();
        for origin in texts.flat_map(|text| origins_in(text).map(|place| text[place].to_owned())) {
            if !origins.contains(&origin) {
                origins.push(origin);
            }
        }
        origins.sort_by_key(|origin| origin != DEFAULT_ORIGIN);
        Self { case, text: text.into(), origins, findings: OnceLock::new() }
    }

    /// Why the case cannot be played over sockets, if it cannot.
    pub fn needs_virtual_time(&self) -> Option<&'static str> {
        self.findings().obstacle
    }

    /// Plays the moved case in virtual time.
    pub fn rehearse(&self, seed: u128) -> Played {
        play(&self.moved(&self.stand_ins(), self.findings().provider.clone()), seed)
    }

    /// Starts the servers.
    pub fn stage(&self) -> Stage {
        let Findings { provider, refuses, .. } = self.findings();
        // The replies name the servers, so they are known only once the servers have ports.
        let shared = std::sync::Arc::new(OnceLock::<Script>::new());
        let serve = |&refuses: &bool| {
            let script = shared.clone();
            let answer = handler(move |request| {
                let script = script.get().cloned().expect("it is set before anyone knows the port");
                async move { script.receive(request).await?.give().await }
            });
            if refuses { Server::dead() } else { Server::start(answer) }
        };
        let servers: Vec<_> = refuses.iter().map(serve).collect();
        let urls: Vec<_> = servers.iter().map(|server| server.url.clone()).collect();
        let case = self.moved(&urls, provider.clone());
        let mut replies = case.replies.clone();
        replies.retain(|reply| reply.fault != Some(Fault::Refuse));
        let script = shared.get_or_init(|| Script::new(&replies)).clone();
        Stage { case, script, servers }
    }

    fn stand_ins(&self) -> Vec<String> {
        (0..self.origins.len()).map(|index| format!("{LOOPBACK}{}", 40_000 + index)).collect()
    }

    /// The case with `urls` in place of its origins, in its expectations too.
    fn moved(&self, urls: &[String], provider: Option<String>) -> Case {
        let (mut text, mut copied) = (String::new(), 0);
        for place in origins_in(&self.text) {
            let known = self.origins.iter().position(|origin| *origin == self.text[place.clone()]);
            if let Some(index) = known {
                text.extend([&self.text[copied..place.start], &urls[index]]);
                copied = place.end;
            }
        }
        text.push_str(&self.text[copied..]);
        let mut case: Case = serde_json::from_str(&text).expect("only URLs have changed");
        let requests = case.calls.iter_mut().map(|call| &mut call.request);
        for request in requests.chain(&mut case.request).filter(|spec| spec.url.starts_with('/')) {
            request.url.insert_str(0, &urls[0]);
        }
        Case { provider, ..case }
    }

    fn findings(&self) -> &Findings {
        self.findings.get_or_init(|| {
            let (urls, wanted) = (self.stand_ins(), profiles(&play(&self.case, 1)));
            let named = wanted.iter().map(|(_, name)| Some(name.clone()));
            let mut rehearsals =
                [self.case.provider.clone()].into_iter().chain(named).map(|name| {
                    let played = play(&self.moved(&urls, name.clone()), 1);
                    (name, played)
                });
            let Some((provider, played)) =
                rehearsals.find(|(_, played)| profiles(played) == wanted)
            else {
                let obstacle = Some("its host names choose several profiles");
                let (provider, refuses) = (self.case.provider.clone(), vec![true; urls.len()]);
                return Findings { provider, refuses, obstacle };
            };

            let requests = || {
                played.timeline.iter().filter_map(|entry| match &entry.what {
                    Happening::Request { origin, reply } => {
                        Some((origin, reply.fault == Some(Fault::Refuse)))
                    }
                    Happening::Event(_) => None,
                })
            };
            let met = |url, refusal| requests().any(|request| request == (url, refusal));
            let mut locations = self.case.replies.iter().flat_map(|reply| &reply.headers.0);
            let obstacle = if requests().any(|(origin, _)| !urls.contains(origin))
                || locations.any(|(_, value)| value.get().starts_with("\"//"))
            {
                Some("it names an origin that cannot be moved")
            } else if urls.iter().any(|url| met(url, true) && met(url, false)) {
                Some("one origin both takes and refuses connections")
            } else if played.timeline.last().is_some_and(|entry| entry.at_ms > LONGEST_MS) {
                Some("it lasts too long")
            } else {
                None
            };
            Findings {
                provider,
                refuses: urls.iter().map(|url| met(url, true)).collect(),
                obstacle,
            }
        })
    }
}

/// Which profile each call ended under.
fn profiles(played: &Played) -> Vec<(usize, String)> {
    let outcomes = played.events().filter(|(_, event)| event.outcome.is_some());
    let mut profiles: Vec<_> =
        outcomes.map(|(call, event)| (call, event.provider.clone())).collect();
    profiles.sort();
    profiles
}

/// Where each `http://HOST` and `https://HOST` stands in `text`, with its port.
fn origins_in(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, _)| {
        let scheme = ["https", "http"].into_iter().find(|scheme| text[..at].ends_with(scheme))?;
        let is_in_host = |c: char| c.is_ascii_alphanumeric() || "-._:[]".contains(c);
        let rest = text[at + 3..].trim_start_matches(is_in_host);
        Some(at - scheme.len()..text.len() - rest.len())
    })
}
