//! Logs of JDK 9 and later.

use gclog::{Collector, CpuTimes, Flags, Kind};

use crate::{KIB, MIB, assert_near, change, parse};

#[test]
fn g1_gives_every_figure() {
    let details = "\
[2.000s][info][gc,start ] GC(4) Pause Young (Concurrent Start) (G1 Humongous Allocation)
[2.001s][debug][gc,age   ] GC(4) Desired survivor size 4096 bytes, new threshold 6 (max threshold 15)
[2.009s][info ][gc,phases] GC(4)   Evacuate Collection Set: 8.5ms
[2.009s][debug][gc,phases] GC(4)     Object Copy (ms):   Min:  6.0, Avg:  7.0, Max:  8.0
[2.009s][debug][gc,ergo  ] GC(4) Finish choosing regions. old: 3, predicted time: 2.50ms
[2.009s][trace][gc,age   ] GC(4) - age   1:       3000 bytes,       3000 total
[2.010s][info ][gc,heap  ] GC(4) Eden regions: 10->0(9)
[2.010s][info ][gc,heap  ] GC(4) Survivor regions: 1->2(2)
[2.010s][info ][gc,heap  ] GC(4) Old regions: 5->8
[2.010s][info ][gc,heap  ] GC(4) Humongous regions: 4->1
[2.010s][info ][gc,metaspace] GC(4) Metaspace: 70K(128K)->60K(128K) NonClass: 50K(64K)->40K(64K)
[2.010s][info ][gc          ] GC(4) To-space exhausted
[2.010s][info ][gc          ] GC(4) Pause Young (Concurrent Start) (G1 Humongous Allocation) 78M->42M(256M) 10.000ms
[2.010s][info ][gc,cpu      ] GC(4) User=0.02s Sys=0.00s Real=0.01s
";
    // Without its line, the size of a region is inferred.
    for header in ["[0.010s][info][gc,init] Heap Region Size: 4M\n", ""] {
        let log = parse(format!("{header}{details}"));
        log.assert_pauses(&[(Kind::Young, 0.01)]);
        let pause = log.pauses()[0];
        assert_near(pause.start.unwrap(), 2.0);
        assert_eq!(
            pause.flags,
            Flags::STARTS_MARKING | Flags::HUMONGOUS_ALLOCATION | Flags::EVACUATION_FAILURE
        );
        assert_eq!((pause.heap, pause.heap_capacity), (change(78, 42, MIB), Some(256 * MIB)));
        assert_eq!((pause.young, pause.old), (change(44, 8, MIB), change(20, 32, MIB)));
        assert_eq!((pause.humongous, pause.promoted), (change(16, 4, MIB), Some(12 * MIB)));
        assert_eq!((pause.metaspace, pause.tenuring_threshold), (change(70, 60, KIB), Some(6)));
        assert_eq!(pause.cpu, Some(CpuTimes { user: 0.02, system: 0.0, real: 0.01 }));
        assert_eq!(log.phases(), [("Evacuate Collection Set", 0.0085), ("Object Copy", 0.007)]);
        assert_eq!((log.batch.ages[0].bytes, log.summary.collector), (3000, Collector::G1));
    }
}

#[test]
fn any_decorators_or_none_will_do() {
    let (uptime, date) = (Some(6.0), Some(1_715_931_000.0));
    for (decorators, start, unix_time) in [
        ("", None, None),
        ("[812][815][info][gc] ", None, None),
        ("[6,500s] ", uptime, None),
        ("[6500ms][trace-host-1] ", uptime, None),
        ("[99000000000000ns][6500000000ns] ", uptime, None),
        ("[2024-05-17T02:30:00.500-0500][gc] ", Some(0.0), date),
        ("[1715931000500ms][6500ms][info ][gc   ] ", uptime, date),
    ] {
        let log = parse(format!("{decorators}GC(3) Pause Mark End 500,000ms\n"));
        log.assert_pauses(&[(Kind::Remark, 0.5)]);
        assert_eq!(
            (log.pauses()[0].start, log.pauses()[0].unix_time),
            (start, unix_time),
            "{decorators}"
        );
    }
}

