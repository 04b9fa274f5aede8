//! Where the trampolines meet the engine.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use fgraph_arch_x86_64::kernel::{Masked, patch_alone, probe};
use fgraph_arch_x86_64::site::CALL_SIZE;
use fgraph_arch_x86_64::{Registers, bind_engine, set_tracing_on};
use fgraph_core::{CodeAddress, Context, Engine, ReturnSlot, ReturnValue, SlotAddress};
use fgraph_graph::{Host, Registry, Tracer, UserNotes};
use fgraph_shadow_stack::Call;

use crate::cpu::{Cpu, LocalClock};
use crate::setup::Kernel;
use crate::sites::Site;
use crate::steering::{self, Observers};
use crate::{FunctionCall, fault, modules, recorder, triggers, users};

/// How many graph users there can be at once, the graph tracer and the profiler among them.
const GRAPH_USERS: usize = 4;

pub type Notes = [UserNotes; GRAPH_USERS];

pub static REGISTRY: Registry<LocalClock, GRAPH_USERS> = Registry::new();

/// While set, a function that is called is only marked as one never to trace.
static IS_LEARNING: AtomicBool = AtomicBool::new(false);

/// The kernel as the engine's host, and the engine as the trampolines'.
pub struct Binding;

bind_engine!(Binding);

// SAFETY: the answers are those of `Tracer`.
unsafe impl Engine<Registers> for Binding {
    #[inline(always)]
    fn enter(
        after_site: CodeAddress,
        slot: ReturnSlot,
        handler: CodeAddress,
        registers: &mut Registers,
    ) -> Option<CodeAddress> {
        let function = CodeAddress(after_site.0 - CALL_SIZE);
        let site = Kernel::get()?.sites.find(function).filter(|site| !site.is_forbidden())?;
        if IS_LEARNING.load(Relaxed) {
            site.forbid();
            return None;
        }
        let _masked = Masked::interrupts();
        let cpu = Cpu::current()?;
        let Some(task) = cpu.task() else {
            steering::miss(site);
            return None;
        };
        match (task.is_hushed(), site.is_steered()) {
            (true, _) => None,
            (_, false) => cpu.on_own_stack(move || enter(site, slot, handler, |_| false)),
            (_, true) => {
                cpu.on_own_stack(move || steering::enter(task, site, slot, handler, registers))
            }
        }
    }

    #[inline(always)]
    fn leave(slot: SlotAddress, _: ReturnValue, registers: &mut Registers) -> CodeAddress {
        let _masked = Masked::interrupts();
        let cpu = Cpu::current().unwrap_or_else(|| Self::stranded(slot));
        cpu.on_own_stack(move || {
            if steering::has_notes() {
                steering::leave(cpu, slot, registers);
            }
            let value = registers.return_value();
            let original = leave(slot, value).or_else(|| leave_previous_task(cpu, slot, value));
            original.unwrap_or_else(|| Self::stranded(slot))
        })
    }
}

/// Begins a call. `steer` runs before anyone hears of it, and says whether it has altered it.
#[inline(always)]
pub fn enter(
    site: &Site,
    slot: ReturnSlot,
    handler: CodeAddress,
    steer: impl FnOnce(&Call) -> bool,
) -> Option<CodeAddress> {
    let function = site.address();
    // SAFETY: a CPU with a task is online, and a slot is its task's alone.
    if !unsafe { probe(slot.address()) } {
        fault::stop(function, slot.address());
        return None;
    }
    let mut is_traced = false;
    let planted = Tracer::<Binding>::enter_after(function, slot, handler, |calls, call| {
        is_traced = true;
        triggers::fire(site, true);
        let is_altered = steer(call);
        if recorder::traces_functions() || users::has_function_users() {
            let parent_ip = calls.stack().original(call.slot, call.return_address);
            let call = FunctionCall { ip: function, parent_ip };
            recorder::function_called(site, &call, is_altered);
            users::function_called(site, &call);
        }
    });
    if is_traced {
        triggers::fire(site, false);
    }
    planted
}

#[inline(always)]
fn leave(slot: SlotAddress, value: ReturnValue) -> Option<CodeAddress> {
    Tracer::<Binding>::try_leave(slot, value)
}

/// Between the report of a switch and the swap of stacks, calls of the old task still return.
#[cold]
#[inline(never)]
fn leave_previous_task(cpu: &Cpu, slot: SlotAddress, value: ReturnValue) -> Option<CodeAddress> {
    let task = cpu.previous_task()?;
    let original = cpu.as_task(task, || leave(slot, value));
    task.left_at.store(cpu.now().0, Relaxed);
    original
}

// SAFETY: the kernel reports every switch, and the engine is entered with interrupts masked.
unsafe impl Host for Binding {
    type Observer = Observers;

    #[inline(always)]
    fn observer() -> &'static Self::Observer {
        &Observers
    }

    #[inline(always)]
    fn with_task<R>(work: impl FnOnce(&fgraph_graph::Task<Notes>) -> R) -> Option<R> {
        Some(work(Cpu::current()?.task()?.calls))
    }

    #[inline(always)]
    fn context() -> Context {
        Cpu::current().and_then(Cpu::task).map_or(Context::Task, |task| task.context())
    }

    fn same_stack(a: SlotAddress, b: SlotAddress) -> bool {
        let task = Cpu::current().and_then(Cpu::task);
        a == b || task.is_some_and(|task| task.has_on_its_stack(a) && task.has_on_its_stack(b))
    }

    fn stranded(slot: SlotAddress) -> ! {
        set_tracing_on(false);
        panic!(
            "fgraph: a call returned through {slot:?} in another task than it began in; report \
             each task switch just before it, and keep the function that swaps stacks untraced"
        )
    }
}

/// Where the trampoline begins that hijacked slots point to.
pub fn return_handler() -> CodeAddress {
    unsafe extern "C" {
        fn return_to_handler();
    }
    CodeAddress(return_to_handler as *const () as usize)
}

/// The engine's own first function, which has a site if this crate was built with sites.
pub fn first_function() -> CodeAddress {
    CodeAddress(prepare_ftrace_return as *const () as usize)
}

/// Forbids the sites that the host's `cpu` and `clock` reach, which would otherwise recurse
/// without end, and leaves every site a NOP.
///
/// # Safety
///
/// Nothing else may run.
pub unsafe fn learn_what_the_host_calls(kernel: &Kernel) {
    // SAFETY: the caller's promise.
    let patch = |on| kernel.sites.iter().for_each(|site| unsafe { patch_alone(site.turn(on)) });
    patch(true);
    IS_LEARNING.store(true, SeqCst);
    set_tracing_on(true);
    core::hint::black_box(((kernel.host.cpu)(), (kernel.host.clock)()));
    set_tracing_on(false);
    IS_LEARNING.store(false, SeqCst);
    patch(false);
    for site in kernel.sites.iter().filter(|site| site.is_forbidden()) {
        log::debug!("{} is never traced", modules::name_of(site.address()));
    }
}
