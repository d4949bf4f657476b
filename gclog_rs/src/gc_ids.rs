//! Finds the collections that a run's `GC(n)` numbering skips.

use std::collections::VecDeque;

/// Collections overlap, so a number may first appear after up to this many higher ones.
const MAX_AWAITED: u32 = 256;

#[derive(Debug, Default)]
pub struct GcIds {
    range: Option<(u32, u32)>,
    /// Skipped numbers that may yet appear.
    awaited: VecDeque<u32>,
    missing: u64,
}

impl GcIds {
    #[inline]
    pub fn note(&mut self, id: u32) {
        let (first, highest) = self.range.get_or_insert((id, id));
        // A rotated file may begin with a line of a cycle that started several collections ago.
        let may_skip = *first == *highest && *first > 0;
        if id > *highest && (may_skip || id - *highest == 1) {
            *highest = id;
        } else if id > *highest {
            self.missing += u64::from(id - *highest - 1);
            self.awaited.extend((*highest + 1).max(id.saturating_sub(MAX_AWAITED))..id);
            let surplus = self.awaited.len().saturating_sub(MAX_AWAITED as usize);
            self.awaited.drain(..surplus);
            *highest = id;
        } else if id < *highest
            && let Ok(index) = self.awaited.binary_search(&id)
        {
            self.awaited.remove(index);
            self.missing -= 1;
        }
    }

    pub fn first(&self) -> Option<u32> {
        self.range.map(|(first, _)| first)
    }

    /// Whether `id` carries on the numbering of earlier collections.
    pub fn is_latest(&self, id: u32) -> bool {
        self.range.is_some_and(|(first, highest)| first < id && id == highest)
    }

    pub fn missing_count(&self) -> u64 {
        self.missing
    }
}
