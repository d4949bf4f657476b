//! Tracks the pods, services or processes whose GC lines are in one file.
//!
//! If they follow one another, each is a JVM run. If they alternate, the JVMs ran side by side, and
//! figures over time would be meaningless.

const MAX_ORIGINS: usize = 1024;
const MAX_ORIGIN_BYTES: usize = 400;

#[derive(Debug, Default)]
pub struct Origins {
    /// The origins seen so far. The one that printed the latest GC line comes last.
    names: Vec<Box<[u8]>>,
    take_turns: bool,
}

impl Origins {
    /// Whether the latest GC line came from another origin than this one.
    #[inline]
    pub fn is_change(&self, origin: &[u8]) -> bool {
        self.names.last().is_some_and(|last| **last != *shorten(origin))
    }

    /// Notes a GC line of `origin`. A JVM that `is_starting` may reuse a name or a process id.
    pub fn note(&mut self, origin: &[u8], is_starting: bool) {
        if !self.names.is_empty() && !self.is_change(origin) {
            return;
        }
        let origin = shorten(origin);
        if let Some(at) = self.names.iter().position(|name| **name == *origin) {
            self.names.remove(at);
            self.take_turns |= !is_starting;
        } else if self.names.len() == MAX_ORIGINS {
            self.names.remove(0);
        }
        self.names.push(origin.into());
    }

    /// Forgets all origins but the last, which may continue in the next file.
    pub fn end_file(&mut self) {
        if !self.take_turns {
            self.names.drain(..self.names.len().saturating_sub(1));
        }
    }

    /// Returns the origins' sorted names if their lines alternate, and otherwise nothing.
    pub fn mixed(&self) -> Vec<String> {
        let names = self.names.iter().filter(|_| self.take_turns);
        let mut names: Vec<_> =
            names.map(|name| String::from_utf8_lossy(name).into_owned()).collect();
        names.sort();
        names
    }
}

fn shorten(origin: &[u8]) -> &[u8] {
    &origin[..origin.len().min(MAX_ORIGIN_BYTES)]
}
