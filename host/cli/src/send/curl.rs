//! curl's flags for a request.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue, Request};
use reprise_host::Body;

use crate::files::{Piece, read_all, read_text, text_from};
use crate::multipart::{self, Part};
use crate::request::{self, FORM, JSON};

/// The size of the largest file of headers.
const MAX_HEADERS: u64 = 1 << 20;

#[derive(Args)]
pub struct Flags {
    /// The method [default: GET, or POST with a body]
    #[arg(short = 'X', long = "request", value_name = "METHOD")]
    method: Option<String>,
    /// A header, as 'Name: value'; or @FILE, with one on each line
    #[arg(short = 'H', long = "header", value_name = "HEADER")]
    headers: Vec<String>,
    #[command(flatten)]
    data: Data,
    /// Where to send it
    url: String,
}

const DATA_FLAGS: [(&str, Option<char>, &str); 6] = [
    (
        "data",
        Some('d'),
        "A form body, or @FILE without its line breaks. @- is standard input. Several are joined with &",
    ),
    ("data-binary", None, "The same, keeping every byte of a file"),
    ("data-raw", None, "The same, with no meaning for @"),
    ("json", None, "A JSON body, or @FILE. Sets Content-Type and Accept"),
    (
        "form",
        Some('F'),
        "A multipart field: name=text, name=<FILE for text, or name=@FILE[;type=TYPE][;filename=NAME]",
    ),
    ("form-string", None, "A multipart field, name=text, in which no character has a meaning"),
];

/// Each data flag and its value, in the order in which they were given.
struct Data(Vec<(&'static str, String)>);

impl Args for Data {
    fn augment_args(command: Command) -> Command {
        command.args(DATA_FLAGS.map(|(name, short, help)| {
            let arg =
                Arg::new(name).long(name).help(help).value_name("DATA").action(ArgAction::Append);
            arg.allow_hyphen_values(true).short(short)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Data {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Vec::new();
        for (name, ..) in DATA_FLAGS {
            let values = matches
                .get_many::<String>(name)
                .into_iter()
                .flatten()
                .map(|value| (name, value.clone()));
            given.extend(matches.indices_of(name).into_iter().flatten().zip(values));
        }
        given.sort();
        Ok(Self(given.into_iter().map(|(_, flag)| flag).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|data| *self = data)
    }
}

impl Flags {
    pub fn build(self) -> Result<Request<Body>> {
        request::parse_url(&self.url)?;
        let (mut headers, removed) = self.headers()?;
        let is_form = |(flag, _): &(&str, String)| flag.starts_with("form");
        let (content_type, pieces) = if self.data.0.iter().any(is_form) {
            ensure!(self.data.0.iter().all(is_form), "-F cannot be used with -d or --json");
            let parts = self.data.0.iter().map(|(flag, field)| part(flag, field));
            let (content_type, pieces) =
                multipart::encode(parts.collect::<Result<_>>()?, &mut headers)?;
            (Some(content_type), pieces)
        } else if self.data.0.iter().any(|&(flag, _)| flag == "json") {
            headers.entry(ACCEPT).or_insert(HeaderValue::from_static(JSON));
            (Some(JSON.into()), self.data.pieces()?)
        } else {
            ((!self.data.0.is_empty()).then(|| FORM.into()), self.data.pieces()?)
        };
        let method =
            self.method.as_deref().unwrap_or(if content_type.is_some() { "POST" } else { "GET" });
        let mut request = request::assemble(method, &self.url, headers, content_type, pieces)?;
        removed.iter().for_each(|name| _ = request.headers_mut().remove(name));
        Ok(request)
    }

    /// The headers to send, and the names of those to leave out.
    fn headers(&self) -> Result<(HeaderMap, Vec<String>)> {
        let (mut headers, mut removed) = (HeaderMap::new(), Vec::new());
        for given in &self.headers {
            let file = given.strip_prefix('@').map(|path| match path {
                "-" => text_from(io::stdin(), MAX_HEADERS),
                _ => read_text(path.as_ref(), MAX_HEADERS).with_context(|| path.to_owned()),
            });
            let file = file.transpose()?;
            let lines: Vec<_> = file.as_deref().map_or(vec![given.as_str()], |file| {
                file.lines().filter(|line| !line.trim().is_empty()).collect()
            });
            for line in lines {
                match (line.split_once(':'), line.strip_suffix(';')) {
                    (Some((name, value)), _) if value.trim().is_empty() => {
                        removed.push(name.trim().to_owned());
                    }
                    (Some((name, value)), _) => request::add_header(&mut headers, name, value)?,
                    (None, Some(name)) => request::add_header(&mut headers, name, "")?,
                    (None, None) => bail!("a header must look like 'Name: value'"),
                }
            }
        }
        Ok((headers, removed))
    }
}

impl Data {
    fn pieces(&self) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        for (flag, value) in &self.0 {
            pieces.extend((!pieces.is_empty() && *flag != "json").then(|| "&".into()));
            pieces.push(match (*flag, value.strip_prefix('@')) {
                ("data-raw", _) | (_, None) => value.clone().into(),
                ("data", Some(path)) => {
                    let read = if path == "-" {
                        read_all(io::stdin())
                    } else {
                        File::open(path).and_then(read_all)
                    };
                    let mut bytes = read.with_context(|| format!("cannot read {path}"))?;
                    bytes.retain(|byte| !b"\r\n".contains(byte));
                    bytes.into()
                }
                (_, Some(path)) => open(path).with_context(|| format!("cannot read {path}"))?,
            });
        }
        Ok(pieces)
    }
}

fn open(path: &str) -> io::Result<Piece> {
    if path == "-" { read_all(io::stdin()).map(Piece::from) } else { Piece::open(path.as_ref()) }
}

/// The field that a form flag gives. Errors never quote its value, which may be a message.
fn part(flag: &str, field: &str) -> Result<Part> {
    let (name, mut value) =
        field.split_once('=').context("a form field must look like name=text or name=@FILE")?;
    if flag == "form-string" {
        return Ok(Part::text(name, value.to_owned()));
    }
    // Only these end the value, so that text may hold a semicolon.
    let (mut content_type, mut filename) = (None, None);
    for (at, _) in value.rmatch_indices(';') {
        match value[at + 1..].trim_start().split_once('=') {
            Some(("type", given)) => content_type = Some(unquote(given)),
            Some(("filename", given)) => filename = Some(unquote(given)),
            _ => continue,
        }
        value = &value[..at];
    }
    let open = |path: &str| {
        open(path).with_context(|| {
            format!("cannot read the file of the field {name} (for text that starts with @ or <, use --form-string)")
        })
    };
    let part = match value.split_at_checked(1).map(|(sign, path)| (sign, unquote(path))) {
        Some(("@", path)) => Part::upload(name, Path::new(&path), open(&path)?),
        Some(("<", path)) => Part::text(name, open(&path)?),
        _ => Part::text(name, unquote(value)),
    };
    Ok(Part {
        content_type: content_type.or(part.content_type.clone()),
        filename: filename.or(part.filename.clone()),
        ..part
    })
}

fn unquote(word: &str) -> String {
    let Some(inside) = word.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return word.into();
    };
    inside.split(r"\\").map(|piece| piece.replace(r#"\""#, "\"")).collect::<Vec<_>>().join(r"\")
}
