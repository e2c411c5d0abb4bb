//! A steps file, and checking all of it before anything is sent.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use http::Request;
use reprise_host::Body;
use serde_json::value::RawValue;

use super::history::{History, Kept};
use crate::files::read_text;
use crate::keyed::digest;
use crate::request::{Spec, parse_line, text_of};
use crate::template::{self, Values};

const MAX_BYTES: u64 = 256 << 20;

/// The file's text. Steps are parsed as they are needed, which takes far less memory than keeping them.
pub struct Steps {
    path: PathBuf,
    text: String,
}

/// One line that is not blank.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    /// Counted from 1.
    pub number: usize,
    line: usize,
    text: &'a str,
    path: &'a Path,
}

/// What the steps need of one another.
#[derive(Default)]
pub struct Plan {
    /// The number of the step that has each id.
    pub numbers: HashMap<String, usize>,
    /// Each value that is used: its step, and the pointer into that step's reply.
    wanted: BTreeSet<(usize, String)>,
    pub count: usize,
}

impl Steps {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self {
            text: read_text(path, MAX_BYTES).with_context(|| path.display().to_string())?,
            path: path.into(),
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = Step<'_>> {
        // Files that were joined with `cat` have a byte order mark at each seam.
        let lines = self
            .text
            .lines()
            .flat_map(|line| line.split('\r'))
            .map(|line| line.trim_start_matches('\u{feff}').trim());
        let filled = lines.zip(1..).filter(|(text, _)| !text.is_empty());
        filled.zip(1..).map(|((text, line), number)| Step { number, line, text, path: &self.path })
    }

    /// Checks every step, and that none that `history` has seen take effect has changed.
    pub fn check(&self, history: &History) -> Result<Plan> {
        let mut plan = Plan::default();
        for step in self.iter() {
            plan.count = step.number;
            let mut check = || {
                let spec = step.parse()?;
                let id = spec.id.as_deref().map(text_of);
                match history.finished.get(step.number - 1) {
                    // What it needed may be gone by now, and is not needed again.
                    Some(&hash) => ensure!(
                        hash == step.hash(),
                        "this step has changed since it was finished; restore it, or start again with another --journal"
                    ),
                    None => drop(step.build(spec, &mut StandIns { plan: &mut plan, history })?),
                }
                id.map_or(Ok(()), |id| plan.name(id, step.number))
            };
            check().with_context(|| step.place())?;
        }
        let (path, finished) = (self.path.display(), history.finished.len());
        ensure!(plan.count > 0, "{path}: holds no step");
        ensure!(
            plan.count >= finished,
            "{path}: has {} steps, but the journal shows {finished} finished",
            plan.count
        );
        Ok(plan)
    }
}

impl Plan {
    /// The pointers into a step's reply that later steps use.
    pub fn wanted_of(&self, step: usize) -> impl Iterator<Item = &String> {
        let range = (step, String::new())..(step + 1, String::new());
        self.wanted.range(range).map(|(_, pointer)| pointer)
    }

    fn name(&mut self, id: String, number: usize) -> Result<()> {
        let is_fit = id.starts_with(|c: char| !c.is_ascii_digit() && c != '-')
            && id.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        ensure!(
            is_fit,
            "an id must start with a letter, and hold only letters, digits, -, _ and ."
        );
        match self.numbers.insert(id, number) {
            Some(earlier) => bail!("step {earlier} has this id already"),
            None => Ok(()),
        }
    }
}

impl Step<'_> {
    /// `FILE:LINE`.
    pub fn place(&self) -> String {
        format!("{}:{}", self.path.display(), self.line)
    }

    /// Of the line as it is written, so no variable's value goes into it.
    pub fn hash(&self) -> u64 {
        digest(self.text)
    }

    pub fn parse(&self) -> Result<Spec> {
        parse_line(self.text, "step")
    }

    /// The request, with the values that earlier steps have left.
    pub fn request(&self, plan: &Plan, kept: &Kept) -> Result<Request<Body>> {
        self.build(self.parse()?, &mut KeptValues { plan, kept })
    }

    fn build(&self, spec: Spec, values: &mut impl Values) -> Result<Request<Body>> {
        template::fill(spec, values)?.build("", self.path.parent().unwrap_or(Path::new("")))
    }
}

/// The real values.
struct KeptValues<'a> {
    plan: &'a Plan,
    kept: &'a Kept,
}

impl Values for KeptValues<'_> {
    fn reply(&mut self, id: &str, pointer: &str) -> Result<Box<RawValue>> {
        let value =
            self.plan.numbers.get(id).and_then(|&number| self.kept.get(&(number, pointer.into())));
        value.cloned().with_context(|| format!("the step {id} is finished, and left no value at {pointer}; write the value into this step, or --skip it"))
    }
}

/// Notes which values will be wanted, and stands in for those that do not exist yet.
struct StandIns<'a> {
    plan: &'a mut Plan,
    history: &'a History,
}

impl Values for StandIns<'_> {
    fn reply(&mut self, id: &str, pointer: &str) -> Result<Box<RawValue>> {
        let &number = self
            .plan
            .numbers
            .get(id)
            .with_context(|| format!("no earlier step has the id {id}"))?;
        self.plan.wanted.insert((number, pointer.into()));
        let kept = self.history.kept.get(&(number, pointer.into()));
        Ok(kept.cloned().unwrap_or(RawValue::from_string("1".into())?))
    }
}