#[test]
fn titles_need_not_be_known() {
    let log = parse(
        "[1.0s] GC(1) Pause Young (Mixed) (G1 Evacuation Pause) (Evacuation Failure: Pinned / Other) 9M->8M(16M) 1.000ms
[2.0s] GC(2) Pause Young (Normal) (Cause Of 2040) 9M->8M(16M) 2.000ms
[3.0s] GC(3) Pause Tidy Up 3.000ms
[4.0s] GC(4) Pause Initial Mark (G1 Evacuation Pause) 9M->8M(16M) (3.996s, 4.000s) 4.000ms
",
    );
    log.assert_pauses(&[
        (Kind::Mixed, 0.001),
        (Kind::Young, 0.002),
        (Kind::OtherPause, 0.003),
        (Kind::Young, 0.004),
    ]);
    assert_eq!(log.summary.evacuation_failure_count, 1);
    assert_eq!(log.text(log.pauses()[1].cause), "Cause Of 2040");
    assert_eq!(log.pauses()[3].heap, change(9, 8, MIB));
}

#[test]
fn a_pause_inside_another_is_part_of_it_with_or_without_openings() {
    let text = "\
[1.000s] GC(5) Pause Young (Allocation Failure)
[1.000s] GC(6) Pause Full (Allocation Failure)
[1.090s] GC(6) Pause Full (Allocation Failure) 60M->30M(64M) 90.000ms
[1.091s] GC(5) Pause Young (Allocation Failure) 60M->30M(64M) 91.000ms
[2.000s] GC(7) Pause Remark
[2.000s] GC(8) Pause Young (CMS Final Remark)
[2.004s] GC(8) Pause Young (CMS Final Remark) 50M->35M(64M) 4.000ms
[2.006s] GC(7) Pause Remark 50M->35M(64M) 6.000ms
[3.000s] GC(10) Pause Young (Allocation Failure)
[3.001s] GC(10) Pause Young (Allocation Failure) 50M->35M(64M) 1.000ms
[3.001s] GC(9) Pause Remark
[3.008s] GC(9) Pause Remark 35M->35M(64M) 7.000ms
";
    let closings: Vec<_> = text.lines().filter(|line| line.ends_with("ms")).collect();
    for text in [text, &closings.join("\n")] {
        let log = parse(text);
        log.assert_pauses(&[
            (Kind::Full, 0.091),
            (Kind::Remark, 0.006),
            (Kind::Young, 0.001),
            (Kind::Remark, 0.007),
        ]);
        assert_eq!(log.summary.measured_live_set_bytes, 30 * MIB);
    }
}

