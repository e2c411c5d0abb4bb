//! Turns the built-in profiles into compact JSON, which the policy reads in place.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=profiles");
    let mut paths = Vec::new();
    for entry in fs::read_dir("profiles")? {
        paths.push(entry?.path());
    }
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json5"));
    paths.sort();

    let mut table = String::from("[");
    for path in paths {
        let source = fs::read_to_string(&path)?;
        let mut json = Vec::new();
        let mut reader = json5::Deserializer::from_str(&source);
        serde_transcode::transcode(&mut reader, &mut serde_json::Serializer::new(&mut json))
            .map_err(|error| format!("{}: {error}", path.display()))?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        writeln!(table, "({name:?}, {:?}),", String::from_utf8(json)?)?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("profiles.rs"), table + "]")?)
}
