//! Reading the files that the policy asks for while it works out the settings.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::wit::{Content, Document, FileRequest, Settings, Sources, Unresolved};
use crate::{Instance, SetupError, Value};

pub fn resolve(instance: &mut Instance, mut sources: Sources) -> Result<Settings, SetupError> {
    let (policy, store) = instance.exports();
    loop {
        match policy.call_resolve(&mut *store, &sources)? {
            Ok(settings) => return Ok(settings),
            Err(Unresolved::Invalid(message)) => return Err(SetupError::Settings(message)),
            Err(Unresolved::NeedFile(FileRequest { path, max_bytes })) => {
                let content = read(Path::new(&path), max_bytes.into()).unwrap_or_else(|error| {
                    match error.kind() {
                        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Content::Missing,
                        _ => Content::Unreadable(error.to_string()),
                    }
                });
                sources.files.push((path, content));
            }
        }
    }
}

fn read(path: &Path, max_bytes: u64) -> io::Result<Content> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 > max_bytes {
        return Ok(Content::TooLarge);
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| io::Error::other("it is not UTF-8 text; save it as UTF-8"))?;
    // A pipe, such as the shell's `<(…)`, has no real path.
    let real =
        |path: &Path| path.canonicalize().as_deref().unwrap_or(path).to_string_lossy().into_owned();
    let absolute = std::path::absolute(path)?;
    Ok(Content::Found(Document {
        text,
        real_path: real(path),
        real_folder: real(absolute.parent().unwrap_or(path)),
    }))
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<i32> for Value {
    fn from(number: i32) -> Self {
        Self::Number(number.into())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}
