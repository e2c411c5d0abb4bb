//! A request as a profile sees it: a verb, segments, headers and fields.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};

use percent_encoding::percent_decode_str;

use super::format::{Conditions, Filter, Pattern, Pointer, Segments};
use crate::wire::{Body, Field, Head, Json, Syntax};

/// What the host has shown of a request's body.
#[derive(Clone, Copy)]
pub enum Preview<'a> {
    Nothing,
    /// A little of each end of a large body that is not multipart.
    Ends {
        start: &'a str,
        end: &'a str,
    },
    Fields(&'a Body<'a>),
}

pub struct Request<'r, 'h> {
    pub head: &'r Head<'h>,
    pub body: Preview<'r>,
    pub size: u32,
    segments: Vec<Cow<'r, str>>,
    /// How many of `segments` are the profile's base.
    base: usize,
    filter: Filter,
    query: Vec<Field<'r>>,
    /// The fields in the start of [`Preview::Ends`].
    start: OnceCell<Vec<Field<'r>>>,
    /// Whether something was looked for that may be in the part of the body that was not shown.
    missed: Cell<bool>,
}

impl<'r, 'h> Request<'r, 'h> {
    pub fn new(head: &'r Head<'h>, body: &Preview<'r>, size: u32) -> Self {
        let mut segments = Vec::with_capacity(8);
        let is_encoded = head.path.contains('%');
        for segment in head.segments() {
            segments.push(if is_encoded {
                percent_decode_str(segment).decode_utf8_lossy()
            } else {
                segment.into()
            });
        }
        let query = if head.query.is_empty() { Vec::new() } else { Field::parse_form(head.query) };
        Self {
            head,
            body: *body,
            size,
            filter: Filter::of_path(&segments),
            segments,
            base: 0,
            query,
            start: OnceCell::new(),
            missed: Cell::new(false),
        }
    }

    /// Sets the first of `bases` that the path has apart from the rest, and returns it.
    pub fn take_base<'p>(&mut self, bases: &'p [Pattern]) -> Option<&'p Pattern> {
        let mut likely = bases.iter().filter(|base| base.filter.meets(self.filter));
        let (base, length) = likely.find_map(|base| Some((base, base.reach(&self.segments)?)))?;
        self.base = length;
        self.filter = Filter::of_path(self.path());
        Some(base)
    }

    /// Adds a segment that the request gave outside its path.
    pub fn push(&mut self, segment: Cow<'r, str>) {
        self.segments.push(segment);
        self.filter = Filter::of_path(self.path());
    }

    pub fn segments(&self) -> &Segments<'r> {
        &self.segments
    }

    /// The segments after the base.
    pub fn path(&self) -> &Segments<'r> {
        self.segments.get(self.base..).unwrap_or_default()
    }

    pub fn query(&self) -> &[Field<'r>] {
        &self.query
    }

    /// The body, if none of it is missing.
    pub fn whole(&self) -> Option<&'r Body<'r>> {
        match self.body {
            Preview::Fields(body) if body.whole => Some(body),
            _ => {
                self.missed.set(true);
                None
            }
        }
    }

    /// Whether an answer since this was last asked might differ if the whole body were shown.
    pub fn take_missed(&self) -> bool {
        self.missed.replace(false)
    }

    /// The query and the body are one list of fields, in which the first of a name wins.
    #[inline(never)]
    pub fn field(&self, name: &str) -> Option<Field<'r>> {
        let shown = match self.body {
            Preview::Nothing => &[][..],
            Preview::Ends { start, .. } => {
                self.start.get_or_init(|| Json::new(start, 0).members().collect())
            }
            Preview::Fields(body) => &body.fields,
        };
        let found = self.query.iter().chain(shown).find(|field| field.name == name).cloned();
        found.or_else(|| {
            if let Preview::Ends { end, .. } = self.body
                && let Json { raw, at } = Json::get_from_tail(end, name)
                && !raw.is_empty()
            {
                return Some(Field { name: "".into(), raw, at, span: 0..0, syntax: Syntax::Json });
            }
            self.whole();
            None
        })
    }

    /// The text of a top-level field, unless it is missing or empty.
    #[inline(never)]
    pub fn text(&self, name: &str) -> Option<Cow<'r, str>> {
        let field = self.field(name)?;
        // A file is there, though it was not read.
        let text = if field.syntax == Syntax::Opaque { "file".into() } else { field.text() };
        Some(text).filter(|text| !text.is_empty())
    }

    /// The values at `pointer`. Outside JSON, a nested value is JSON text or a list with commas.
    #[inline(never)]
    pub fn values(&self, pointer: &Pointer) -> Vec<Cow<'r, str>> {
        let Some((name, steps)) = pointer.0.split_first() else { return Vec::new() };
        let Some(text) = self.text(name) else { return Vec::new() };
        let Some(step) = steps.first() else { return vec![text] };
        if matches!(self.body, Preview::Ends { .. }) {
            self.missed.set(true);
        }
        let json = Json::new(&text, 0);
        if !json.is_object() && !json.is_array() {
            let item = step.parse().ok().and_then(|index| text.split(',').nth(index));
            return item.map(|item| item.to_owned().into()).into_iter().collect();
        }
        let mut found = Vec::new();
        Pointer::follow(steps, json, &mut found);
        found.iter().map(|json| json.text().into_owned().into()).collect()
    }

    /// The first of `patterns` that the verb and the path match.
    #[inline(always)]
    pub fn matching<'p>(&self, patterns: &'p [Pattern]) -> Option<&'p Pattern> {
        patterns.iter().find(|pattern| {
            pattern.filter.meets(self.filter) && pattern.matches(self.head.method, self.path())
        })
    }

    /// Whether the headers and the fields are known to be as `when` says.
    #[inline(never)]
    pub fn meets(&self, when: &Conditions) -> bool {
        if !when.headers.iter().all(|(name, test)| test.holds_for(self.head.headers.get(name))) {
            return false;
        }
        let missed_before = self.take_missed();
        let mut is_unsure = false;
        let mut fails = |holds: bool| {
            let missed = self.take_missed();
            is_unsure |= missed;
            !holds && !missed
        };
        let has_uploads = || {
            self.whole()
                .is_some_and(|body| body.fields.iter().any(|field| field.syntax == Syntax::Opaque))
        };
        let is_ruled_out =
            when.fields.iter().any(|(pointer, test)| fails(test.holds(&self.values(pointer))))
                || when.uploads.is_some_and(|wanted| fails(has_uploads() == wanted));
        self.missed.set(missed_before || (is_unsure && !is_ruled_out));
        !is_ruled_out && !is_unsure
    }
}
