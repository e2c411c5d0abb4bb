//! A flow's journal. The modules are taken by path, which spares the fuzzer a build of wasmtime.
#![no_main]
#![allow(dead_code)]

#[path = "../../../../host/cli/src/flow/history.rs"]
mod history;
#[path = "../../../../host/cli/src/flow/journal.rs"]
mod journal;

libfuzzer_sys::fuzz_target!(|records: &[u8]| {
    for bytes in [records.to_vec(), [b"{\"reprise-journal\":1}\n", records].concat()] {
        // Cutting off a torn record loses nothing.
        if let Ok((history, whole)) = journal::replay(&bytes[..]) {
            let (again, still_whole) =
                journal::replay(&bytes[..whole as usize]).expect("what was kept can be read");
            assert_eq!(
                (history.finished, history.holds, whole),
                (again.finished, again.holds, still_whole)
            );
        }
    }
});
