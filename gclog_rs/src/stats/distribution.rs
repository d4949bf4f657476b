//! Percentiles of durations, in bounded memory.

use hdrhistogram::Histogram;

use crate::scan::{to_float, to_whole};

/// Up to this many durations, percentiles are exact. Beyond, they are within 0.1%.
const MAX_EXACT: usize = 100_000;
const SIGNIFICANT_DIGITS: u8 = 3;

pub fn to_nanos(seconds: f64) -> u64 {
    to_whole(seconds * 1e9)
}

pub fn to_seconds(nanos: u64) -> f64 {
    to_float(nanos) / 1e9
}

/// A count, a sum and a maximum. Whole nanoseconds add up without rounding.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub count: u64,
    pub total_nanos: u64,
    max_nanos: u64,
}

impl Tally {
    #[inline]
    pub fn add(&mut self, nanos: u64) {
        self.count += 1;
        self.total_nanos = self.total_nanos.saturating_add(nanos);
        self.max_nanos = self.max_nanos.max(nanos);
    }

    pub fn total_seconds(&self) -> f64 {
        to_seconds(self.total_nanos)
    }

    pub fn max_seconds(&self) -> f64 {
        to_seconds(self.max_nanos)
    }
}

#[derive(Debug, Default)]
pub struct Distribution {
    pub tally: Tally,
    exact: Vec<u64>,
    histogram: Option<Histogram<u64>>,
}

impl Distribution {
    #[inline]
    pub fn add(&mut self, nanos: u64) {
        self.tally.add(nanos);
        if let Some(histogram) = &mut self.histogram {
            histogram.saturating_record(nanos);
            return;
        }
        self.exact.push(nanos);
        if self.exact.len() > MAX_EXACT
            && let Ok(mut histogram) = Histogram::new_with_max(1 << 50, SIGNIFICANT_DIGITS)
        {
            self.exact.drain(..).for_each(|nanos| histogram.saturating_record(nanos));
            self.histogram = Some(histogram);
        }
    }

    /// Each duration with how often it occurred, shortest first.
    fn ascending(&self) -> Vec<(u64, u64)> {
        let Some(histogram) = &self.histogram else {
            let mut durations: Vec<_> = self.exact.iter().map(|&nanos| (nanos, 1)).collect();
            durations.sort_unstable();
            return durations;
        };
        let middle = |nanos| histogram.median_equivalent(nanos).min(self.tally.max_nanos);
        histogram
            .iter_recorded()
            .map(|b| (middle(b.value_iterated_to()), b.count_at_value()))
            .collect()
    }

    /// For each share in thousandths, the duration at index floor(share * n) in ascending order.
    pub fn percentiles<const N: usize>(&self, thousandths: [u64; N]) -> [f64; N] {
        let durations = self.ascending();
        thousandths.map(|share| {
            let index = self.tally.count * share / 1000;
            let mut passed = 0;
            let found = durations.iter().find(|(_, count)| {
                passed += count;
                passed > index
            });
            found.map_or(0.0, |&(nanos, _)| to_seconds(nanos))
        })
    }

    /// The shortest duration such that it and the shorter ones make up `share` of the total time.
    pub fn time_weighted_percentile(&self, share: f64) -> f64 {
        let durations = self.ascending();
        let time = |&(nanos, count): &(u64, u64)| to_float(nanos) * to_float(count);
        let wanted = share * durations.iter().map(time).sum::<f64>();
        let mut passed = 0.0;
        let found = durations.iter().find(|entry| {
            passed += time(entry);
            passed >= wanted
        });
        found.map_or(0.0, |&(nanos, _)| to_seconds(nanos))
    }
}
