//! Finds WASI's own WIT in the `wasip3` crate, which has bindings to import `client` but not to export it.

use std::error::Error;
use std::path::Path;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    let mut metadata = Command::new(std::env::var("CARGO")?);
    metadata.args([
        "metadata",
        "--locked",
        "--format-version=1",
        "--filter-platform=wasm32-unknown-unknown",
    ]);
    let metadata: serde_json::Value = serde_json::from_slice(&metadata.output()?.stdout)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let manifest = packages
        .find(|package| package["name"] == "wasip3")
        .and_then(|package| package["manifest_path"].as_str());
    let wit = Path::new(manifest.ok_or("wasip3 is not a dependency")?).with_file_name("wit");
    println!("cargo::rustc-env=WASI_WIT={}", wit.display());
    println!("cargo::rerun-if-changed=../../Cargo.lock");
    Ok(())
}
