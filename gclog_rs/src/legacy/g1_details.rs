//! The indented lines that G1 prints after a pause has closed.

use crate::event::Event;
use crate::messages;
use crate::recorder::Recorder;
use crate::scan::{Cursor, find_change};

/// Reads `line` if it is one of them.
#[inline]
pub fn read(line: &[u8], recorder: &mut Recorder) -> bool {
    let [b' ', b' ', b' ', indented @ .., b']'] = line else { return false };
    let Some(text) = indented.trim_ascii_start().strip_prefix(b"[") else { return false };
    if text.ends_with(b" secs") {
        // A concurrent thread printed into the line.
        return false;
    }
    if text.starts_with(b"Eden: ") || text.starts_with(b" ") {
        if let Some(pause) = recorder.last_pause() {
            read_sizes(text, &mut pause.event);
        }
    } else if let Some((name, duration)) = messages::phase(text)
        // These two are uptimes.
        && name != b"GC Worker Start"
        && name != b"GC Worker End"
    {
        let name = recorder.names.intern(name);
        if let Some(pause) = recorder.last_pause() {
            pause.add_phase(name, duration);
        }
    }
    true
}

/// `Eden: 48M(48M)->0B(52M) Survivors: 6M->4M Heap: 690M(1G)->571M(1G)], [Metaspace: …`, or the
/// heap alone from JDK 6 and early JDK 7.
fn read_sizes(text: &[u8], event: &mut Event) -> Option<()> {
    let mut text = Cursor(text);
    if text.eat(b"Eden: ") {
        let (eden, _) = text.change()?;
        text.expect(b" Survivors: ")?;
        event.young = Some(eden.plus(text.change()?.0));
        text.expect(b" Heap:")?;
    }
    let (heap, capacity) = text.skip_spaces().change()?;
    (event.heap, event.heap_capacity) = (Some(heap), capacity);
    event.metaspace = find_change(text.0).map(|(metaspace, _)| metaspace);
    Some(())
}
