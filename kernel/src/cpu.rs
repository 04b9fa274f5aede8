//! What the tracer keeps for each CPU, and how it waits for them all.

use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64, AtomicUsize, compiler_fence};

use fgraph_arch_x86_64::kernel::{Masked, serialize};
use fgraph_core::{Clock, Nanos, Ticks};
use fgraph_graph::ring::Ring;
use fgraph_kernel_format::idle_task;

use crate::Error;
use crate::setup::Kernel;
use crate::tasks::Task;

/// How long a CPU may go without an interrupt before the tracer gives up on it.
const PATIENCE: Nanos = Nanos(10_000_000_000);
/// No gap between two looks at the clock counts for more, since the machine may have been paused.
const LONGEST_GAP: Nanos = Nanos(10_000_000);
const OFFLINE: u64 = u64::MAX;

/// Raised by each request that all CPUs catch up.
static EPOCH: AtomicU64 = AtomicU64::new(0);

#[repr(align(128))]
pub struct Cpu {
    pub ring: Ring<'static>,
    /// Until this position, the ring's records need no new note of whose they are.
    pub announced_until: AtomicU64,
    /// How many records were offered to the ring.
    pub written: AtomicU64,
    /// A bit for each filter whose `tracing_cpumask` leaves this CPU out.
    pub excluded: AtomicU8,
    pub idle: &'static Task,
    /// Where the tracer's stacks for this CPU begin.
    pub stacks: usize,
    pub stacks_in_use: AtomicUsize,
    current: AtomicPtr<Task>,
    /// The task before the last switch.
    previous: AtomicPtr<Task>,
    /// Added to the host's clock. See [`catch_up_with`](Self::catch_up_with).
    skew: AtomicU64,
    /// The last [`EPOCH`] that the CPU has seen.
    epoch: AtomicU64,
}

/// The clock of whichever CPU reads it.
pub struct LocalClock;

impl Clock for LocalClock {
    #[inline(always)]
    fn now() -> Ticks {
        Cpu::current().map_or(Ticks(0), Cpu::now)
    }
}

impl Cpu {
    pub fn new(index: u32, ring: Ring<'static>, idle: &'static Task, stacks: usize) -> Self {
        idle.claim(idle_task(index));
        idle.set_name("<idle>");
        Self {
            ring,
            announced_until: AtomicU64::new(0),
            written: AtomicU64::new(0),
            excluded: AtomicU8::new(0),
            idle,
            stacks,
            stacks_in_use: AtomicUsize::new(0),
            current: AtomicPtr::default(),
            previous: AtomicPtr::default(),
            skew: AtomicU64::new(0),
            epoch: AtomicU64::new(OFFLINE),
        }
    }

    /// This CPU. Interrupts must be masked for as long as that matters.
    #[inline(always)]
    pub fn current() -> Option<&'static Self> {
        let kernel = Kernel::get()?;
        kernel.cpus.get(kernel.stacks.owner()).or_else(|| kernel.cpus.get((kernel.host.cpu)()?))
    }

    /// Runs `work` on this CPU with interrupts masked, if it is online.
    #[inline(always)]
    pub fn with<R>(work: impl FnOnce(&'static Self) -> R) -> Option<R> {
        let _masked = Masked::interrupts();
        Self::current().filter(|cpu| cpu.epoch.load(Relaxed) != OFFLINE).map(work)
    }

    /// Runs `work` on this CPU and its task with interrupts masked, if the task is traced.
    #[inline(always)]
    pub fn with_task<R>(work: impl FnOnce(&'static Self, &'static Task) -> R) -> Option<R> {
        Self::with(|cpu| Some(work(cpu, cpu.task()?)))?
    }

    pub fn come_online(&self) {
        self.catch_up_with(Kernel::get().map_or(Ticks(0), |kernel| kernel.boot));
        self.epoch.store(EPOCH.load(SeqCst), SeqCst);
        serialize();
        self.set_task(Some(self.idle));
    }

    #[inline(always)]
    pub fn task(&self) -> Option<&'static Task> {
        // SAFETY: only `&'static Task`s are ever stored.
        unsafe { self.current.load(Relaxed).as_ref() }
    }

    pub fn previous_task(&self) -> Option<&'static Task> {
        // SAFETY: as above.
        unsafe { self.previous.load(Relaxed).as_ref() }
    }

    pub fn switch_to(&self, task: Option<&'static Task>) {
        self.previous.store(self.current.load(Relaxed), Relaxed);
        self.set_task(task);
    }

    /// Runs `work` as if `task`, which runs nowhere else, were the current one.
    pub fn as_task<R>(&self, task: &'static Task, work: impl FnOnce() -> R) -> R {
        let before = self.task();
        self.set_task(Some(task));
        let result = work();
        self.set_task(before);
        result
    }

    fn set_task(&self, task: Option<&'static Task>) {
        // With no task an NMI records nothing, so none of its records gets the wrong owner.
        for step in [None, task] {
            self.announced_until.store(0, Relaxed);
            compiler_fence(SeqCst);
            self.current.store(step.map_or(ptr::null(), ptr::from_ref).cast_mut(), Relaxed);
            compiler_fence(SeqCst);
        }
    }

    #[inline(always)]
    pub fn now(&self) -> Ticks {
        let raw = Kernel::get().map_or(0, |kernel| (kernel.host.clock)());
        Ticks(raw.wrapping_add(self.skew.load(Relaxed)))
    }

    /// Sets this CPU's clock forward for good, unless it is past `earlier`: a time that some CPU
    /// has already seen. Returns the time.
    pub fn catch_up_with(&self, earlier: Ticks) -> Ticks {
        let now = self.now();
        let behind = Ticks(earlier.0 + 1).since(now);
        if behind.0 != 0 {
            self.skew.fetch_add(behind.0, Relaxed);
        }
        Ticks(now.0 + behind.0)
    }

    /// Tells [`sync`] that this CPU sees every change made so far, and is in no callback.
    #[inline]
    pub fn acknowledge(&self) {
        let epoch = EPOCH.load(Acquire);
        if self.epoch.load(Relaxed) < epoch {
            serialize();
            self.epoch.store(epoch, Release);
        }
    }
}

/// Waits until every CPU has taken an interrupt outside the tracer.
pub fn sync(kernel: &Kernel) -> Result<(), Error> {
    let epoch = EPOCH.fetch_add(1, SeqCst) + 1;
    let now = || Cpu::with(Cpu::now).unwrap_or_default();
    let (mut last, mut waited) = (now(), 0);
    // The caller may move to another CPU at any time, but not between these two.
    Cpu::with(|cpu| {
        cpu.acknowledge();
        (kernel.host.interrupt_others)();
    });
    while let Some(late) = kernel.cpus.iter().position(|cpu| cpu.epoch.load(Acquire) < epoch) {
        let before = core::mem::replace(&mut last, now());
        waited += kernel.rate.nanos(last.since(before)).min(LONGEST_GAP).0;
        if waited > PATIENCE.0 {
            let after = "takes no interrupts, or its handlers do not call `interrupt_enter`";
            return Err(Error::with_number("CPU", late, after));
        }
        Cpu::with(Cpu::acknowledge);
        core::hint::spin_loop();
    }
    Ok(())
}
