//! Places in a JSON body, and tests of the values that lie there.

use std::borrow::Cow;

use super::glob::Glob;
use super::read::{self, Node};
use crate::wire::{Json, cut};

/// Each step of a pointer reads a body again, and is a level of recursion.
const DEEPEST: usize = 16;

/// A JSON Pointer, in which `*` is every item or member.
#[derive(Debug)]
pub struct Pointer(pub Vec<String>);

impl Pointer {
    pub fn read(node: &Node) -> Self {
        Self::new(&read::text(node), node)
    }

    /// `node` has `text` as its value or as its key.
    #[inline(never)]
    pub fn new(text: &str, node: &Node) -> Self {
        let (mut steps, mut rest) = (Vec::new(), node.short(text));
        while let Some(after) = rest.strip_prefix('/') {
            let (step, _) = cut(after, b'/');
            steps.push(step.replace("~1", "/").replace("~0", "~"));
            rest = after.get(step.len()..).unwrap_or_default();
        }
        let allowed = "a JSON Pointer of at most 16 steps, such as \"/error/code\"";
        node.must_be(allowed, rest.is_empty() && steps.len() <= DEEPEST);
        Self(steps)
    }

    /// The values that it points to, but for `null` and the empty string.
    #[inline(never)]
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

    #[inline(never)]
    pub fn read(node: &Node) -> Self {
        let mut test = Self { is: Vec::new(), not: Vec::new(), above: None };
        if node.json.is_object() {
            let object = node.object(Self::KEYS);
            (test.is, test.not) =
                (object.list("is", &Wanted::read), object.list("not", &Wanted::read));
            test.above = object.get("above", read::number);
            object.need("above").must_be("a number", !test.above.is_some_and(f64::is_nan));
        } else {
            test.is = node.list(&Wanted::read);
        }
        if test.is.is_empty() && test.not.is_empty() && test.above.is_none() {
            node.fail(&["must not be empty"]);
        }
        test
    }

    pub fn of_header(name: &str, node: &Node) -> (String, Self) {
        (node.header_name(name), Self::read(node))
    }

    pub fn at_pointer(pointer: &str, node: &Node) -> (Pointer, Self) {
        (Pointer::new(pointer, node), Self::read(node))
    }

    /// `values` is all that was found in the place, which may be nothing.
    #[inline(never)]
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
    fn read(node: &Node) -> Self {
        match node.json.raw {
            "null" => Self::Absent,
            "true" | "false" => Self::Flag(read::flag(node)),
            _ if node.json.is_string() => Self::Text(Glob::read(node)),
            _ => {
                let number = read::number(node);
                node.must_be("a string, a number, true, false or null", !number.is_nan());
                Self::Number(number)
            }
        }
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
