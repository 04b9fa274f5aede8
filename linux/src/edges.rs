//! What is known about each pair of a return address and a function called from there.
//!
//! One lookup gives the fast path all that it needs: the stub to plant, the function's filter
//! marks, and how far the caller's slot has been seen to be. Anyone may read the table; entries
//! are added behind the gate, and never move or go.

use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicI32, AtomicU16, AtomicU32, AtomicU64, AtomicUsize};

use fgraph_arch_x86_64::return_stubs;
use fgraph_arch_x86_64::stubs::STUB_SIZE;
use fgraph_core::CodeAddress;
use fgraph_graph::filter::Marks;
use fgraph_session::{Filters, MAX_SITES};

const MAX_EDGES: usize = 1 << 18;
/// Few enough to stay in the caches, and enough that few edges of a large program share one.
const BUCKET_BITS: u32 = 16;
/// A distance that no two slots have.
const NO_DISTANCE: u16 = u16::MAX;
/// No stack is smaller, so a slot this close above is on the same one, or beside it.
const SHORT_DISTANCE: usize = 4096;
const REACH_UNIT: usize = 256;

#[repr(C, align(32))]
pub struct Edge {
    /// The stub jumps through this word.
    return_address: AtomicUsize,
    function: AtomicUsize,
    /// The function's index in the session's marks.
    site: AtomicU32,
    /// The next edge in the bucket.
    next: AtomicU32,
    /// The first short distance from this call's slot to its traced caller's that a walk of the
    /// stack confirmed. If that caller makes the call itself, there is seldom another.
    distance: AtomicU16,
    /// One more than the longest that has been confirmed, in `REACH_UNIT`s.
    reach: AtomicU16,
    /// For [`reported`](crate::reported) calls: how to find the slot.
    pub slot_rule: AtomicI32,
}

/// Index 0 is unused, so that an empty bucket matches nothing.
// SAFETY: all zeroes is a valid value of every field.
static EDGES: [Edge; MAX_EDGES] = unsafe { core::mem::zeroed() };
static BUCKETS: [AtomicU32; 1 << BUCKET_BITS] = [const { AtomicU32::new(0) }; _];
/// Other confirmed distances, each with its edge. One may push out another.
static DISTANCES: [AtomicU64; 1 << BUCKET_BITS] = [const { AtomicU64::new(0) }; _];
static LAST: AtomicUsize = AtomicUsize::new(0);

return_stubs!(
    MAX_EDGES,
    table = EDGES,
    stride = size_of::<Edge>(),
    personality = crate::interpose::stub_personality
);

#[inline(always)]
fn first_stub() -> usize {
    let address: usize;
    // SAFETY: it only computes an address.
    unsafe {
        core::arch::asm!("lea {}, [rip + return_stubs]", out(reg) address, options(pure, nomem, nostack))
    };
    address
}

#[inline(always)]
pub fn find(return_address: CodeAddress, function: CodeAddress) -> Option<&'static Edge> {
    let mut link = bucket(return_address, function);
    loop {
        let index = link.load(Acquire) as usize;
        // SAFETY: only indices of edges are ever linked.
        let edge = unsafe { EDGES.get_unchecked(index) };
        if edge.function.load(Relaxed) == function.0
            && edge.return_address.load(Relaxed) == return_address.0
        {
            return Some(edge);
        }
        core::hint::cold_path();
        link = (index != 0).then_some(&edge.next)?;
    }
}

/// As [`find`], adding the edge if there is room. Only for use behind the gate.
pub fn find_or_add(
    return_address: CodeAddress,
    function: CodeAddress,
    site: usize,
) -> Option<&'static Edge> {
    if find(return_address, function).is_none() {
        let (index, bucket) = (LAST.load(Relaxed) + 1, bucket(return_address, function));
        let edge = EDGES.get(index)?;
        LAST.store(index, Relaxed);
        edge.return_address.store(return_address.0, Relaxed);
        edge.function.store(function.0, Relaxed);
        edge.distance.store(NO_DISTANCE, Relaxed);
        edge.next.store(bucket.load(Relaxed), Relaxed);
        bucket.store(index as u32, Release);
    }
    let edge = find(return_address, function)?;
    // Another library may have taken the place of the one that the edge was made for. Other threads
    // keep the line in their caches unless it is written.
    if edge.site() != site {
        edge.site.store((site % MAX_SITES) as u32, Relaxed);
    }
    Some(edge)
}

