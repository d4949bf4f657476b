//! The opening and closing lines of pauses, and which pause ran inside which.

use super::Message;
use super::heap_details::Regions;
use crate::event::{Event, Kind};

use crate::recorder::Recorder;
use crate::scan::{contains, find_change, split_change, split_duration};
use crate::summary::{Collector, Format};
use crate::title::{self, Title};

/// A CMS remark can hold a young collection, and that a full one.
const MAX_OPEN: usize = 3;

#[derive(Debug)]
struct Opening {
    id: u32,
    /// How many pauses have closed since this one opened.
    closed_since: u32,
}

#[derive(Debug, Default)]
pub struct Pauses {
    open: Vec<Opening>,
    /// The collection that the details in the recorder's draft belong to.
    draft_id: Option<u32>,
    /// The id of the latest pause that began a new collection.
    last_first_pause_id: Option<u32>,
}

impl Pauses {
    pub fn is_open(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn end_run(&mut self, recorder: &mut Recorder) {
        if self.is_open() {
            recorder.sink.stats.note_cut_record();
        }
        *self = Self::default();
    }

    /// Makes the recorder's draft that of collection `id`.
    #[inline]
    pub fn start_draft(&mut self, id: u32, regions: &mut Regions, recorder: &mut Recorder) {
        // A concurrent cycle may print in the middle of another collection's pause.
        if self.draft_id != Some(id)
            && self.open.last().is_none_or(|open| open.id == id)
            && self.draft_id.replace(id).is_some()
            && self.open.len() < 2
        {
            recorder.draft.clear();
            regions.clear();
        }
    }

    /// Reads a message that starts with `Pause`.
    pub fn read(&mut self, message: &Message, regions: &mut Regions, recorder: &mut Recorder) {
        if let Some((text, duration)) = split_duration(message.text) {
            self.close(message, text, duration, regions, recorder);
        } else if is_opening(message.text) {
            self.open(message, recorder);
            self.start_draft(message.id, regions, recorder);
        } else if !is_statistic(message.text) && !message.decorators.are_verbose() {
            self.open.retain(|open| open.id != message.id);
            recorder.sink.stats.note_unparsed(message.line);
        }
    }

    fn open(&mut self, message: &Message, recorder: &mut Recorder) {
        if recorder.run.summary.collector == Collector::Zgc || message.text.ends_with(b"Thread)") {
            // Only at finer levels, where the steps of a pause have openings too.
            return;
        }
        while let Some(outer) = self.open.first()
            && (outer.closed_since > 0 || outer.id == message.id || self.open.len() == MAX_OPEN)
        {
            let lost = format!("GC({}) opens a pause, but no line ends it", outer.id);
            recorder.sink.stats.note_unparsed(lost.as_bytes());
            self.open.remove(0);
        }
        self.open.push(Opening { id: message.id, closed_since: 0 });
    }

    fn close(
        &mut self,
        message: &Message,
        text: &[u8],
        duration: f64,
        regions: &mut Regions,
        recorder: &mut Recorder,
    ) {
        // Looking from the end is quicker, and works for all but the earliest JDK 9 builds.
        let (title, change) = if let Some((title, heap, capacity)) = split_change(text) {
            (title, Some((heap, capacity)))
        } else {
            // Either it has no sizes, or an early build of JDK 9 put two times behind them.
            let (title, figures) = title::split(text);
            (title, find_change(figures))
        };
        let title = recorder.title(title);
        if title.is_garbled {
            return recorder.sink.stats.note_unparsed(message.line);
        }
        if title.is_worker_step || (change.is_none() && message.decorators.are_verbose()) {
            return;
        }
        let stamp = message.decorators.stamp();
        if stamp.uptime.is_none() {
            self.notice_restart(message.id, &title, recorder);
        }
        self.start_draft(message.id, regions, recorder);
        self.draft_id = None;
        let event = &mut recorder.draft.event;
        title.apply_to(event);
        event.flags |= message.generation;
        (event.gc_id, event.duration) = (Some(message.id), Some(duration));
        (event.heap, event.heap_capacity) = change.map_or((None, None), |(h, c)| (Some(h), c));
        regions.move_into(event);
        let encloses_last = self.encloses_last(message.id, title.kind, duration, recorder);
        recorder.close_pause(stamp, Format::Unified, encloses_last);
        recorder.note_title(&title);
    }

    /// Detects a JVM restart in a log without uptimes, from a collection with a lower number.
    fn notice_restart(&mut self, id: u32, title: &Title, recorder: &mut Recorder) {
        let begins_collection = matches!(title.kind, Kind::Young | Kind::InitialMark)
            && title.collector != Some(Collector::Cms);
        if begins_collection && self.last_first_pause_id.replace(id) > Some(id) {
            recorder.end_run();
            recorder.run.ids.note(id);
        }
    }

    /// Closes the opening of collection `id`, and says whether the last pause ran inside it.
    fn encloses_last(
        &mut self,
        id: u32,
        kind: Kind,
        duration: f64,
        recorder: &mut Recorder,
    ) -> bool {
        let opening =
            self.open.iter().rposition(|open| open.id == id).map(|at| self.open.remove(at));
        self.open.iter_mut().for_each(|open| open.closed_since += 1);
        let Some(&Event {
            kind: last_kind, duration: last_duration, gc_id: last_id, cause, ..
        }) = recorder.last_pause().map(|pause| &pause.event)
        else {
            return false;
        };
        if !matches!(last_kind, Kind::Young | Kind::Full) || last_duration > Some(duration) {
            return false;
        }
        match (opening, kind) {
            (Some(opening), _) => opening.closed_since > 0,
            // Plain `-Xlog:gc` has no openings. An inner pause ends first, with a higher number.
            (None, Kind::Young) => last_kind == Kind::Full && last_id == id.checked_add(1),
            (None, Kind::Remark) => {
                last_id > Some(id) && recorder.names.text(cause) == "CMS Final Remark"
            }
            (None, _) => false,
        }
    }
}

/// Whether the text opens a pause: a title alone, or with the start time of early JDK 9 builds.
#[inline]
fn is_opening(text: &[u8]) -> bool {
    if text.ends_with(b")") { !text.contains(&b'>') } else { title::split(text).1.is_empty() }
}

/// Whether the text is a row of Shenandoah's timing tables.
fn is_statistic(text: &[u8]) -> bool {
    contains(text, b" us") || contains(text, b" = ")
}
