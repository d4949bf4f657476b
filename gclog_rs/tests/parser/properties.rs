//! What holds for any input. The cases are seeded, so every run tries the same ones.

use std::sync::LazyLock;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

use crate::{parse, parse_chunks, recorded_logs};

static LOGS: LazyLock<Vec<String>> = LazyLock::new(recorded_logs);

/// A stretch of a recorded log, which begins and ends anywhere.
fn excerpt() -> impl Strategy<Value = Vec<u8>> {
    (any::<Index>(), any::<Index>(), 0..2000_usize).prop_map(|(log, start, length)| {
        let log = log.get(&LOGS).as_bytes();
        log[start.index(log.len())..].iter().copied().take(length).collect()
    })
}

fn damaged_log() -> impl Strategy<Value = Vec<u8>> {
    let syntax = "[\\[\\]()>,.:0-9 KM\n\r\0-]{1,24}".prop_map(String::into_bytes);
    vec(prop_oneof![excerpt(), syntax, vec(any::<u8>(), 0..8)], 0..12)
        .prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(Config {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn chunks_may_end_anywhere(log in damaged_log(), size in 1..300_usize) {
        prop_assert_eq!(parse_chunks(log.chunks(size)), parse(&log));
    }

    #[test]
    fn the_summary_agrees_with_the_events(log in damaged_log()) {
        let log = parse(log);
        let durations: Vec<_> = log.pauses().iter().map(|pause| pause.duration.unwrap()).collect();
        prop_assert_eq!(durations.len() as u64, log.summary.pause_count);
        let total: f64 = durations.iter().sum();
        prop_assert!((total - log.summary.pause_total_seconds).abs() <= 1e-6 * total.max(1.0));
    }

    #[test]
    fn a_log_cut_anywhere_is_still_trusted(log in any::<Index>(), end in any::<Index>()) {
        let log = log.get(&LOGS);
        let cut = parse(&log[..end.index(log.len())]).summary;
        prop_assert_eq!(cut.unparsed_line_count + cut.missing_collection_count, 0);
        prop_assert!(cut.run_count <= 1);
    }
}
