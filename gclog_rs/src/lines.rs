//! Splits a stream into lines, with the same result wherever its chunks end.

use std::borrow::Cow;

use wide::i8x16;

const BLOCK_BYTES: usize = 64;
const ESCAPE: u8 = 0x1b;
/// A longer line is skipped and counted.
pub const MAX_LINE_BYTES: usize = 1 << 20;

/// A line that arrives in pieces. It holds [`MAX_LINE_BYTES`] at most.
#[derive(Debug, Default)]
pub struct PartialLine {
    bytes: Vec<u8>,
    oversized: bool,
}

#[derive(Clone, Copy)]
pub struct Oversized;

pub type Line<'a> = Result<&'a [u8], Oversized>;

impl PartialLine {
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty() && !self.oversized
    }

    pub fn push(&mut self, mut piece: &[u8]) {
        if self.is_empty() {
            // Truncating a log that is still open leaves a hole of any size before its next line.
            piece = &piece[piece.iter().take_while(|&&byte| byte == 0).count()..];
        }
        self.oversized |= self.bytes.len() + piece.len() > MAX_LINE_BYTES;
        if !self.oversized {
            self.bytes.extend_from_slice(piece);
        }
    }

    /// Passes on the line that `last_piece` completes.
    pub fn complete(&mut self, last_piece: &[u8], read: impl FnOnce(Line)) {
        self.push(last_piece);
        if self.oversized {
            read(Err(Oversized));
        } else {
            read(Ok(&clean(&self.bytes)));
        }
        self.bytes.clear();
        self.oversized = false;
    }

    /// Passes on each line that ends in `chunk`, and keeps the rest. CR ends a line as LF does.
    pub fn split(&mut self, chunk: &[u8], mut read: impl FnMut(Line)) {
        let mut start = 0;
        let mut is_plain = self.is_empty();
        for (offset, block) in (0..).step_by(BLOCK_BYTES).zip(chunk.chunks(BLOCK_BYTES)) {
            let mut marks = mark_unprintable(block);
            while marks != 0 {
                let at = offset + marks.trailing_zeros() as usize;
                marks &= marks - 1;
                if !matches!(chunk[at], b'\n' | b'\r') {
                    is_plain = false;
                    continue;
                }
                if is_plain && at - start <= MAX_LINE_BYTES {
                    read(Ok(&chunk[start..at]));
                } else {
                    self.complete(&chunk[start..at], &mut read);
                }
                (start, is_plain) = (at + 1, true);
            }
        }
        self.push(&chunk[start..]);
    }
}

/// Returns a bit for each control character and each byte beyond ASCII. Lines are short, so one
/// pass over whole blocks is much faster than a search for each line's end.
#[inline]
fn mark_unprintable(block: &[u8]) -> u64 {
    let mut padded = [b' '; BLOCK_BYTES];
    let block = block.first_chunk().unwrap_or_else(|| {
        padded[..block.len()].copy_from_slice(block);
        &padded
    });
    let lanes: [i8x16; 4] = wide::bytemuck::cast(*block);
    let space = i8x16::splat(b' '.cast_signed());
    lanes
        .iter()
        .rev()
        .fold(0, |marks, lane| marks << 16 | u64::from(lane.simd_lt(space).to_bitmask()))
}

/// Returns `line` without invalid UTF-8, terminal colour codes and no-break spaces.
fn clean(line: &[u8]) -> Cow<'_, [u8]> {
    let mut line = Cow::from(line);
    if !line.is_ascii() {
        let text: String = line.utf8_chunks().map(|chunk| chunk.valid()).collect();
        line = text.replace('\u{a0}', " ").into_bytes().into();
    }
    if memchr::memchr2(ESCAPE, 0, &line).is_some() {
        line = strip_ansi_escapes::strip(&line).into();
    }
    line
}

/// Drops a byte order mark and other stray characters. Spaces stay, since indentation has meaning.
#[inline]
pub fn trim_start(mut line: &[u8]) -> &[u8] {
    while let [..b' ' | 0x7f.., rest @ ..] = line {
        line = rest;
    }
    line
}

/// Like `trim_start`, but also drops blanks and stray characters at the end.
#[inline]
pub fn trim(mut line: &[u8]) -> &[u8] {
    while let [rest @ .., ..=b' ' | 0x7f..] = line {
        line = rest;
    }
    trim_start(line)
}
