//! What log collectors put around each line of a container's or a service's output.

use std::borrow::Cow;

use serde::Deserialize;

use crate::scan::{Cursor, find, trim_digits_end};

/// No prefix is longer, so the search for its end stops here.
const MAX_PREFIX_BYTES: usize = 200;

/// The program's own text in a wrapped line.
pub struct Payload<'a> {
    pub text: Cow<'a, [u8]>,
    /// Container runtimes cut long lines into pieces, for each stream apart.
    pub ends_line: bool,
    pub from_stderr: bool,
}

/// A line of Docker's `json-file` driver or of `journalctl -o json`.
#[derive(Deserialize)]
struct JsonLine<'a> {
    log: Option<String>,
    stream: Option<&'a str>,
    #[serde(rename = "MESSAGE")]
    message: Option<String>,
}

/// The payload of `line`, if it has an envelope.
#[inline]
pub fn open(line: &[u8]) -> Option<Payload<'_>> {
    let text = match line {
        [b'{', b'"', ..] | [b'{', b' ', b'"', ..] => return open_json(line),
        [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T', ..] => return open_timestamped(line),
        [b'[', b'p', b'o', b'd', b'/', ..] => {
            let text = after_word(line);
            return open_timestamped(text).or(Some(whole_line(text)));
        }
        // journalctl's formats: short-monotonic, short-unix, short and short-full.
        [b'[', b'0'..=b'9', ..] if is_monotonic_time(line) => after_process(line)?,
        [b'[', b' ', ..]
        | [b'1'..=b'9', _, _, _, _, _, _, _, _, _, b'.', ..]
        | [b'A'..=b'Z', b'a'..=b'z', b'a'..=b'z', b' ', b' ' | b'0'..=b'9', ..] => {
            after_process(line)?
        }
        [b'a'..=b'z', ..] => after_compose_service(line)?,
        _ => return None,
    };
    Some(whole_line(text))
}

fn whole_line(text: &[u8]) -> Payload<'_> {
    Payload { text: text.into(), ends_line: true, from_stderr: false }
}

fn after_word(line: &[u8]) -> &[u8] {
    memchr::memchr(b' ', line).map_or(&[], |space| &line[space + 1..])
}

/// `[81234.567890] `, where the JVM's own decorator would have a unit.
#[inline]
fn is_monotonic_time(line: &[u8]) -> bool {
    let mut text = Cursor(&line[1..]);
    text.decimal().is_some_and(|time| time.places == 6) && text.eat(b"] ")
}

fn open_json(line: &[u8]) -> Option<Payload<'static>> {
    let line = String::from_utf8_lossy(line);
    let record: JsonLine = serde_json::from_str(&line).ok()?;
    Some(Payload {
        ends_line: record.log.as_ref().is_none_or(|log| log.ends_with('\n')),
        from_stderr: record.stream == Some("stderr"),
        text: record.log.or(record.message)?.into_bytes().into(),
    })
}

/// `kubectl logs --timestamps`, CRI's files and `journalctl -o short-iso`.
#[inline]
fn open_timestamped(line: &[u8]) -> Option<Payload<'_>> {
    // A legacy log's own date has three decimals and a zone without a colon.
    if let Some([b'.' | b',', _, _, _, b'+' | b'-', _, _, b'0'..=b'9', ..]) = line.get(19..) {
        return None;
    }
    if line.get(10) != Some(&b'T') {
        return None;
    }
    let text = after_word(line);
    let from_stderr = text.starts_with(b"stderr ");
    if (from_stderr || text.starts_with(b"stdout "))
        && let [tag @ (b'F' | b'P')] | [tag @ (b'F' | b'P'), b' ', ..] = &text[7..]
    {
        let text = text.get(9..).unwrap_or_default().into();
        return Some(Payload { text, ends_line: *tag == b'F', from_stderr });
    }
    Some(whole_line(after_process(line).unwrap_or(text)))
}

/// What follows the journal's `host java[812]: `.
fn after_process(line: &[u8]) -> Option<&[u8]> {
    let prefix = &line[..line.len().min(MAX_PREFIX_BYTES)];
    let end = find(prefix, b": ").or_else(|| Some(prefix.strip_suffix(b":")?.len()))?;
    let process = trim_digits_end(prefix[..end].strip_suffix(b"]")?).strip_suffix(b"[")?;
    (!process.ends_with(b"]")).then(|| line.get(end + 2..).unwrap_or_default())
}

/// What follows Docker Compose's `app-1  | `.
fn after_compose_service(line: &[u8]) -> Option<&[u8]> {
    let mut text = Cursor(after_word(line));
    text.skip_spaces().expect(b"|")?;
    text.eat(b" ");
    Some(text.0)
}
