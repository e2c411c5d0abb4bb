//! Uses the corners of WASI 0.2, and prints what it meets.
//!
//! - `probe look` lists its arguments, variables and folders.
//! - `probe repeat URL JSON COUNT` posts again and again.
//! - `probe post URL JSON [first-byte|between-bytes|give-up|keep-open] [MS]` posts once.

use reprise_guests::{PLAIN, post, read, say, start, wait};
use wasip2::cli::environment::{get_arguments, get_environment};
use wasip2::clocks::monotonic_clock::subscribe_duration;
use wasip2::http::types::{OutgoingBody, RequestOptions};

struct Probe;
wasip2::cli::command::export!(Probe);

impl wasip2::exports::cli::run::Guest for Probe {
    fn run() -> Result<(), ()> {
        let arguments = get_arguments();
        let number = |text: &str| text.parse::<u64>().map_err(drop);
        match arguments.iter().skip(1).map(String::as_str).collect::<Vec<_>>().as_slice() {
            ["look", rest @ ..] => {
                let folders: Vec<_> = wasip2::filesystem::preopens::get_directories()
                    .into_iter()
                    .map(|(_, name)| name)
                    .collect();
                say(&format!("{rest:?} {:?} {folders:?}", get_environment()));
            }
            ["repeat", url, json, count] => {
                return (0..number(count)?).try_for_each(|_| {
                    post(url, PLAIN, json).ok().filter(|&status| status == 200).map(drop).ok_or(())
                });
            }
            ["post", url, json] => post_once(url, json, "", 0),
            ["post", url, json, quirk, ms] => post_once(url, json, quirk, number(ms)? * 1_000_000),
            _ => return Err(()),
        }
        Ok(())
    }
}

fn post_once(url: &str, json: &str, quirk: &str, nanoseconds: u64) {
    let options = RequestOptions::new();
    let _ = options.set_first_byte_timeout((quirk == "first-byte").then_some(nanoseconds));
    let _ = options.set_between_bytes_timeout((quirk == "between-bytes").then_some(nanoseconds));
    let (pending, body) = start(url, PLAIN, json, Some(options));
    let _open = if quirk == "keep-open" {
        Some(body)
    } else {
        OutgoingBody::finish(body, None).ok().and(None)
    };
    if quirk == "give-up" {
        subscribe_duration(nanoseconds).block();
        drop(pending);
        return say(&format!("gave up, then {:?}", post(url, PLAIN, json)));
    }
    match wait(&pending) {
        Ok(response) => {
            say(&format!("status {}", response.status()));
            let ended = read(&response, |chunk| {
                say(&format!("chunk {}", String::from_utf8_lossy(chunk).trim_end()))
            });
            say(&format!("end {ended:?}"));
        }
        Err(code) => say(&format!("error {code:?}")),
    }
}
