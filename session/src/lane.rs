use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, AtomicUsize};

use fgraph_graph::ring::RingState;

const PATH_MAX: usize = 4096;

/// One thread's way to the recorder. When the thread ends, another of its process takes it over.
#[derive(Debug)]
#[repr(C)]
pub struct Lane {
    /// The process.
    pub pid: AtomicU32,
    /// The inode of the namespace in which `pid` has its meaning, or zero if that is unknown.
    pub pid_namespace: AtomicU64,
    /// The process's address space. A fork or an exec makes a new one.
    pub space: AtomicU64,
    /// The last [`Mailbox::mapping`] that the address space has had or inherited.
    pub mapping: AtomicU64,
    /// A futex, set by a writer that waits for room and cleared by the recorder.
    pub waiting: AtomicU32,
    /// For how many ticks writers have waited.
    pub waited: AtomicU64,
    /// Where the thread announces a library.
    pub mailbox: Mailbox,
    pub(crate) ring: RingState,
}

/// Whose turn it is at a [`Mailbox`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum MailboxState {
    /// The thread's: any question has been answered.
    Idle,
    /// The recorder's.
    Asked,
}

/// A thread says that a file has been mapped, and the recorder answers with the file's sites.
#[derive(Debug)]
#[repr(C)]
pub struct Mailbox {
    /// A [`MailboxState`], and a futex.
    pub state: AtomicU32,
    /// What is added to the file's addresses.
    pub bias: AtomicUsize,
    /// Where the mapping begins.
    pub start: AtomicUsize,
    /// Where it ends.
    pub end: AtomicUsize,
    /// Answer: the id of this mapping.
    pub mapping: AtomicU64,
    /// Answer: the index of the first site in [`Header::sites`](crate::Header::sites).
    pub first_site: AtomicUsize,
    /// Answer: how many sites there are.
    pub site_count: AtomicUsize,
    /// Answer: where the file's plan is in [`Header::extras`](crate::Header::extras).
    pub extras: AtomicUsize,
    path: [AtomicU8; PATH_MAX],
}

impl Mailbox {
    /// Sets the file's path.
    pub fn set_path(&self, path: impl Iterator<Item = u8>) {
        for (place, byte) in self.path.iter().zip(path.chain([0])) {
            place.store(byte, Relaxed);
        }
    }

    /// The file's path.
    pub fn path(&self) -> impl Iterator<Item = u8> {
        self.path.iter().map(|byte| byte.load(Relaxed)).take_while(|&byte| byte != 0)
    }
}
