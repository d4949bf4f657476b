//! Numbers, sizes and durations as HotSpot prints them, with a decimal point or comma.

use crate::event::Change;

/// Keeps every number, and any sum of a few, far from overflow.
const MAX_DIGITS: usize = 18;
const POWERS_OF_TEN: [f64; 28] = {
    let mut powers = [1.0; 28];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10.0;
        exponent += 1;
    }
    powers
};

#[expect(clippy::cast_precision_loss, reason = "real figures are far below 2^53")]
pub fn to_float(value: u64) -> f64 {
    // Conversion from a signed integer is one instruction, and from an unsigned one several.
    i64::try_from(value).unwrap_or(i64::MAX) as f64
}

/// The nearest whole number; 0 for a negative one.
#[expect(clippy::cast_possible_truncation, reason = "`as` saturates")]
pub fn to_whole(value: f64) -> u64 {
    ((value + 0.5) as i64).max(0).unsigned_abs()
}

/// A unit of time, as the power of ten by which it is smaller than a second.
#[derive(Clone, Copy)]
pub enum Unit {
    Seconds = 0,
    Millis = 3,
    Nanos = 9,
}

/// A number as it was printed, so that scaling it rounds only once.
#[derive(Clone, Copy)]
pub struct Decimal {
    digits: u64,
    pub places: usize,
}

impl Decimal {
    pub fn seconds(self, unit: Unit) -> f64 {
        to_float(self.digits) / POWERS_OF_TEN[self.places + unit as usize]
    }
}

/// Parses a text from the front. After a method has failed, the position is unspecified.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [u8]);

#[expect(clippy::inline_always, reason = "profiles show these left as calls, at a high cost")]
impl Cursor<'_> {
    /// Steps over `prefix` if it comes next, and stays put if not.
    #[inline(always)]
    pub fn eat(&mut self, prefix: &[u8]) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    #[inline(always)]
    pub fn expect(&mut self, prefix: &[u8]) -> Option<()> {
        self.eat(prefix).then_some(())
    }

    #[inline]
    pub fn skip_spaces(&mut self) -> &mut Self {
        self.0 = self.0.trim_ascii_start();
        self
    }

    /// Moves behind the next `marker`.
    pub fn skip_past(&mut self, marker: &[u8]) -> Option<&mut Self> {
        self.0 = &self.0[find(self.0, marker)? + marker.len()..];
        Some(self)
    }

    /// Appends the digits that come next to `value`, and says how many there were.
    #[inline(always)]
    fn digits(&mut self, value: &mut u64) -> usize {
        let mut count = 0;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.0 {
            *value = value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
            self.0 = rest;
            count += 1;
        }
        count
    }

    #[inline(always)]
    pub fn integer(&mut self) -> Option<u64> {
        let mut value = 0;
        (1..=MAX_DIGITS).contains(&self.digits(&mut value)).then_some(value)
    }

    #[inline(always)]
    pub fn decimal(&mut self) -> Option<Decimal> {
        let mut digits = 0;
        let whole = self.digits(&mut digits);
        let mut places = 0;
        if let [b'.' | b',', b'0'..=b'9', ..] = self.0 {
            self.0 = &self.0[1..];
            places = self.digits(&mut digits);
        }
        (whole > 0 && whole + places <= MAX_DIGITS).then_some(Decimal { digits, places })
    }

    #[inline(always)]
    pub fn seconds(&mut self, unit: Unit) -> Option<f64> {
        Some(self.decimal()?.seconds(unit))
    }

    /// Parses a size like `512K` or `17.2M`, in bytes.
    #[inline(always)]
    pub fn size(&mut self) -> Option<u64> {
        let number = self.decimal()?;
        let (unit, rest) = self.0.split_first()?;
        let scale: u64 = match unit {
            b'B' => 1,
            b'K' => 1 << 10,
            b'M' => 1 << 20,
            b'G' => 1 << 30,
            b'T' => 1 << 40,
            _ => return None,
        };
        self.0 = rest;
        let scaled = number.digits.checked_mul(scale).filter(|&bytes| bytes < 1 << 56)?;
        Some(match number.places {
            0 => scaled,
            places => to_whole(to_float(scaled) / POWERS_OF_TEN[places]),
        })
    }

    /// Parses a size, and the capacity after it if there is one: `4M`, `4M(256M)` or `4M(2%)`.
    #[inline(always)]
    pub fn occupancy(&mut self) -> Option<(u64, Option<u64>)> {
        let used = self.size()?;
        if !self.eat(b"(") {
            return Some((used, None));
        }
        let capacity = self.size();
        self.eat(b"%");
        self.expect(b")")?;
        Some((used, capacity))
    }

    /// Parses text like `24M->4M(256M)` into the change and the capacity after it.
    #[inline]
    pub fn change(&mut self) -> Option<(Change, Option<u64>)> {
        let (before, _) = self.occupancy()?;
        self.expect(b"->")?;
        let (after, capacity) = self.occupancy()?;
        Some((Change { before, after }, capacity))
    }
}

/// Where `needle` first occurs. Made for short texts, where building a searcher would cost more.
#[inline]
pub fn find(text: &[u8], needle: &[u8]) -> Option<usize> {
    memchr::memchr_iter(*needle.first()?, text).find(|&at| text[at..].starts_with(needle))
}

#[inline]
pub fn contains(text: &[u8], needle: &[u8]) -> bool {
    find(text, needle).is_some()
}

#[inline]
pub fn trim_digits_end(mut text: &[u8]) -> &[u8] {
    while let [rest @ .., b'0'..=b'9'] = text {
        text = rest;
    }
    text
}

/// Splits the number off the end of `text`.
#[inline]
pub fn split_last_number(text: &[u8]) -> Option<(&[u8], Decimal)> {
    let mut front = trim_digits_end(text);
    if let [whole @ .., b'.' | b','] = front
        && whole.last().is_some_and(u8::is_ascii_digit)
    {
        front = trim_digits_end(whole);
    }
    let mut number = Cursor(&text[front.len()..]);
    let value = number.decimal()?;
    number.0.is_empty().then_some((front, value))
}

/// Splits ` 3.5ms`, ` 3.5 ms` or ` 0.05s` off the end of `text`, as seconds.
#[inline]
pub fn split_duration(text: &[u8]) -> Option<(&[u8], f64)> {
    let (text, unit) = match text {
        [text @ .., b' ', b'm', b's'] | [text @ .., b'm', b's'] => (text, Unit::Millis),
        [text @ .., b's'] => (text, Unit::Seconds),
        _ => return None,
    };
    let (front, number) = split_last_number(text)?;
    Some((front.strip_suffix(b" ")?, number.seconds(unit)))
}

/// Splits ` 24M->4M(256M)` off the end of `text`.
#[inline]
pub fn split_change(text: &[u8]) -> Option<(&[u8], Change, Option<u64>)> {
    let space = memchr::memrchr(b' ', text)?;
    let mut figures = Cursor(&text[space + 1..]);
    let (change, capacity) = figures.change()?;
    figures.0.is_empty().then(|| (text[..space].trim_ascii_end(), change, capacity))
}

/// The first `24M->4M(256M)` anywhere in `text`.
#[inline]
pub fn find_change(text: &[u8]) -> Option<(Change, Option<u64>)> {
    memchr::memchr_iter(b'>', text).find_map(|arrow| {
        let [number @ .., _unit, b'-'] = &text[..arrow] else { return None };
        let (front, _) = split_last_number(number)?;
        Cursor(&text[front.len()..]).change()
    })
}
