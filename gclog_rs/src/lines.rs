//! Cuts a stream into lines, the same ones wherever its chunks end.

/// A longer line is skipped and counted.
pub const MAX_LINE_BYTES: usize = 1 << 20;

/// A line that arrives in pieces. It holds [`MAX_LINE_BYTES`] at most.
#[derive(Debug, Default)]
pub struct PartialLine {
    bytes: Vec<u8>,
    oversized: bool,
}

/// A line was longer than [`MAX_LINE_BYTES`].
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
    #[inline]
    pub fn complete(&mut self, last_piece: &[u8], read: impl FnOnce(Line)) {
        let whole = self.is_empty() && last_piece.len() <= MAX_LINE_BYTES;
        if !whole {
            self.push(last_piece);
        }
        read(match (whole, self.oversized) {
            (true, _) => Ok(last_piece),
            (false, false) => Ok(&self.bytes),
            (false, true) => Err(Oversized),
        });
        self.bytes.clear();
        self.oversized = false;
    }

    /// Passes on each line that ends in `chunk`, and keeps the rest. CR ends a line as LF does.
    #[inline]
    pub fn split(&mut self, chunk: &[u8], mut read: impl FnMut(Line)) {
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', chunk) {
            self.complete(&chunk[start..end], &mut read);
            start = end + 1;
        }
        self.push(&chunk[start..]);
    }
}

/// Drops a byte order mark and stray bytes. Spaces stay, since indentation has meaning.
#[inline]
pub fn trim_start(mut line: &[u8]) -> &[u8] {
    while let [..b' ' | 0x7f.., rest @ ..] = line {
        line = rest;
    }
    line
}

/// Also drops blanks and stray bytes at the end.
#[inline]
pub fn trim(mut line: &[u8]) -> &[u8] {
    while let [rest @ .., ..=b' ' | 0x7f..] = line {
        line = rest;
    }
    trim_start(line)
}
