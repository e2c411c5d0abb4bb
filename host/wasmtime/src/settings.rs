//! Reading the files and variables that the policy asks for while it works out the settings.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use reprise_policy::{Content, Document, FileRequest, Settings, Sources, Unresolved};

use crate::SetupError;
use crate::program::Resolver;

/// Works out the settings, with the variables that `variable` gives.
pub fn resolve(
    resolver: &mut dyn Resolver,
    mut sources: Sources,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Settings, SetupError> {
    let names = resolver.variables()?.into_iter();
    sources.variables =
        names.filter_map(|name| variable(&name).map(|value| (name, value))).collect();
    loop {
        match resolver.resolve(&sources)? {
            Ok(settings) => return Ok(settings),
            Err(Unresolved::Invalid(message)) => return Err(SetupError::Settings(message)),
            Err(Unresolved::NeedVariable(name)) => {
                let value = variable(&name).unwrap_or_default();
                sources.variables.push((name, value));
            }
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
