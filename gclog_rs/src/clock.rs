//! Parses the time stamps on records, and joins them into one timeline for each JVM run.

use crate::scan::{Cursor, to_float};

/// The length of `2024-05-17T09:30:00.123+0200`.
pub const DATE_BYTES: usize = 28;
const JULIAN_DAY_OF_1970: i32 = 2_440_588;
/// Threads print a little out of order. A clock that is further back than this was set back.
const JUMP_SECONDS: f64 = 1.0;
const RESTART_SECONDS: f64 = 0.05;

/// The times that a line carries, in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stamp {
    pub uptime: Option<f64>,
    pub unix_time: Option<f64>,
}

impl Stamp {
    pub fn later_by(self, seconds: f64) -> Self {
        Self {
            uptime: self.uptime.map(|time| time + seconds),
            unix_time: self.unix_time.map(|time| time + seconds),
        }
    }
}

/// Reads `2024-05-17T09:30:00.123+0200` at the front of `text`, as seconds since 1970.
pub fn parse_date(text: &[u8]) -> Option<f64> {
    let text: &[u8; DATE_BYTES] = text.first_chunk()?;
    if (text[4], text[7], text[10], text[13]) != (b'-', b'-', b'T', b':') {
        return None;
    }
    let pair = |at: usize| {
        let (tens, ones) = (text[at].wrapping_sub(b'0'), text[at + 1].wrapping_sub(b'0'));
        (tens < 10 && ones < 10).then(|| tens * 10 + ones)
    };
    let minutes = |hours, minutes| Some(i32::from(pair(hours)?) * 60 + i32::from(pair(minutes)?));
    let year = i32::from(pair(0)?) * 100 + i32::from(pair(2)?);
    let date = time::Date::from_calendar_date(year, pair(5)?.try_into().ok()?, pair(8)?).ok()?;
    let zone = match text[23] {
        b'+' => minutes(24, 26)?,
        b'-' => -minutes(24, 26)?,
        _ => return None,
    };
    let day = f64::from(date.to_julian_day() - JULIAN_DAY_OF_1970);
    let second = f64::from((minutes(11, 14)? - zone) * 60 + i32::from(pair(17)?));
    Some(day * 86_400.0 + second + to_float(Cursor(&text[20..23]).integer()?) / 1000.0)
}

/// Returns the number rounded down to each power of ten: 1230, 1200 and 1000 for 1234.5.
fn leading_parts(seconds: f64) -> impl Iterator<Item = f64> {
    std::iter::successors(Some(10.0), |unit| Some(unit * 10.0))
        .take_while(move |&unit| unit <= seconds)
        .map(move |unit| seconds - seconds % unit)
}

/// Converts the time stamps of a run into times that never jump backwards.
#[derive(Debug, Default)]
pub struct Clock {
    last_stamp: Stamp,
    /// The uptime before that of `last_stamp`.
    earlier_uptime: Option<f64>,
    /// Whether any uptime began its line. If none did, the text before uptimes is a line prefix.
    pub has_bare_uptime: bool,
    uses_uptime: bool,
    /// What is added to a reading to get a time.
    offset: Option<f64>,
    span: Option<(f64, f64)>,
    pub first_unix_time: Option<f64>,
    pub jump_count: u64,
}

impl Clock {
    /// Whether uptime has fallen in a way that only a new JVM explains.
    #[inline]
    pub fn shows_restart(&self, stamp: Stamp) -> bool {
        let (Some(now), Some(last)) = (stamp.uptime, self.last_stamp.uptime) else { return false };
        let wall_clock_went_on = matches!(
            (stamp.unix_time, self.last_stamp.unix_time),
            (Some(now), Some(last)) if now > last
        );
        now < last - RESTART_SECONDS && (now < last / 2.0 || wall_clock_went_on)
    }

    /// Returns `uptime` without any leading digits that the program printed just before it.
    pub fn fit(&mut self, uptime: f64) -> f64 {
        match self.last_stamp.uptime {
            // A digit in front at least doubles a number.
            Some(last) if self.has_bare_uptime && uptime > 2.0 * last => leading_parts(uptime)
                .map(|part| ((uptime - part) * 1000.0).round() / 1000.0)
                .find(|&rest| rest >= last - RESTART_SECONDS)
                .unwrap_or(uptime),
            Some(_) => uptime,
            None => {
                // Lets the next stamp correct this one.
                self.earlier_uptime = Some(0.0);
                uptime
            }
        }
    }

    /// Drops leading digits from the last uptime if that puts it between the one before it and
    /// `next`, and returns their value. A program's all-digit output can't be detected otherwise.
    pub fn take_back_leap(&mut self, next: Stamp) -> Option<f64> {
        let last = self.last_stamp.uptime.filter(|_| self.last_stamp.unix_time.is_none())?;
        let between = self.earlier_uptime? - RESTART_SECONDS..=next.uptime? + RESTART_SECONDS;
        let leap = leading_parts(last).find(|part| between.contains(&(last - part)))?;
        let (first, latest) = self.span.as_mut()?;
        *latest -= leap;
        if *first > *latest {
            *first = (*first - leap).max(0.0);
        }
        self.last_stamp.uptime = Some(last - leap);
        Some(leap)
    }

    /// Returns the start time of an event that ended at `stamp` and lasted `duration`.
    #[inline]
    pub fn start_of(&mut self, stamp: Stamp, duration: f64) -> Option<f64> {
        if self.first_unix_time.is_none() {
            self.first_unix_time = stamp.unix_time.map(|time| time - duration);
        }
        if stamp.uptime.is_some() && !self.uses_uptime {
            (self.uses_uptime, self.offset, self.span) = (true, Some(0.0), None);
        }
        let reading = if self.uses_uptime { stamp.uptime } else { stamp.unix_time }?;
        self.earlier_uptime = self.last_stamp.uptime.or(self.earlier_uptime);
        self.last_stamp = stamp;
        let offset = self.offset.get_or_insert(duration - reading);
        let mut end = reading + *offset;
        let (_, latest) = self.span.get_or_insert(((end - duration).max(0.0), end));
        if end < *latest - JUMP_SECONDS {
            end = *latest + duration;
            *offset = end - reading;
            self.jump_count += 1;
        }
        *latest = latest.max(end);
        Some((end - duration).max(0.0))
    }

    pub fn span(&self) -> Option<(f64, f64)> {
        self.span
    }

    pub fn uses_uptime(&self) -> bool {
        self.uses_uptime
    }
}
