//! Each distinct name, cause and phase is stored once; events hold its number.

use foldhash::HashMap;

const MAX_NAMES: usize = 4096;
const MAX_NAME_BYTES: usize = 120;

/// The number of a text in [`Names`]. The default is the empty text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(pub(crate) u16);

impl Name {
    /// Stands for every text that came after the table was full.
    const OTHER: Self = Self(1);

    /// Returns this name's index in [`Names::texts`].
    #[must_use]
    pub fn index(self) -> usize {
        usize::from(self.0)
    }
}

/// A table of texts that only grows, to a fixed limit.
#[derive(Debug)]
pub struct Names {
    texts: Vec<String>,
    numbers: HashMap<Box<[u8]>, Name>,
}

impl Default for Names {
    fn default() -> Self {
        let mut names = Self { texts: Vec::new(), numbers: HashMap::default() };
        names.intern(b"");
        names.intern(b"(other)");
        names
    }
}

impl Names {
    #[must_use]
    pub fn text(&self, name: Name) -> &str {
        self.texts.get(name.index()).map_or("", String::as_str)
    }

    /// Every text, in the order of their numbers.
    #[must_use]
    pub fn texts(&self) -> &[String] {
        &self.texts
    }

    pub(crate) fn intern(&mut self, text: &[u8]) -> Name {
        self.intern_within(text, MAX_NAMES)
    }

    /// Interns a thread's name. Threads are unbounded, so they may fill only part of the table.
    pub(crate) fn intern_thread(&mut self, text: &[u8]) -> Name {
        self.intern_within(text, MAX_NAMES / 4)
    }

    /// Interns a phase's name, or returns `None` for a debug sentence, which has numbers in it.
    #[inline]
    pub(crate) fn intern_phase(&mut self, text: &[u8]) -> Option<Name> {
        if let Some(&name) = self.numbers.get(text) {
            return Some(name);
        }
        let has_figures =
            text.windows(2).any(|pair| matches!(pair, [b' ' | b'=' | b'(', b'0'..=b'9']));
        (!has_figures || text.starts_with(b"Phase "))
            .then(|| self.intern_within(text, MAX_NAMES / 2))
    }

    fn intern_within(&mut self, text: &[u8], limit: usize) -> Name {
        let text = &text[..text.len().min(MAX_NAME_BYTES)];
        if let Some(&name) = self.numbers.get(text) {
            return name;
        }
        match u16::try_from(self.texts.len()) {
            Ok(number) if self.texts.len() < limit => {
                self.texts.push(String::from_utf8_lossy(text).into_owned());
                self.numbers.insert(text.into(), Name(number));
                Name(number)
            }
            _ => Name::OTHER,
        }
    }
}
