//! A request body on its way from the caller to the host, and how much of it to wait for.

use super::memory::LARGEST_BODY;
use crate::wire::Headers;
use crate::{Millis, SECOND, hint};

/// The first grant for a body of unknown size, and enough of any body to find its line in.
pub const FIRST_GRANT: u32 = 64 << 10;
/// How long a body may hold other lines up before what has come of it is looked at.
const FIRST_LOOK: Millis = 25.0;
/// How long a body of a stated length may pause before it is sent as a stream.
const STATED_PATIENCE: Millis = 30.0 * SECOND;

pub struct Upload {
    /// How much the host holds.
    pub size: u32,
    /// Whether that is all of it. If not, once it is sent it is gone.
    pub is_complete: bool,
    declared: Option<u32>,
    /// The size when it was last seen to grow, and when that was.
    grown: (u32, Millis),
    looked_at: u32,
}

impl Upload {
    pub fn new(headers: &Headers, now: Millis) -> Self {
        let declared = headers.get("content-length").and_then(hint::number).map(|it| it as u32);
        Self { size: 0, is_complete: false, declared, grown: (0, now), looked_at: 0 }
    }

    pub fn expected_size(&self) -> u32 {
        if self.is_complete { self.size } else { self.size.max(self.declared.unwrap_or(0)) }
    }

    /// How much the host may hold next, or `None` if the body is too large to hold.
    pub fn grant(&self) -> Option<u32> {
        let (grant, most) = match self.declared {
            Some(declared) if declared > LARGEST_BODY => (FIRST_GRANT, FIRST_GRANT),
            Some(declared) if declared >= self.size => (declared, declared),
            _ => (self.size.saturating_mul(2).max(FIRST_GRANT), LARGEST_BODY),
        };
        (self.size <= most).then_some(grant.min(most))
    }

    /// When to stop waiting for more: a body that has stopped coming may be waiting for the
    /// response. Time in which we kept it waiting ourselves does not count.
    pub fn give_up_at(&mut self, patience: Millis, was_kept_waiting: bool, now: Millis) -> Millis {
        if self.size > self.grown.0 || was_kept_waiting {
            self.grown = (self.size, now);
        }
        self.grown.1 + if self.declared.is_some() { STATED_PATIENCE } else { patience }
    }

    /// When to look for the call's line in what has come. Now, if there is something new to see.
    pub fn look_at(&mut self, age: Millis, now: Millis) -> Millis {
        if self.looked_at >= FIRST_GRANT {
            f64::INFINITY
        } else if self.size > self.looked_at && age >= FIRST_LOOK {
            self.looked_at = self.size;
            now
        } else {
            now + age.clamp(FIRST_LOOK, SECOND)
        }
    }
}
