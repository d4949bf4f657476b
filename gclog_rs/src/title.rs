//! The words that open a record, such as `Pause Young (Mixed) (G1 Evacuation Pause)`.
//!
//! A title is a name and any number of groups in parentheses, in any order. A group is either a
//! qualifier or the cause, so a cause that a later JDK adds needs no change here.

use foldhash::HashMap;

use crate::event::{Event, Flags, Kind};
use crate::names::{Name, Names};
use crate::scan::contains;
use crate::summary::Collector;

const MAX_CACHED_TITLES: usize = 1024;
const MAX_CACHED_BYTES: usize = 200;

#[derive(Clone, Copy, Debug, Default)]
pub struct Title {
    pub kind: Kind,
    pub flags: Flags,
    pub name: Name,
    pub cause: Name,
    /// The collector that alone prints such a title.
    pub collector: Option<Collector>,
    /// Whether the title names a worker thread, and so is a step of a phase and not an event.
    pub is_worker_step: bool,
    /// Whether the start of another record was printed into the title.
    pub is_garbled: bool,
}

impl Title {
    pub fn apply_to(&self, event: &mut Event) {
        (event.kind, event.name, event.cause) = (self.kind, self.name, self.cause);
        event.flags |= self.flags;
    }
}

/// A cache of parsed titles, since a log repeats the same few.
#[derive(Debug, Default)]
pub struct Titles(HashMap<Box<[u8]>, Title>);

impl Titles {
    /// The title, if exactly this text has been one before.
    #[inline]
    pub fn known(&self, text: &[u8]) -> Option<Title> {
        self.0.get(text).copied()
    }

    #[inline]
    pub fn get(&mut self, text: &[u8], names: &mut Names) -> Title {
        if let Some(title) = self.known(text) {
            return title;
        }
        let title = analyse(text, names);
        if self.0.len() < MAX_CACHED_TITLES && text.len() <= MAX_CACHED_BYTES {
            self.0.insert(text.into(), title);
        }
        title
    }
}

/// Splits `text` into its title and the figures behind it.
#[inline]
pub fn split(text: &[u8]) -> (&[u8], &[u8]) {
    let mut depth = 0_u32;
    let mut end = 0;
    let mut seen_group = false;
    for (at, &byte) in text.iter().enumerate() {
        match byte {
            b'(' if depth == 0 && text.get(at + 1).is_some_and(u8::is_ascii_digit) => break,
            b'(' => depth += 1,
            b')' if depth > 0 => {
                depth -= 1;
                if depth == 0 {
                    (end, seen_group) = (at + 1, true);
                }
            }
            b' ' => {}
            _ if depth > 0 => {}
            b'A'..=b'Z' | b'a'..=b'z' if !seen_group => end = at + 1,
            b'-' if end == at => {}
            _ => break,
        }
    }
    text.split_at(end)
}

/// The outermost groups in parentheses.
fn groups(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (mut depth, mut start) = (0_u32, 0);
    text.iter().enumerate().filter_map(move |(at, &byte)| {
        if byte == b'(' {
            depth += 1;
            start = if depth == 1 { at + 1 } else { start };
        } else if byte == b')' && depth > 0 {
            depth -= 1;
            return (depth == 0).then(|| &text[start..at]);
        }
        None
    })
}

fn analyse(text: &[u8], names: &mut Names) -> Title {
    let mut name = text[..memchr::memchr(b'(', text).unwrap_or(text.len())].trim_ascii();
    if name.starts_with(b"Full GC") {
        name = b"Full GC";
    }
    let (kind, collector) = classify(name);
    let mut title = Title { kind, collector, name: names.intern(name), ..Title::default() };
    title.is_garbled = contains(text, b"GC(");
    if name == b"Minor Collection" {
        title.flags |= Flags::YOUNG_GENERATION;
    }
    for group in groups(text) {
        if matches!(group, b"Normal" | b"Mixed" | b"Prepare Mixed" | b"Concurrent Start")
            && name == b"Pause Young"
        {
            title.collector = Some(Collector::G1);
        }
        if group.contains(&b'#') || group == b"VM Thread" || contains(group, b"Driver") {
            title.is_worker_step = true;
        } else if !qualify(group, &mut title.kind, &mut title.flags) {
            title.cause = names.intern(group);
            read_cause(group, &mut title);
        }
    }
    if name == b"Pause Initial Mark" && title.cause != Name::default() {
        // G1 of JDK 9 and 10. CMS gives no cause.
        (title.kind, title.collector) = (Kind::Young, Some(Collector::G1));
        title.flags |= Flags::STARTS_MARKING;
    }
    title
}