#[inline(always)]
fn bucket(return_address: CodeAddress, function: CodeAddress) -> &'static AtomicU32 {
    const GOLDEN_RATIO: u32 = 0x9e37_79b9;
    let key = (return_address.0 as u32).wrapping_add((function.0 as u32).wrapping_mul(8));
    &BUCKETS[(key.wrapping_mul(GOLDEN_RATIO) >> (u32::BITS - BUCKET_BITS)) as usize]
}

/// Whether `address` is in a stub.
pub fn is_stub(address: CodeAddress) -> bool {
    address.0.wrapping_sub(first_stub()) < MAX_EDGES * STUB_SIZE
}

/// Where a return to `address` leads, past any stubs.
pub fn original(mut address: CodeAddress) -> CodeAddress {
    while is_stub(address) {
        address =
            CodeAddress(EDGES[(address.0 - first_stub()) / STUB_SIZE].return_address.load(Relaxed));
    }
    address
}

/// Sends calls to or from `code`, which has been replaced, to the gate again.
pub fn forget(code: &Range<usize>) {
    for edge in EDGES.iter().take(LAST.load(Relaxed) + 1) {
        if [&edge.function, &edge.return_address]
            .iter()
            .any(|end| code.contains(&end.load(Relaxed)))
        {
            edge.distance.store(NO_DISTANCE, Relaxed);
            edge.reach.store(0, Relaxed);
        }
    }
}

impl Edge {
    /// The address to plant, given the `handler` that the trampoline has passed.
    #[inline(always)]
    pub fn stub(&self, handler: CodeAddress) -> CodeAddress {
        const { assert!(size_of::<Self>() == STUB_SIZE) };
        CodeAddress(handler.0 + (core::ptr::from_ref(self).addr() - EDGES.as_ptr().addr()))
    }

    /// Whether this call's traced caller is usually `distance` up the stack.
    #[inline(always)]
    pub fn has_usual(&self, distance: usize) -> bool {
        distance == usize::from(self.distance.load(Relaxed))
    }

    /// Whether it has been found exactly that far up.
    #[inline(always)]
    pub fn has_had(&self, distance: usize) -> bool {
        let (place, key) = self.key(distance);
        self.has_usual(distance) || self.reaches(distance) && place.load(Relaxed) == key
    }

    /// Whether it has been found at least about that far up.
    #[inline(always)]
    pub fn reaches(&self, distance: usize) -> bool {
        distance / REACH_UNIT < usize::from(self.reach.load(Relaxed))
    }

    /// Notes that the traced caller has been found `distance` up the stack.
    pub fn confirm(&self, distance: usize) {
        if !self.reaches(distance) {
            self.reach.store(u16::try_from(distance / REACH_UNIT + 1).unwrap_or(u16::MAX), Relaxed);
        }
        if self.distance.load(Relaxed) == NO_DISTANCE && (1..SHORT_DISTANCE).contains(&distance) {
            self.distance.store(distance as u16, Relaxed);
        } else if !self.has_had(distance) {
            let (place, key) = self.key(distance);
            place.store(key, Relaxed);
        }
    }

    /// This edge with `distance`, and where in `DISTANCES` that goes.
    #[inline(always)]
    fn key(&self, distance: usize) -> (&'static AtomicU64, u64) {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let key = (core::ptr::from_ref(self).addr() << 32 ^ distance) as u64;
        (&DISTANCES[(key.wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - BUCKET_BITS)) as usize], key)
    }

    /// The function's index in the session's sites and marks.
    #[inline(always)]
    pub fn site(&self) -> usize {
        self.site.load(Relaxed) as usize
    }

    #[inline(always)]
    pub fn marks(&self, filters: &Filters) -> Marks {
        // SAFETY: `find_or_add` keeps the index below `MAX_SITES`.
        Marks(unsafe { filters.marks.get_unchecked(self.site()) }.load(Relaxed))
    }
}
