//! Where the readers of both formats put what they find.
//!
//! A pause isn't finished when its duration is read: details follow it, and the next pause may
//! turn out to enclose it. So the latest pause is held back, with the few events behind it.

use crate::clock::Stamp;
use crate::event::{Age, Batch, Event, Flags, Kind, Phase};
use crate::names::{Name, Names};
use crate::run::{Banners, Evidence, Run};
use crate::shenandoah::CycleTracker;
use crate::stats::Stats;
use crate::summary::{Collector, Format};
use crate::title::{Title, Titles};

const MAX_QUEUED_EVENTS: usize = 16;
/// The most phases, and the most rows of a tenuring table, that one pause keeps.
const MAX_DETAILS: usize = 256;

#[derive(Debug, Default)]
pub struct Pause {
    pub event: Event,
    phases: Vec<(Name, f64)>,
    ages: Vec<(u8, u64)>,
}

impl Pause {
    pub fn clear(&mut self) {
        self.event = Event::default();
        self.phases.clear();
        self.ages.clear();
    }

    pub fn add_phase(&mut self, name: Name, duration: f64) {
        if self.phases.len() < MAX_DETAILS {
            self.phases.push((name, duration));
        }
    }

    pub fn add_age(&mut self, age: u8, bytes: u64) {
        if self.ages.len() < MAX_DETAILS {
            self.ages.push((age, bytes));
        }
    }

    /// Takes over what a pause that ran inside this one showed.
    fn absorb(&mut self, inner: &Self) {
        let event = &mut self.event;
        if inner.event.kind == Kind::Full {
            event.kind = Kind::Full;
        }
        event.flags |= inner.event.flags;
        event.young = event.young.or(inner.event.young);
        event.heap = match (inner.event.heap, event.heap) {
            (Some(first), Some(mut last)) => {
                last.before = last.before.max(first.before);
                Some(last)
            }
            (first, last) => last.or(first),
        };
        self.add_phase(inner.event.name, inner.event.duration.unwrap_or_default());
        inner.phases.iter().for_each(|&(name, duration)| self.add_phase(name, duration));
        inner.ages.iter().for_each(|&(age, bytes)| self.add_age(age, bytes));
    }
}

#[derive(Debug, Default)]
pub struct Recorder {
    pub names: Names,
    pub run: Run,
    pub stats: Stats,
    /// The pause whose duration is yet to come.
    pub draft: Pause,
    /// `None` when only the summary is wanted.
    pub batch: Option<Batch>,
    /// Lines that only a GC log has. Tells a GC log from any other text.
    pub gc_line_count: u64,
    titles: Titles,
    held: Pause,
    is_holding: bool,
    queue: Vec<Event>,
    shenandoah: CycleTracker,
}

impl Recorder {
    #[inline]
    pub fn title(&mut self, text: &[u8]) -> Title {
        self.titles.get(text, &mut self.names)
    }

    #[inline]
    pub fn note_format(&mut self, format: Format) {
        self.gc_line_count += 1;
        self.run.summary.format = format;
    }

    /// Notes a line that a JVM prints once. A second one, or one after events, is a new JVM's.
    pub fn note_banner(&mut self, banner: Banners, format: Format) {
        if self.run.has_events || self.run.banners.intersects(banner) {
            self.end_run();
        }
        self.run.banners |= banner;
        self.note_format(format);
    }

    /// Gives `event` its place in time and in a run. It ended at `end`.
    #[inline]
    pub fn place(&mut self, event: &mut Event, end: Stamp, format: Format) {
        let continues = event.gc_id.is_some_and(|id| self.run.ids.is_latest(id));
        if !continues && self.run.clock.shows_restart(end) {
            self.end_run();
            event.gc_id.inspect(|&id| self.run.ids.note(id));
        }
        self.note_format(format);
        let duration = event.duration.unwrap_or_default();
        event.run = self.run.index;
        event.start = self.run.clock.start_of(end, duration);
        event.unix_time = end.unix_time.map(|time| time - duration);
        self.run.has_events = true;
    }

    /// Records anything but a pause.
    pub fn add(&mut self, mut event: Event, end: Stamp, format: Format) {
        self.place(&mut event, end, format);
        if self.queue.len() == MAX_QUEUED_EVENTS {
            self.flush();
        }
        self.queue.push(event);
    }

    pub fn add_titled(&mut self, title: &Title, mut event: Event, end: Stamp, format: Format) {
        title.apply_to(&mut event);
        self.add(event, end, format);
        self.note_title(title);
    }

    pub fn note_title(&mut self, title: &Title) {
        if let Some(collector) = title.collector {
            self.run.note_collector(collector, Evidence::Record);
        }
    }

    /// Records the draft as a pause. If it `encloses_last` pause, that one becomes part of it.
    pub fn close_pause(&mut self, end: Stamp, format: Format, encloses_last: bool) {
        let mut event = self.draft.event;
        self.place(&mut event, end, format);
        self.draft.event = event;
        if encloses_last && self.is_holding {
            self.draft.absorb(&self.held);
            self.is_holding = false;
        }
        self.flush();
        std::mem::swap(&mut self.draft, &mut self.held);
        self.draft.clear();
        self.is_holding = true;
    }

    /// The latest pause, while details may still be added to it.
    pub fn last_pause(&mut self) -> Option<&mut Pause> {
        self.is_holding.then_some(&mut self.held)
    }

    /// The latest event, unless it is a pause.
    pub fn last_event(&mut self) -> Option<&mut Event> {
        self.queue.last_mut()
    }

    pub fn end_run(&mut self) {
        self.flush();
        if let Some(cycle) = self.shenandoah.finish(&mut self.names) {
            self.emit(&cycle);
        }
        if !self.run.is_blank() {
            let next = Run::numbered(self.run.index.saturating_add(1));
            self.stats.end_run(std::mem::replace(&mut self.run, next));
        }
    }

    fn flush(&mut self) {
        if std::mem::take(&mut self.is_holding) {
            self.emit_held();
        }
        let mut queue = std::mem::take(&mut self.queue);
        queue.iter().for_each(|event| self.emit_after_cycle(event));
        queue.clear();
        self.queue = queue;
    }

    fn emit_held(&mut self) {
        let mut event = self.held.event;
        event.derive_sizes();
        if event.flags.contains(Flags::PROMOTION_FAILURE)
            && self.run.summary.collector == Collector::G1
        {
            // Without details, G1 marks its failure with the same dashes as Parallel.
            event.flags.toggle(Flags::PROMOTION_FAILURE);
            event.flags |= Flags::EVACUATION_FAILURE;
        }
        self.emit_after_cycle(&event);
        self.stats.add_phases(&self.held.phases);
        if let Some(Batch { events, phases, ages }) = &mut self.batch {
            let event = events.len() - 1;
            let Pause { phases: own_phases, ages: own_ages, .. } = &self.held;
            phases.extend(own_phases.iter().map(|&(name, duration)| Phase {
                event,
                name,
                duration,
            }));
            ages.extend(own_ages.iter().map(|&(age, bytes)| Age { event, age, bytes }));
        }
    }

    fn emit_after_cycle(&mut self, event: &Event) {
        if self.run.summary.collector == Collector::Shenandoah
            && let Some(cycle) = self.shenandoah.observe(event, &mut self.names)
        {
            self.emit(&cycle);
        }
        self.emit(event);
    }

    fn emit(&mut self, event: &Event) {
        self.stats.add(event, self.run.summary.collector);
        if let Some(batch) = &mut self.batch {
            batch.events.push(*event);
        }
    }
}
