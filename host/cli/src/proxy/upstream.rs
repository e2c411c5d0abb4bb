//! The servers that requests go to, and the paths under which clients reach them.

use anyhow::{Result, ensure};
use http::uri::{Authority, PathAndQuery, Scheme};
use http::{HeaderValue, Uri};

use crate::request::parse_url;

pub struct Upstream {
    /// `/NAME`, or empty for the upstream that gets every other path.
    mount: String,
    scheme: Scheme,
    authority: Authority,
    /// What every path is put under.
    prefix: String,
}

impl Upstream {
    /// Reads each `[NAME=]URL`, and returns them in the order in which to try them.
    pub fn parse_all(texts: &[String]) -> Result<Vec<Self>> {
        let mut all = texts.iter().map(|text| Self::parse(text)).collect::<Result<Vec<_>>>()?;
        all.sort_by(|a, b| b.mount.cmp(&a.mount));
        for pair in all.windows(2) {
            ensure!(!pair[0].mount.is_empty(), "only one may have no name: write NAME=URL");
            ensure!(pair[0].mount != pair[1].mount, "two have the name {}", &pair[0].mount[1..]);
        }
        Ok(all)
    }

    fn parse(text: &str) -> Result<Self> {
        let (mount, url) = match text.split_once('=').filter(|(name, _)| !name.contains(':')) {
            Some((name, url)) => {
                let name = name.trim().trim_matches('/');
                let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
                    && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
                ensure!(is_plain, "a name must be letters and digits, with - _ or . between them");
                (format!("/{name}"), url)
            }
            None => (String::new(), text),
        };
        let url = parse_url(url)?;
        let is_bare =
            url.username().is_empty() && url.password().is_none() && url.query().is_none();
        ensure!(is_bare, "the URL must have no user, password or query: keys go in the config");
        let prefix = url.path().trim_end_matches('/').into();
        Ok(Self {
            mount,
            scheme: url.scheme().parse()?,
            authority: url.authority().parse()?,
            prefix,
        })
    }

    /// Where a request goes, if it is for this upstream. Only its path and query are the client's to choose.
    pub fn locate(&self, asked: &PathAndQuery) -> Option<Uri> {
        let uri = Uri::builder().scheme(self.scheme.clone()).authority(self.authority.clone());
        if self.mount.is_empty() && self.prefix.is_empty() {
            return uri.path_and_query(asked.clone()).build().ok();
        }
        uri.path_and_query(rebase(asked.as_str(), &self.mount, &self.prefix)?).build().ok()
    }

    /// A `Location` that is a path on the upstream, as the client must ask for it. As it stands it
    /// would take the client, and its credential, to whichever upstream has that path here.
    pub fn relocate(&self, location: &HeaderValue) -> Option<HeaderValue> {
        let path =
            location.to_str().ok().filter(|it| it.starts_with('/') && !it.starts_with("//"))?;
        let direct = || format!("{}://{}{path}", self.scheme, self.authority);
        let moved = rebase(path, &self.prefix, &self.mount);
        moved.or_else(|| (!self.mount.is_empty()).then(direct))?.try_into().ok()
    }
}

/// `path` with `new` in place of its first segments, if those are `old`.
fn rebase(path: &str, old: &str, new: &str) -> Option<String> {
    let rest =
        path.strip_prefix(old).filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']))?;
    let root = if new.is_empty() && !rest.starts_with('/') { "/" } else { new };
    Some(format!("{root}{rest}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(texts: &[&str]) -> Result<Vec<Upstream>> {
        Upstream::parse_all(&texts.iter().map(ToString::to_string).collect::<Vec<_>>())
    }

    #[test]
    fn a_path_goes_to_the_upstream_that_its_first_segment_names() {
        let all = parse(&["http://rest.test", "a=http://a.test", "ab=https://b.test/v1/"]).unwrap();
        for (asked, expected) in [
            ("/a/x?y=1", "http://a.test/x?y=1"),
            ("/a", "http://a.test/"),
            ("/a?y=1", "http://a.test/?y=1"),
            ("/a//b.test/x", "http://a.test//b.test/x"),
            ("/ab/x", "https://b.test/v1/x"),
            ("/ab", "https://b.test/v1"),
            ("/abc/x", "http://rest.test/abc/x"),
            ("/a@b.test/x", "http://rest.test/a@b.test/x"),
        ] {
            let located = all.iter().find_map(|it| it.locate(&PathAndQuery::from_static(asked)));
            assert_eq!(located.unwrap().to_string(), expected);
        }
    }

    #[test]
    fn a_redirect_stays_with_its_upstream() {
        for (upstream, location, expected) in [
            ("a=http://a.test", "/next", Some("/a/next")),
            ("a=http://a.test/v1", "/v1/next", Some("/a/next")),
            ("a=http://a.test/v1", "/v2/next", Some("http://a.test/v2/next")),
            ("a=http://a.test", "next", None),
            ("a=http://a.test", "//b.test/next", None),
            ("http://a.test/v1", "/v1/next", Some("/next")),
        ] {
            let moved =
                parse(&[upstream]).unwrap()[0].relocate(&HeaderValue::from_static(location));
            assert_eq!(moved, expected.map(HeaderValue::from_static), "{upstream} {location}");
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (texts, expected) in [
            (&["http://a.test", "http://b.test"][..], "only one may have no name"),
            (&["a=http://a.test", "a=http://b.test"], "two have the name a"),
            (&["a/b=http://a.test"], "a name must be"),
            (&["=http://a.test"], "a name must be"),
            (&["a=a.test"], "must start with http://"),
            (&["http://a.test/?key=1"], "no user, password or query"),
        ] {
            let message = parse(texts).err().unwrap().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
