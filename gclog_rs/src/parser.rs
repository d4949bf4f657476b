//! The crate's entry point, which turns bytes into events and a summary.

use crate::envelope;
use crate::event::Batch;
use crate::legacy::LegacyReader;
use crate::lines::{self, Line, PartialLine};
use crate::names::Names;
use crate::origins::Origins;
use crate::recorder::Recorder;
use crate::summary::Summary;
use crate::unified::UnifiedReader;

/// Reads one log, or the files of a rotated set one after another.
///
/// No input makes it fail. Its memory is bounded, apart from the events that wait for
/// [`take_events`](Self::take_events).
#[derive(Debug, Default)]
pub struct Parser {
    line: PartialLine,
    /// Lines that a container runtime cut into pieces: one of stdout, one of stderr.
    wrapped_lines: [PartialLine; 2],
    readers: Readers,
}

#[derive(Debug, Default)]
struct Readers {
    unified: UnifiedReader,
    legacy: LegacyReader,
    recorder: Recorder,
    origins: Origins,
    /// A second reader that tries lines of a new origin, to tell another JVM from a sidecar.
    scout: Option<Box<Readers>>,
}

impl Readers {
    /// Reads one line. The format is detected per line, since a file may hold runs of different
    /// JDKs.
    #[inline]
    fn read(&mut self, line: &[u8]) {
        if !line.is_empty()
            && !self.legacy.read_simple_pause(line, &mut self.recorder)
            && !self.unified.read(line, &mut self.recorder)
            && !self.legacy.read(line, &mut self.recorder)
        {
            self.unified.read_embedded(line, &mut self.recorder);
        }
    }

    #[inline]
    fn read_wrapped(&mut self, line: Line, wrapped_lines: &mut [PartialLine; 2]) {
        let Ok(line) = line else { return self.recorder.sink.stats.note_oversized() };

        let trimmed = lines::trim(line);
        if self.unified.read_usual(trimmed, &mut self.recorder)
            || self.legacy.read_g1_detail(trimmed, &mut self.recorder)
        {
            return;
        }
        // Blanks at the end of a piece are part of the line.
        let Some(payload) = envelope::open(lines::trim_start(line)) else {
            return self.read(trimmed);
        };
        let pieces = &mut wrapped_lines[usize::from(payload.from_stderr)];
        if payload.ends_line {
            pieces.complete(&payload.text, |line| self.read_unwrapped(line, &payload.origin));
        } else {
            pieces.push(&payload.text);
        }
    }

    fn read_unwrapped(&mut self, line: Line, origin: &[u8]) {
        match line {
            Ok(line) if origin.is_empty() => self.read(lines::trim(line)),
            Ok(line) => self.read_from(origin, lines::trim(line)),
            Err(lines::Oversized) => self.recorder.sink.stats.note_oversized(),
        }
    }

    fn read_from(&mut self, origin: &[u8], line: &[u8]) {
        let is_change = self.origins.is_change(origin);
        let is_other_jvm = is_change && self.scout.get_or_insert_default().counts_as_gc(line);
        if is_other_jvm {
            // The legacy reader goes on, since this line may close a record that it has open.
            self.unified.end_run(&mut self.recorder);
            self.recorder.end_run();
            self.scout = None;
        }
        if self.counts_as_gc(line) && (is_other_jvm || !is_change) {
            self.origins.note(origin, !self.recorder.run.banners.is_empty());
        }
    }

    /// Reads `line`, and says whether only a GC log would have it.
    fn counts_as_gc(&mut self, line: &[u8]) -> bool {
        let lines_before = self.recorder.gc_line_count;
        self.read(line);
        self.recorder.gc_line_count != lines_before
    }
}

impl Parser {
    #[must_use]
    pub fn new() -> Self {
        let mut parser = Self::summary_only();
        parser.readers.recorder.sink.batch = Some(Batch::default());
        parser
    }

    /// Creates a parser that keeps only the summary and no events, which is faster.
    #[must_use]
    pub fn summary_only() -> Self {
        Self::default()
    }

    /// Reads the next bytes. A chunk may end anywhere.
    pub fn feed(&mut self, chunk: &[u8]) {
        let Self { line, wrapped_lines, readers } = self;
        line.split(chunk, |line| readers.read_wrapped(line, wrapped_lines));
    }

    /// Ends a file's last line, so that the next file doesn't continue it.
    pub fn end_file(&mut self) {
        let Self { line, wrapped_lines, readers } = self;
        readers.recorder.sink.stats.is_at_cut = true;
        line.complete(b"", |line| readers.read_wrapped(line, wrapped_lines));
        for pieces in wrapped_lines {
            pieces.complete(b"", |line| readers.read_unwrapped(line, b""));
        }
        readers.origins.end_file();
        readers.recorder.sink.stats.is_at_cut = false;
    }

    /// Ends the log, and releases the events that were waiting for more lines.
    pub fn finish(&mut self) {
        self.end_file();
        let Readers { unified, legacy, recorder, .. } = &mut self.readers;
        unified.end_run(recorder);
        legacy.end_run(recorder);
        recorder.end_run();
    }

    /// The events that were completed since the last call.
    pub fn take_events(&mut self) -> Batch {
        self.readers.recorder.sink.batch.as_mut().map(std::mem::take).unwrap_or_default()
    }

    #[must_use]
    pub fn names(&self) -> &Names {
        &self.readers.recorder.names
    }

    /// A count that rises with each line that only a GC log would have.
    #[must_use]
    pub fn gc_line_count(&self) -> u64 {
        self.readers.recorder.gc_line_count
    }

    /// Returns the pods, services or processes whose GC lines alternate in a file, if any do. They
    /// are then JVMs that ran side by side, and each change counts as a run.
    #[must_use]
    pub fn mixed_origins(&self) -> Vec<String> {
        self.readers.origins.mixed()
    }

    /// The figures of the log. They are complete after [`finish`](Self::finish).
    #[must_use]
    pub fn summary(&self) -> Summary {
        self.readers.recorder.sink.stats.summary(self.names())
    }
}
