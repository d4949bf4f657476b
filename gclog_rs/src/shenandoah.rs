//! Shenandoah prints no record for a whole cycle, so one is made from its phases.
//!
//! A cycle cleans up after marking and, unless that freed enough, again after evacuating. Only
//! the last cleanup shows what the cycle left, and only the next cycle shows which was the last.

use crate::event::{Change, Event, Flags, Kind};
use crate::names::Names;
use crate::scan::Cursor;
use crate::title::{self, Title};

/// The cause of Shenandoah's next collection, which its own records don't give.
#[derive(Debug, Default)]
pub struct Trigger(Option<Title>);

impl Trigger {
    /// Reads `text` if it is like `Trigger (Global): GC request (System.gc())`.
    pub fn read(&mut self, text: &[u8], names: &mut Names) -> Option<()> {
        let reason = Cursor(text.strip_prefix(b"Trigger")?).skip_past(b": ")?.0;
        let cause = match Cursor(reason).skip_past(b"GC request (") {
            Some(request) => request.0.strip_suffix(b")"),
            None if reason.starts_with(b"Metadata") => Some(reason),
            // The heuristics give sentences full of figures, which make no cause to group by.
            None => reason.strip_prefix(b"Handle "),
        };
        self.0 = cause.map(|cause| {
            let mut title = Title { cause: names.intern(cause), ..Title::default() };
            title::read_cause(cause, &mut title);
            title
        });
        Some(())
    }

    /// Gives the cause to `pause`, if that starts a cycle or is a full collection.
    #[inline]
    pub fn explain(&mut self, pause: &mut Event) {
        if matches!(pause.kind, Kind::InitialMark | Kind::Full)
            && let Some(title) = self.0.take()
        {
            pause.cause = title.cause;
            pause.flags |= title.flags;
        }
    }
}

#[derive(Debug, Default)]
pub struct CycleTracker {
    first_phase: Option<Event>,
    /// The heap before the cycle freed anything.
    peak: Option<u64>,
    last_cleanup: Option<Event>,
}

impl CycleTracker {
    /// Notes a phase or a pause, and returns the cycle that it shows to be over.
    pub fn observe(&mut self, event: &Event, names: &mut Names) -> Option<Event> {
        let name = names.text(event.name);
        if name.starts_with("Concurrent cleanup") {
            self.peak = self.peak.or(event.heap.map(|heap| heap.before));
            self.last_cleanup = Some(*event);
        } else if name.starts_with("Concurrent evacuation") {
            self.last_cleanup = None;
        } else if matches!(event.kind, Kind::InitialMark | Kind::Degenerated | Kind::Full)
            || name == "Concurrent reset"
        {
            let finished = self.finish(names);
            self.first_phase = (!event.kind.is_collection()).then_some(*event);
            return finished;
        }
        None
    }

    pub fn finish(&mut self, names: &mut Names) -> Option<Event> {
        let Self { first_phase, peak, last_cleanup } = std::mem::take(self);
        let last = last_cleanup?;
        let first = first_phase.unwrap_or(last);
        Some(Event {
            run: last.run,
            gc_id: last.gc_id,
            kind: Kind::Cycle,
            flags: last.flags & (Flags::YOUNG_GENERATION | Flags::OLD_GENERATION)
                | first.flags & (Flags::EXPLICIT | Flags::METADATA),
            cause: first.cause,
            name: names.intern(b"Concurrent cycle"),
            start: first.start,
            unix_time: first.unix_time,
            duration: (|| Some((last.start? + last.duration? - first.start?).max(0.0)))(),
            heap: Some(Change { before: peak?, after: last.heap?.after }),
            heap_capacity: last.heap_capacity,
            ..Event::default()
        })
    }
}
