//! How much one run allocated and promoted, from the sizes around its collections.

use crate::event::{Event, Kind};
use crate::scan::to_float;
use crate::summary::Collector;

/// Bytes, and the time in which they came about.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flow {
    allocated: f64,
    promoted: f64,
    seconds: f64,
}

impl Flow {
    pub fn allocation_rate(&self) -> f64 {
        self.rate(self.allocated)
    }

    pub fn promotion_rate(&self) -> f64 {
        self.rate(self.promoted)
    }

    fn rate(&self, bytes: f64) -> f64 {
        if self.seconds > 0.0 { bytes.max(0.0) / self.seconds } else { 0.0 }
    }
}

/// What the last collection left.
#[derive(Clone, Copy, Debug)]
struct Level {
    time: f64,
    heap: f64,
    young: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Allocation {
    pub flow: Flow,
    last: Option<Level>,
}

impl Allocation {
    #[inline]
    pub fn add(&mut self, event: &Event, collector: Collector) {
        let (Some(heap), Some(start)) = (event.heap, event.start) else { return };
        // Shenandoah's cycle repeats what its phases said.
        let is_repeat = event.kind == Kind::Cycle && collector == Collector::Shenandoah;
        if is_repeat || !(event.kind.is_collection() || heap.after < heap.before) {
            return;
        }
        let level = Level {
            time: start + event.duration.unwrap_or_default(),
            heap: to_float(heap.after),
            young: event.young.map(|young| young.after),
        };
        let Some(last) = self.last.replace(level) else { return };
        self.flow.allocated += match (event.reclaimed, event.young, last.young) {
            (Some(reclaimed), ..) => to_float(reclaimed) + level.heap - last.heap,
            // CMS sweeps between pauses, so there the heap as a whole says too little.
            (_, Some(young), Some(left)) if collector == Collector::Cms => {
                to_float(young.before.saturating_sub(left))
            }
            _ => (to_float(heap.before) - last.heap).max(0.0),
        };
        self.flow.promoted += to_float(event.promoted.unwrap_or_default());
        self.flow.seconds += (level.time - last.time).max(0.0);
    }

    pub fn end_run(&mut self) {
        self.last = None;
    }
}
