//! No input may panic, and no way of cutting it into chunks may change what comes out.

#![no_main]

use gclog::{Batch, Parser, Summary};

fn parse(log: &[u8], chunk_bytes: usize) -> (Batch, Summary) {
    let mut parser = Parser::new();
    log.chunks(chunk_bytes).for_each(|chunk| parser.feed(chunk));
    parser.finish();
    (parser.take_events(), parser.summary())
}

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    // A NaN, which the summary's JSON couldn't carry, fails this comparison too.
    assert_eq!(parse(log, usize::MAX), parse(log, 1 + log.len() % 97));
});
