use crate::event::{Event, Kind};
use crate::names::Name;

/// The most phases, and the most rows of a tenuring table, that one pause keeps.
const MAX_DETAILS: usize = 256;

#[derive(Debug, Default)]
pub struct Pause {
    pub event: Event,
    pub phases: Vec<(Name, f64)>,
    pub ages: Vec<(u8, u64)>,
}

impl Pause {
    pub fn clear(&mut self) {
        self.event = Event::default();
        self.phases.clear();
        self.ages.clear();
    }

    pub fn add_phase(&mut self, name: Name, duration: f64) {
        if self.phases.len() < MAX_DETAILS {
            self.phases.push((name, duration));
        }
    }

    pub fn add_age(&mut self, age: u8, bytes: u64) {
        if self.ages.len() < MAX_DETAILS {
            self.ages.push((age, bytes));
        }
    }

    /// Merges in the details of a pause that ran inside this one.
    pub fn absorb(&mut self, inner: &Self) {
        let event = &mut self.event;
        if inner.event.kind == Kind::Full {
            event.kind = Kind::Full;
        }
        event.flags |= inner.event.flags;
        event.young = event.young.or(inner.event.young);
        event.heap = match (inner.event.heap, event.heap) {
            (Some(first), Some(mut last)) => {
                last.before = last.before.max(first.before);
                Some(last)
            }
            (first, last) => last.or(first),
        };
        self.add_phase(inner.event.name, inner.event.duration.unwrap_or_default());
        inner.phases.iter().for_each(|&(name, duration)| self.add_phase(name, duration));
        inner.ages.iter().for_each(|&(age, bytes)| self.add_age(age, bytes));
    }
}