fn classify(name: &[u8]) -> (Kind, Option<Collector>) {
    use Collector::{Cms, G1, Shenandoah, Zgc};
    let (kind, collector) = match name {
        b"Pause Young" | b"GC" => return (Kind::Young, None),
        b"Pause Full" | b"Full GC" => return (Kind::Full, None),
        b"Pause Remark" => return (Kind::Remark, None),
        b"GC pause" => (Kind::Young, G1),
        b"Pause Mixed" => (Kind::Mixed, G1),
        b"GC remark" => (Kind::Remark, G1),
        b"Pause Cleanup" | b"GC cleanup" => (Kind::Cleanup, G1),
        b"Concurrent Cycle" | b"Concurrent Mark Cycle" | b"Concurrent Undo Cycle" => {
            (Kind::Cycle, G1)
        }
        b"Pause Initial Mark" => (Kind::InitialMark, Cms),
        b"ParNew" => (Kind::Young, Cms),
        b"Concurrent Sweep" | b"Concurrent Abortable Preclean" => (Kind::ConcurrentPhase, Cms),
        b"Pause Mark Start" => (Kind::InitialMark, Zgc),
        b"Pause Mark End" => (Kind::Remark, Zgc),
        b"Pause Relocate Start" => (Kind::OtherPause, Zgc),
        b"Garbage Collection" | b"Major Collection" | b"Minor Collection" => (Kind::Cycle, Zgc),
        b"Pause Init Mark" => (Kind::InitialMark, Shenandoah),
        b"Pause Final Mark" => (Kind::Remark, Shenandoah),
        b"Pause Init Update Refs" | b"Pause Final Update Refs" => (Kind::OtherPause, Shenandoah),
        _ if name.starts_with(b"Pause Degenerated") => (Kind::Degenerated, Shenandoah),
        _ if name.starts_with(b"CMS-concurrent") => (Kind::ConcurrentPhase, Cms),
        _ if name.starts_with(b"GC concurrent") => (Kind::ConcurrentPhase, G1),
        _ if name.starts_with(b"Pause") || name.starts_with(b"GC") => {
            return (Kind::OtherPause, None);
        }
        _ => return (Kind::ConcurrentPhase, None),
    };
    (kind, Some(collector))
}

/// Applies the text of a group, if it is a qualifier and not a cause.
pub fn qualify(group: &[u8], kind: &mut Kind, flags: &mut Flags) -> bool {
    match group {
        b"Mixed" | b"mixed" | b"partial" if *kind == Kind::Young => *kind = Kind::Mixed,
        b"Concurrent Start" | b"initial-mark" => *flags |= Flags::STARTS_MARKING,
        b"to-space exhausted" | b"to-space overflow" => *flags |= Flags::EVACUATION_FAILURE,
        b"promotion failed" => *flags |= Flags::PROMOTION_FAILURE,
        b"concurrent mode failure" => *flags |= Flags::CONCURRENT_MODE_FAILURE,
        b"Young" => *flags |= Flags::YOUNG_GENERATION,
        b"Old" => *flags |= Flags::OLD_GENERATION,
        b"Normal" | b"Prepare Mixed" | b"Concurrent End" | b"Major" | b"Global" => {}
        _ if group.starts_with(b"Evacuation Failure") => *flags |= Flags::EVACUATION_FAILURE,
        _ => return group.first().is_none_or(u8::is_ascii_lowercase),
    }
    true
}

pub fn read_cause(cause: &[u8], title: &mut Title) {
    const REQUESTS: [&[u8]; 5] =
        [b"System", b"Diagnostic Command", b"Heap Dump", b"Heap Inspection", b"Jvmti"];
    const METADATA: [&[u8]; 4] = [b"Metadata", b"Last ditch", b"Permanent Gen", b"CodeCache"];
    if REQUESTS.iter().any(|request| cause.starts_with(request)) {
        title.flags |= Flags::EXPLICIT;
    }
    if METADATA.iter().any(|space| cause.starts_with(space)) {
        title.flags |= Flags::METADATA;
    }
    if contains(cause, b"Humongous") {
        title.flags |= Flags::HUMONGOUS_ALLOCATION;
    }
    if cause.starts_with(b"G1 ") {
        title.collector = Some(Collector::G1);
    } else if cause.starts_with(b"CMS ") {
        title.collector = Some(Collector::Cms);
    } else if cause == b"Ergonomics" {
        title.collector = Some(Collector::Parallel);
    }
}
