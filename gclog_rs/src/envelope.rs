//! Strips the prefixes and JSON wrappers that log collectors add to each line of output.

use std::borrow::Cow;

use serde::Deserialize;

use crate::scan::{Cursor, find, trim_digits_end};

/// No prefix is longer, so the search for its end stops here.
const MAX_PREFIX_BYTES: usize = 200;

/// The program's own text in a wrapped line.
pub struct Payload<'a> {
    pub text: Cow<'a, [u8]>,
    /// The pod, service or process that printed it. Empty if the envelope doesn't say.
    pub origin: Cow<'a, [u8]>,
    /// False for a piece of a long line. Container runtimes split lines, per stream.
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
    #[serde(rename = "_HOSTNAME")]
    host: Option<String>,
    #[serde(rename = "_PID")]
    pid: Option<String>,
}

/// Returns the program's own text if `line` is wrapped by a log collector.
#[inline]
pub fn open(line: &[u8]) -> Option<Payload<'_>> {
    match line {
        [b'{', b'"', ..] | [b'{', b' ', b'"', ..] => open_json(line),
        [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T', ..] => open_timestamped(line),
        [b'[', b'p', b'o', b'd', b'/', ..] => {
            let pod = &line[1..memchr::memchr(b']', line)?];
            Some(named_line(pod, after_word(line)))
        }
        // journalctl's formats: short-monotonic, short-unix, short and short-full.
        [b'[', b'0'..=b'9', ..] if is_monotonic_time(line) => open_journal(line),
        [b'[', b' ', ..] | [b'1'..=b'9', _, _, _, _, _, _, _, _, _, b'.', ..] => open_journal(line),
        [b'A'..=b'Z', b'a'..=b'z', b'a'..=b'z', b' ', b' ' | b'0'..=b'9', ..] => {
            open_compose(line).or_else(|| open_journal(line))
        }
        // A letter near the front keeps a legacy log's uptimes off this path.
        [b'A'..=b'Z' | b'a'..=b'z', ..]
        | [b'0'..=b'9', b'A'..=b'z', ..]
        | [b'0'..=b'9', _, b'A'..=b'z', ..] => open_compose(line),
        _ => None,
    }
}

fn whole_line<'a>(origin: &'a [u8], text: &'a [u8]) -> Payload<'a> {
    Payload { text: text.into(), origin: origin.into(), ends_line: true, from_stderr: false }
}

/// Builds the payload of a line that starts with a pod's or service's name, skipping any time.
fn named_line<'a>(name: &'a [u8], text: &'a [u8]) -> Payload<'a> {
    let payload = open_timestamped(text).unwrap_or(whole_line(name, text));
    Payload { origin: name.into(), ..payload }
}

fn after_word(line: &[u8]) -> &[u8] {
    memchr::memchr(b' ', line).map_or(&[], |space| &line[space + 1..])
}

/// Whether the line starts like `[81234.567890] `. The JVM's own decorator would have a unit.
#[inline]
fn is_monotonic_time(line: &[u8]) -> bool {
    let mut text = Cursor(&line[1..]);
    text.decimal().is_some_and(|time| time.places == 6) && text.eat(b"] ")
}

fn open_json(line: &[u8]) -> Option<Payload<'static>> {
    let line = String::from_utf8_lossy(line);
    let record: JsonLine = serde_json::from_str(&line).ok()?;
    let origin = record.pid.map(|pid| format!("{}[{pid}]", record.host.unwrap_or_default()));
    Some(Payload {
        origin: origin.unwrap_or_default().into_bytes().into(),
        ends_line: record.log.as_ref().is_none_or(|log| log.ends_with('\n')),
        from_stderr: record.stream == Some("stderr"),
        text: record.log.or(record.message)?.into_bytes().into(),
    })
}

/// Unwraps a line from `kubectl logs --timestamps`, a CRI log file or `journalctl -o short-iso`.
#[inline]
fn open_timestamped(line: &[u8]) -> Option<Payload<'_>> {
    // A legacy log's own date has three decimals and a zone without a colon.
    if let Some([b'.' | b',', _, _, _, b'+' | b'-', _, _, b'0'..=b'9', ..]) = line.get(19..) {
        return None;
    }
    let [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T', ..] = line else { return None };
    let text = after_word(line);
    let from_stderr = text.starts_with(b"stderr ");
    if (from_stderr || text.starts_with(b"stdout "))
        && let [tag @ (b'F' | b'P')] | [tag @ (b'F' | b'P'), b' ', ..] = &text[7..]
    {
        let piece = whole_line(b"", text.get(9..).unwrap_or_default());
        return Some(Payload { ends_line: *tag == b'F', from_stderr, ..piece });
    }
    open_journal(line).or(Some(whole_line(b"", text)))
}

/// Unwraps a line that starts with the journal's time and `host java[812]: `.
fn open_journal(line: &[u8]) -> Option<Payload<'_>> {
    let prefix = &line[..line.len().min(MAX_PREFIX_BYTES)];
    let end = find(prefix, b": ").or_else(|| Some(prefix.strip_suffix(b":")?.len()))?;
    let process = trim_digits_end(prefix[..end].strip_suffix(b"]")?).strip_suffix(b"[")?;
    let host = memchr::memrchr_iter(b' ', process).nth(1).map_or(0, |space| space + 1);
    let text = line.get(end + 2..).unwrap_or_default();
    (!process.ends_with(b"]")).then(|| whole_line(&line[host..end], text))
}

/// Unwraps a line that starts with Docker Compose's `app-1  | `.
fn open_compose(line: &[u8]) -> Option<Payload<'_>> {
    let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
    let (service, rest) = line.split_at(line.iter().take_while(is_in_name).count());
    let mut text = Cursor(rest.strip_prefix(b" ")?);
    text.skip_spaces().expect(b"|")?;
    text.eat(b" ");
    Some(named_line(service, text.0))
}