#[test]
fn generational_zgc_has_pauses_cycles_and_stalls() {
    let log = parse(
        "[1.000s] GC(2) Major Collection (Proactive)
[1.000s] GC(2) Y: Pause Mark Start (Major) 0.030ms
[1.010s] GC(2) Y: Concurrent Mark 9.000ms
[1.010s] GC(2) Y: Pause Mark Roots (ZWorkerYoung#0) 0.004ms
[1.020s] GC(2) Y:  Capacity:   64M (50%)   96M (75%)   96M (75%)
[1.020s] GC(2) Y:      Live:      -        10M (8%)     2M (2%)
[1.020s] GC(2) Y: Reclaimed:      -          -         30M (23%)
[1.030s] GC(3) Minor Collection (Allocation Rate)
[1.030s] GC(3) y: Pause Mark Start 0.020ms
[1.040s] GC(3) y:      Live:      -        70M (55%)   70M (55%)
[1.040s] Allocation Stall (worker (1)) 8.000ms
[1.040s] GC(3) y: Relocation Stall (ZWorkerYoung#0) 2.000ms
[1.040s] GC(3) Minor Collection (Allocation Rate) 90M(70%)->80M(63%) 0.010s
[1.050s] GC(2) O: Pause Mark End 0.010ms
[1.060s] GC(2) O:      Live:      -        25M (20%)   25M (20%)
[1.060s] GC(2) Major Collection (Proactive) 60M(47%)->82M(64%) 0.060s
[1.070s] GC(4) Minor Collection (Timer) Aborted
",
    );
    log.assert_pauses(&[
        (Kind::InitialMark, 0.000_03),
        (Kind::InitialMark, 0.000_02),
        (Kind::Remark, 0.000_01),
    ]);
    let [minor, major, aborted] = log.of_kind(Kind::Cycle)[..] else { panic!() };
    assert_eq!((minor.live, major.live), (None, Some(35 * MIB)));
    assert_eq!((major.duration, major.reclaimed), (Some(0.06), Some(30 * MIB)));
    assert!(aborted.flags.contains(Flags::ABORTED));
    assert_eq!(log.text(log.of_kind(Kind::AllocationStall)[0].cause), "worker (1)");
    let summary = log.summary;
    assert_eq!((summary.stall_count, summary.relocation_stall_count), (1, 0));
    assert_eq!((summary.collection_count, summary.heap_capacity_max_bytes), (2, 96 * MIB));
    assert_eq!((summary.collector, summary.missing_collection_count), (Collector::Zgc, 0));
}

#[test]
fn shenandoahs_cycle_ends_with_its_last_cleanup() {
    let log = parse(
        "[1.000s] GC(0) Pause Init Mark (unload classes) 0.100ms
[1.010s] GC(0) Concurrent cleanup 60M->58M(64M) 0.010ms
[1.020s] GC(0) Concurrent evacuation 5.000ms
[1.030s] GC(0) Concurrent cleanup 62M->20M(64M) 0.010ms
[1.030s] Pause Init Mark (G)      120 us
[1.030s]      40 of   900 ms (  4.4%): main
[1.030s]      45 of   900 ms (  5.0%): <total>
[2.000s] GC(1) Pause Init Mark 0.200ms
[2.010s] GC(1) Concurrent cleanup 63M->63M(64M) 0.010ms
[2.020s] GC(1) Concurrent evacuation 5.000ms
[2.050s] GC(2) Pause Degenerated GC (Evacuation) 64M->25M(64M) 30.000ms
",
    );
    log.assert_pauses(&[
        (Kind::InitialMark, 0.0001),
        (Kind::InitialMark, 0.0002),
        (Kind::Degenerated, 0.03),
    ]);
    assert_eq!(log.of_kind(Kind::Cycle)[0].heap, change(60, 20, MIB));
    let summary = log.summary;
    assert_eq!((summary.collection_count, summary.heap_after_max_bytes), (2, 25 * MIB));
    assert_eq!((summary.measured_live_set_bytes, summary.pacing_total_seconds), (0, 0.045));
}

#[test]
fn safepoints_are_no_pauses() {
    let log = parse(
        "[1.0s][safepoint] Safepoint \"Deoptimize\", Time since last: 900 ns, Reaching safepoint: 2000000 ns, At safepoint: 1000000 ns, Total: 3000000 ns
[2.0s][safepoint] Total time for which application threads were stopped: 0.0040000 seconds, Stopping threads took: 0.0001000 seconds
",
    );
    log.assert_pauses(&[]);
    assert_eq!(log.text(log.batch.events[0].cause), "Deoptimize");
    assert_eq!(log.summary.safepoint_total_seconds, 0.007);
    assert_eq!(log.summary.time_to_safepoint_max_seconds, 0.002);
}

#[test]
fn a_programs_output_hides_no_pause_and_adds_none() {
    let log = parse(
        "[main] Pause Young for 12.500ms
Version: 3.1
working [##  ] 50%[1.000s][info][gc] GC(0) Pause Young (Normal) 9M->2M(16M) 1.000ms
[2.000s][info][gc] GC(1) Pause Young (Normal) 9M->2M(16M) 2.000ms
GC(9) Pause Full (System.gc()) 9M->2M(16M) 900.000ms
[3.000s][info][gc] GC(2) Pause You[3.500s][info][gc] GC(3) Pause Young (Normal) 9M->2M(16M) 3.000ms
",
    )
    .summary;
    assert_eq!((log.pause_count, log.pause_total_seconds, log.run_count), (3, 0.006, 1));
    assert_eq!((log.unparsed_line_count, log.cut_record_count), (1, 1));
}

#[test]
fn lost_lines_are_noticed_but_a_cut_end_is_not_held_against_the_log() {
    let log = parse(
        "[0.0s] Using G1
[1.0s] GC(0) Pause Young (Normal) 9M->2M(16M) 1.000 fortnights
[2.0s] GC(1) Pause Young (Normal)
[5.0s] GC(4) Pause Young (Normal)
[5.0s] GC(4) Pause Young (Normal) 9M->2M(16M) 1.000ms
[6.0s] GC(5) Pause Young (Normal)
[6.0s] GC(5) Pause Young (Normal) 9M->2M(16M) 1.0",
    )
    .summary;
    assert_eq!((log.pause_count, log.missing_collection_count, log.cut_record_count), (1, 2, 1));
    assert_eq!(log.unparsed_line_count, 2);
    assert!(log.unparsed_samples[0].ends_with("fortnights"));
}

#[test]
fn a_rotated_file_may_begin_inside_an_old_cycle() {
    let log = parse(
        "[9.0s] GC(20) Concurrent Mark Cycle 800.000ms
[9.5s] GC(24) Pause Young (Mixed) (G1 Evacuation Pause) 9M->2M(16M) 1.000ms
",
    );
    assert_eq!((log.summary.pause_count, log.summary.missing_collection_count), (1, 0));
}
