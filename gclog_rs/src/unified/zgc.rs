//! ZGC's cycles, the tables that it prints for each, and its stalls.

use super::Message;
use crate::clock::Stamp;
use crate::event::{Change, Event, Flags, Kind};
use crate::names::Names;
use crate::recorder::Recorder;
use crate::scan::{Cursor, split_duration};
use crate::summary::Format;
use crate::title;

/// What is known of a cycle before its closing line.
#[derive(Debug, Default)]
struct Cycle {
    event: Event,
    began: Stamp,
    young_live: Option<u64>,
    /// The rows that come next are about one generation, not the whole heap.
    in_generation_table: bool,
}

/// Minor cycles run during a major one, so two can be under way.
#[derive(Debug, Default)]
pub struct Cycles([Cycle; 2]);

impl Cycles {
    /// Reads `message` if it is one of ZGC's.
    #[inline]
    pub fn read(&mut self, message: &Message, recorder: &mut Recorder) -> Option<()> {
        let text = message.text;
        if let Some(b"Garbage Collec" | b"Major Collecti" | b"Minor Collecti") = text.first_chunk()
        {
            self.read_cycle(message, recorder);
            return Some(());
        }
        if let Some(mut event) = stall(text, &mut recorder.names) {
            event.gc_id = Some(message.id);
            recorder.add(&event, message.decorators.stamp(), Format::Unified);
            return Some(());
        }
        let cycle = self.0.iter_mut().find(|cycle| cycle.event.gc_id == Some(message.id))?;
        cycle.read_row(text.trim_ascii_start(), message.generation);
        Some(())
    }

    fn read_cycle(&mut self, message: &Message, recorder: &mut Recorder) {
        let (text, printed_duration) = match split_duration(message.text) {
            Some((text, duration)) => (text, Some(duration)),
            None => (message.text, None),
        };
        let (title, figures) = title::split(text);
        let title = recorder.title(title);
        let stamp = message.decorators.stamp();
        let slot = &mut self.0[usize::from(title.flags.contains(Flags::YOUNG_GENERATION))];
        let fresh = Event { gc_id: Some(message.id), ..Event::default() };
        if figures.is_empty() {
            *slot = Cycle { event: fresh, began: stamp, ..Cycle::default() };
            return recorder.note_title(&title);
        }
        let Cycle { mut event, mut began, .. } = std::mem::take(slot);
        if event.gc_id != fresh.gc_id {
            (event, began) = (fresh, Stamp::default());
        }
        event.heap = Cursor(figures).skip_spaces().change().map(|(heap, _)| heap);
        if figures == b" Aborted" {
            event.flags |= Flags::ABORTED;
            event.live = None;
        } else if event.heap.is_none() {
            return recorder.sink.stats.note_unparsed(message.line);
        }
        let between = |from: Option<f64>, to: Option<f64>| Some((to? - from?).max(0.0));
        event.duration = printed_duration
            .or(between(began.uptime, stamp.uptime))
            .or(between(began.unix_time, stamp.unix_time));
        recorder.add_titled(&title, &event, stamp, Format::Unified);
    }
}

impl Cycle {
    fn read_row(&mut self, text: &[u8], generation: Flags) -> Option<()> {
        let colon = memchr::memchr(b':', text)?;
        let row = &text[colon + 1..];
        let event = &mut self.event;
        let is_young = generation == Flags::YOUNG_GENERATION;
        match &text[..colon] {
            b"Heap Statistics" => self.in_generation_table = false,
            b"Young Generation Statistics" | b"Old Generation Statistics" => {
                self.in_generation_table = true;
            }
            b"Capacity" => event.heap_capacity = event.heap_capacity.max(sizes(row).max()),
            b"Used" if self.in_generation_table => {
                let change = Change { before: sizes(row).next()?, after: sizes(row).last()? };
                *(if is_young { &mut event.young } else { &mut event.old }) = Some(change);
            }
            b"Live" if is_young => self.young_live = sizes(row).next(),
            // Both generations are marked from the same moment, so nothing is counted twice.
            b"Live" => event.live = Some(sizes(row).next()? + self.young_live.unwrap_or(0)),
            b"Reclaimed" => add_to(&mut event.reclaimed, sizes(row).last()?),
            b"Promoted" => add_to(&mut event.promoted, sizes(row).last()?),
            b"Metaspace" => {
                event.metaspace =
                    sizes(row).next().map(|used| Change { before: used, after: used });
            }
            b"Using tenuring threshold" => {
                event.tenuring_threshold = Cursor(row).skip_spaces().integer()?.try_into().ok();
            }
            _ => {}
        }
        Some(())
    }
}

fn add_to(total: &mut Option<u64>, bytes: u64) {
    *total = Some(total.unwrap_or(0).saturating_add(bytes));
}

/// The sizes in a row of a table, without its dashes and percentages.
fn sizes(row: &[u8]) -> impl Iterator<Item = u64> {
    row.split(|&byte| byte == b' ').filter_map(|word| Cursor(word).size())
}

/// Parses a stall like `Allocation Stall (main) 12.505ms`.
#[inline]
pub fn stall(text: &[u8], names: &mut Names) -> Option<Event> {
    let (name, rest) = text.split_first_chunk()?;
    let kind = match name {
        b"Allocation Stall" => Kind::AllocationStall,
        b"Relocation Stall" => Kind::RelocationStall,
        _ => return None,
    };
    let (thread, duration) = split_duration(rest.strip_prefix(b" (")?)?;
    let thread = thread.strip_suffix(b")")?;
    let is_collector = thread.starts_with(b"ZWorker") || thread.starts_with(b"XWorker");
    Some(Event {
        kind,
        flags: if is_collector { Flags::COLLECTOR_THREAD } else { Flags::empty() },
        name: names.intern(name),
        cause: names.intern_thread(thread),
        duration: Some(duration),
        ..Event::default()
    })
}
