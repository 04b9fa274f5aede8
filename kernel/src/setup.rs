//! Starting the tracer, and its state as a whole.

use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Acquire, Release};

use fgraph_arch_x86_64::kernel::{self as arch, Masked};
use fgraph_arch_x86_64::set_tracing_on;
use fgraph_core::{CodeAddress, TickRate, Ticks};
use fgraph_graph::ring::{Ring, RingCell, RingState};

use crate::cpu::Cpu;
use crate::memory::Arena;
use crate::sites::Sites;
use crate::stacks::{self, Stacks};
use crate::tasks::Task;
use crate::{Error, Host, control, engine, lock, markers, modules, read};

/// A smaller ring would hold little but the notes of whose records they are.
const SMALLEST_RING: usize = 16 << 10;
/// More than the state of a CPU and the padding around its ring.
const CPU_STATE: usize = 4 << 10;

static KERNEL: AtomicPtr<Kernel> = AtomicPtr::new(core::ptr::null_mut());

/// All that [`init`] makes.
pub struct Kernel {
    pub host: Host,
    pub rate: TickRate,
    /// When the tracer started.
    pub boot: Ticks,
    pub cpus: &'static [Cpu],
    pub tasks: &'static [Task],
    pub sites: Sites,
    pub stacks: Stacks,
}

impl Kernel {
    #[inline(always)]
    pub fn get() -> Option<&'static Self> {
        // SAFETY: only a `&'static Kernel` is ever stored.
        unsafe { KERNEL.load(Acquire).as_ref() }
    }

    pub fn require() -> Result<&'static Self, Error> {
        Self::get().ok_or(Error::new("the tracer has not been started; call its `init` first"))
    }

    /// Every task's state, in use or not.
    pub fn all_tasks(&self) -> impl Iterator<Item = &'static Task> {
        self.tasks.iter().chain(self.cpus.iter().map(|cpu| cpu.idle))
    }

    fn build(host: Host, rate: TickRate, arena: &mut Arena) -> Result<&'static Self, Error> {
        let sites = Sites::new(arena, modules::kernel_sites().count() + host.module_sites)?;
        let all = arena.filled(host.cpus + host.tasks, |arena, _| Task::new(arena, host.depth))?;
        let (idle, tasks) = all.split_at(host.cpus);
        let stacks = Stacks::new(arena, host.cpus)?;
        read::allot(arena, host.cpus)?;
        control::SETTINGS.allot_stack(arena)?;

        let share = (arena.left() / host.cpus).saturating_sub(CPU_STATE);
        if share < SMALLEST_RING {
            return Err(arena.too_small());
        }
        let cpus = arena.filled(host.cpus, |arena, index| {
            let length = 1 << (share / size_of::<RingCell>()).ilog2();
            // SAFETY: all zeroes is an empty ring.
            let (state, cells) = unsafe { (arena.zeroed::<RingState>(1)?, arena.zeroed(length)?) };
            let ring = Ring::new(&state[0], cells).expect("the length is a power of two");
            Ok(Cpu::new(index as u32, ring, &idle[index], stacks.of(index)))
        })?;
        let boot = Ticks((host.clock)());
        Ok(&arena.filled(1, |_, _| Ok(Self { host, rate, boot, cpus, tasks, sites, stacks }))?[0])
    }
}

/// Starts the tracer with every site a NOP, and brings this CPU online as [`cpu_online`] does.
///
/// Shadow stacks take 264 bytes for each call of each task, a site takes 48 bytes, a CPU 56 KiB
/// and the control path 128 KiB. The rest of `memory` becomes the CPUs' ring buffers.
///
/// # Safety
///
/// Call it in ring 0 with the interrupt descriptor table loaded and [`Host::cpu`] working, before
/// other CPUs and other tasks run. `memory` must be writable from every CPU and address space,
/// without a fault, and is the tracer's for ever.
pub unsafe fn init(host: Host, memory: *mut [u8]) -> Result<(), Error> {
    let _masked = Masked::interrupts();
    if Kernel::get().is_some() {
        return Err(Error::new("the tracer has been started already"));
    }
    if arch::enforces_control_flow() {
        return Err(Error::new("CET forbids changing a return address; boot with CR4.CET clear"));
    }
    if (host.cpu)().is_none_or(|index| index >= host.cpus) {
        return Err(Error::new("the host's `cpu` gives no number below `cpus`; set it up first"));
    }
    // SAFETY: nothing else runs yet.
    let measured = || unsafe { arch::measure_tsc_hertz() };
    let hertz = Some(host.hertz).filter(|&hertz| hertz != 0).or_else(measured);
    let rate = hertz.and_then(TickRate::from_hertz);
    let rate = rate.ok_or(Error::new("there is no PIT to time the clock by; state its `hertz`"))?;
    modules::check_kernel()?;
    hook_traps()?;

    let needed = Sites::size(modules::kernel_sites().count() + host.module_sites)
        + (host.cpus + host.tasks) * Task::size(host.depth)
        + host.cpus * (stacks::BYTES_PER_CPU + SMALLEST_RING + 2 * CPU_STATE)
        + 2 * lock::STACK_SIZE;
    // SAFETY: the caller's promise.
    let kernel = Kernel::build(host, rate, &mut unsafe { Arena::new(memory, needed) })?;
    control::check_patterns(host.never_trace)?;
    KERNEL.store(core::ptr::from_ref(kernel).cast_mut(), Release);

    // SAFETY: the tables are the compiler's, and nothing else runs.
    unsafe {
        modules::adopt(kernel, modules::kernel_sites())?;
        engine::learn_what_the_host_calls(kernel);
    }
    set_tracing_on(true);
    log::info!("tracing is ready: {} sites", kernel.sites.iter().count());
    // SAFETY: the caller's promise.
    unsafe { cpu_online() }
}

/// Lets this CPU be traced. The running code counts as its idle task.
///
/// It puts stubs in front of the handlers of #BP, #GP and #PF, which catch the traps that the
/// tracer causes and pass on all others.
///
/// # Safety
///
/// Call it on each other CPU before that runs a task, with its descriptor table loaded and
/// [`Host::cpu`] working. From then on the CPU must report every task switch, and take interrupts.
/// While a CPU runs kernel code but is not yet online, no setting may change.
pub unsafe fn cpu_online() -> Result<(), Error> {
    let _masked = Masked::interrupts();
    Kernel::require()?;
    let cpu = Cpu::current().ok_or(Error::new("the host's `cpu` gives no number below `cpus`"))?;
    hook_traps()?;
    cpu.come_online();
    Ok(())
}

pub fn hook_traps() -> Result<(), Error> {
    fn is_site(address: CodeAddress) -> bool {
        Kernel::get().is_some_and(|kernel| kernel.sites.find(address).is_some())
            || markers::all().any(|marker| marker.nop() == address)
    }
    // SAFETY: this crate has no sites, and the porting guide asks for one set of handlers.
    unsafe { arch::hook_traps(is_site) }
        .map_err(|_| Error::new("this CPU has no interrupt descriptor table; load it first"))
}
