//! The allocator. It is smaller and quicker than the standard one, and grows the memory in
//! large steps: V8 collects all of its garbage each time that a large memory grows.

use std::alloc::Layout;
use std::arch::wasm32::{memory_grow, memory_size};
use std::ptr::NonNull;

use talc::base::Talc;
use talc::base::binning::Binning;
use talc::cell::TalcSyncCell;
use talc::source::Source;
use talc::wasm::WasmBinning;

const PAGE: usize = 64 << 10;

#[global_allocator]
static HEAP: TalcSyncCell<Growth, WasmBinning> = TalcSyncCell::new_wasm(Growth { end: None });

#[derive(Debug)]
struct Growth {
    /// Where the heap ends, once there is one.
    end: Option<NonNull<u8>>,
}

// SAFETY: `acquire` does not allocate.
unsafe impl Source for Growth {
    fn acquire<B: Binning>(talc: &mut Talc<Self, B>, layout: Layout) -> Result<(), ()> {
        // The spare page is for alignment, and the allocator's own records.
        let pages = (layout.size().div_ceil(PAGE) + 1).max(memory_size::<0>() / 4);
        let start = memory_grow::<0>(pages).checked_mul(PAGE).ok_or(())? as *mut u8;
        // SAFETY: the pages are new, and only this function grows the memory, so they follow the heap's end.
        talc.source.end = unsafe {
            match talc.source.end {
                Some(end) => Some(talc.extend(end, start.wrapping_add(pages * PAGE))),
                None => talc.claim(start, pages * PAGE),
            }
        };
        talc.source.end.map(drop).ok_or(())
    }
}
