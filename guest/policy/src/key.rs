//! Names for scopes that do not give away the credential behind them.

use std::hash::Hasher;

use siphasher::sip::SipHasher13;

/// A hash of the path to a scope: origin, credential, then chat, bucket or model.
///
/// It is the same in every process, so that engines can share what they learn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub u64);

impl Key {
    /// The scope called `name` inside this one.
    pub fn child(self, name: impl AsRef<[u8]>) -> Self {
        let mut hasher = SipHasher13::new_with_keys(self.0, 0);
        hasher.write(name.as_ref());
        Self(hasher.finish())
    }

    /// The scope inside this one that is named by another key.
    pub fn join(self, other: Self) -> Self {
        self.child(other.0.to_le_bytes())
    }
}
