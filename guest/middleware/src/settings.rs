//! The settings, from the instance's variables.

use reprise_policy::{Content, Settings, Sources, Unresolved};

use crate::log;

pub fn resolve() -> Result<Settings, String> {
    let mut variables = wasip3::cli::environment::get_environment();
    // With no files to read, there is no home to look in.
    variables.retain(|(name, value)| !value.is_empty() && name != "HOME" && name != "USERPROFILE");
    let value_of =
        |wanted| variables.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.clone());
    log::set_enabled(value_of("REPRISE_LOG").is_some());
    let (provider, account) = (value_of("REPRISE_PROVIDER"), value_of("REPRISE_ACCOUNT"));
    let mut sources = Sources { provider, account, variables, ..Sources::default() };
    loop {
        match reprise_policy::resolve(&sources) {
            Ok(settings) => return Ok(settings),
            Err(Unresolved::Invalid(problem)) => return Err(problem),
            // It has been given every variable that is set.
            Err(Unresolved::NeedVariable(name)) => sources.variables.push((name, String::new())),
            Err(Unresolved::NeedFile(file)) => {
                let why = "the middleware reads no files; put the text in REPRISE_CONFIG_JSON";
                sources.files.push((file.path, Content::Unreadable(why.into())));
            }
        }
    }
}
