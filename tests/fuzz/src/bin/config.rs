//! A config that includes itself wherever it includes anything.
#![no_main]

use reprise_policy::{Content, Document, Engine, Sources, Unresolved, resolve};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut sources = Sources { config_path: Some("/c/own".into()), ..Sources::default() };
    loop {
        match resolve(&sources) {
            Ok(settings) => return drop(Engine::new(&settings, 1)),
            Err(Unresolved::Invalid(_)) => return,
            Err(Unresolved::NeedVariable(name)) => sources.variables.push((name, "key".into())),
            Err(Unresolved::NeedFile(file)) => {
                let document = Document {
                    text: text.into(),
                    real_path: "/c/own".into(),
                    real_folder: "/c".into(),
                };
                sources.files.push((file.path, Content::Found(document)));
            }
        }
    }
});
