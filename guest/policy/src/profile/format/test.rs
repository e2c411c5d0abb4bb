//! Places in a JSON body, and tests of the values that lie there.

use std::borrow::Cow;

use super::glob::Glob;
use super::read::{self, Object, Problem, Read};
use crate::wire::Json;

/// Each step of a pointer reads a body again, and is a level of recursion.
const DEEPEST: usize = 16;

/// A JSON Pointer, in which `*` is every item or member.
#[derive(Debug)]
pub struct Pointer(pub Vec<String>);

impl Pointer {
    pub fn read(json: Json) -> Read<Self> {
        Self::new(&read::text(json)?)
    }

    pub fn new(text: &str) -> Read<Self> {
        let mut steps = read::short(text)?.split('/');
        if steps.next() != Some("") || steps.clone().count() > DEEPEST {
            return Err(Problem::must_be(
                "a JSON Pointer of at most 16 steps, such as \"/error/code\"",
            ));
        }
        Ok(Self(steps.map(|step| step.replace("~1", "/").replace("~0", "~")).collect()))
    }

    /// The values that it points to, but for `null` and the empty string.
    pub fn find<'a>(&self, json: Json<'a>) -> Vec<Json<'a>> {
        let mut found = Vec::new();
        Self::follow(&self.0, json, &mut found);
        found
    }

    pub fn follow<'a>(steps: &[String], json: Json<'a>, found: &mut Vec<Json<'a>>) {
        let Some((step, rest)) = steps.split_first() else {
            found.extend((!matches!(json.raw, "" | "null" | r#""""#)).then_some(json));
            return;
        };
        if step == "*" {
            for inner in json.items().chain(json.members().map(|member| member.json())) {
                Self::follow(rest, inner, found);
            }
        } else if json.is_array() {
            let item = step.parse().ok().and_then(|index| json.items().nth(index));
            Self::follow(rest, item.unwrap_or_default(), found);
        } else {
            Self::follow(rest, json.get(step), found);
        }
    }
}

/// What a value must be. Every part that is given must hold.
#[derive(Debug)]
pub struct Test {
    is: Vec<Wanted>,
    not: Vec<Wanted>,
    above: Option<f64>,
}

#[derive(Debug)]
enum Wanted {
    Absent,
    Text(Glob),
    Number(f64),
    Flag(bool),
}

impl Test {
    pub const KEYS: &[&str] = &["is", "not", "above"];

    pub fn read(json: Json) -> Read<Self> {
        let test = if json.is_object() {
            let object = Object::new(json, Self::KEYS)?;
            Self {
                is: object.list("is", Wanted::read)?,
                not: object.list("not", Wanted::read)?,
                above: object.get("above", |json| {
                    json.raw.parse().map_err(|_| Problem::must_be("a number"))
                })?,
            }
        } else {
            Self { is: read::list(json, Wanted::read)?, not: Vec::new(), above: None }
        };
        if test.is.is_empty() && test.not.is_empty() && test.above.is_none() {
            return Err(Problem::new("must not be empty"));
        }
        Ok(test)
    }

    pub fn of_header(name: &str, json: Json) -> Read<(String, Self)> {
        Ok((read::header_name(name)?, Self::read(json)?))
    }

    pub fn at_pointer(pointer: &str, json: Json) -> Read<(Pointer, Self)> {
        Ok((Pointer::new(pointer)?, Self::read(json)?))
    }

    /// `values` is all that was found in the place, which may be nothing.
    pub fn holds(&self, values: &[Cow<str>]) -> bool {
        let is_met = |wanted: &Wanted| match wanted {
            Wanted::Absent => values.is_empty(),
            _ => values.iter().any(|value| wanted.is(value.trim_ascii())),
        };
        let exceeds = |least| {
            values.iter().any(|value| value.parse().is_ok_and(|number: f64| number > least))
        };
        (self.is.is_empty() || self.is.iter().any(is_met))
            && !self.not.iter().any(is_met)
            && self.above.is_none_or(exceeds)
    }

    pub fn holds_for(&self, value: Option<&str>) -> bool {
        self.holds(value.filter(|value| !value.is_empty()).map(Cow::Borrowed).as_slice())
    }
}

impl Wanted {
    fn read(json: Json) -> Read<Self> {
        Ok(match json.raw {
            "null" => Self::Absent,
            "true" | "false" => Self::Flag(json.raw == "true"),
            _ if json.is_string() => Self::Text(Glob::read(json)?),
            number => Self::Number(
                number
                    .parse()
                    .map_err(|_| Problem::must_be("a string, a number, true, false or null"))?,
            ),
        })
    }

    fn is(&self, value: &str) -> bool {
        match self {
            Self::Absent => false,
            Self::Text(glob) => glob.matches(value),
            Self::Number(number) => value.parse() == Ok(*number),
            // Forms and queries spell these in several ways.
            Self::Flag(flag) => {
                let spellings = if *flag { ["true", "yes", "1"] } else { ["false", "no", "0"] };
                spellings.iter().any(|spelling| value.eq_ignore_ascii_case(spelling))
            }
        }
    }
}
