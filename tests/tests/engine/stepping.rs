//! Interrupts at chosen instructions. The CPU's trap flag raises SIGTRAP after each one.

use std::arch::asm;
use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Once;
use std::{mem, ptr, thread};

use crate::breakpoint;

/// A boundary between two instructions.
#[derive(Clone, Copy)]
pub struct Step {
    /// How many boundaries came before it.
    pub index: usize,
    pub rip: usize,
    pub rsp: usize,
}

/// How a handler ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Then {
    /// It returns, and runs again after one instruction.
    Step,
    /// It returns, and runs again before the instruction at this address.
    RunTo(usize),
    /// It returns for good.
    Run,
    /// It abandons the work, as `siglongjmp` would.
    JumpOut,
}

struct Stepper<'a> {
    handler: &'a mut dyn FnMut(Step) -> Then,
    steps: usize,
    outcome: thread::Result<Then>,
    /// The rsp and rip to jump out to.
    landing: [usize; 2],
}

const TRAP_FLAG: i64 = 1 << 8;

thread_local! {
    static STEPPER: Cell<*mut c_void> = const { Cell::new(ptr::null_mut()) };
}

/// Runs `work` with `handler` between its instructions. Returns `None` if the handler jumped out.
///
/// The handler may step work of its own. It may allocate only if `work` does not.
pub fn stepped<R>(work: impl FnOnce() -> R, mut handler: impl FnMut(Step) -> Then) -> Option<R> {
    extern "C" fn call(work: &mut &mut dyn FnMut()) {
        work();
    }
    install();
    let (mut work, mut result) = (Some(work), None);
    let mut once = || result = work.take().map(|work| catch_unwind(AssertUnwindSafe(work)));
    let mut once: &mut dyn FnMut() = &mut once;
    let mut stepper =
        Stepper { handler: &mut handler, steps: 0, outcome: Ok(Then::Step), landing: [0; 2] };
    let outer = STEPPER.replace((&raw mut stepper).cast());
    // SAFETY: every register is saved or declared lost, so the landing is reached in the same state
    // by a return as by a jump. The frames that a jump skips own nothing.
    unsafe {
        asm!(
            "push rbx; push rbp",
            "lea rax, [rip + 2f]; mov [rsi], rsp; mov [rsi + 8], rax",
            "pushfq; or qword ptr [rsp], {flag}; popfq",
            "call {call}",
            "pushfq; and qword ptr [rsp], ~{flag}; popfq",
            "2: pop rbp; pop rbx",
            flag = const TRAP_FLAG,
            call = sym call,
            in("rdi") &raw mut once,
            in("rsi") &raw mut stepper.landing,
            out("r12") _, out("r13") _, out("r14") _, out("r15") _,
            clobber_abi("C"),
        );
    }
    breakpoint::remove();
    STEPPER.set(outer);
    if stepper.outcome.unwrap_or_else(|panic| resume_unwind(panic)) == Then::JumpOut {
        // The jump may have left it half written.
        mem::forget(result);
        return None;
    }
    result.map(|result| result.unwrap_or_else(|panic| resume_unwind(panic)))
}

/// Where to interrupt some work that always takes the same path.
#[derive(Clone, Copy)]
pub enum Boundary<'a> {
    /// Nowhere: only note the address of each instruction.
    Survey(&'a RefCell<Vec<usize>>),
    /// Before the last instruction of this beginning of the path.
    After(&'a [usize]),
}

/// Calls `attempt` for each boundary of the work that it passes to [`interrupted`].
pub fn at_every_boundary(attempt: impl Fn(Boundary<'_>)) {
    let path = RefCell::default();
    attempt(Boundary::Survey(&path));
    let path = path.take();
    assert!(path.len() > 10, "the trap flag has no effect here");
    (1..=path.len()).for_each(|length| attempt(Boundary::After(&path[..length])));
}

/// Runs `work` with `handler` at `boundary`. In a survey the handler runs afterwards.
pub fn interrupted(
    boundary: Boundary<'_>,
    then: Then,
    work: impl FnOnce(),
    handler: impl FnOnce(),
) {
    let (goal, mut visits) = match boundary {
        Boundary::After(path @ [.., goal]) => {
            (*goal, path.iter().filter(|&rip| rip == goal).count())
        }
        _ => (0, usize::MAX),
    };
    let mut handler = Some(handler);
    stepped(work, |Step { rip, .. }| {
        if let Boundary::Survey(path) = boundary {
            path.borrow_mut().push(rip);
        }
        visits -= usize::from(rip == goal);
        if let Some(handler) = handler.take_if(|_| visits == 0) {
            handler();
            then
        } else if rip != goal && breakpoint::is_possible_at(goal) {
            Then::RunTo(goal)
        } else {
            Then::Step
        }
    });
    if let Some(handler) = handler {
        assert!(matches!(boundary, Boundary::Survey(_)), "the work took another path");
        handler();
    }
}

fn install() {
    static INSTALLED: Once = Once::new();
    // SAFETY: the action is complete, and its handler has the signature that SA_SIGINFO asks for.
    INSTALLED.call_once(|| unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = on_trap as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_NODEFER;
        assert_eq!(libc::sigaction(libc::SIGTRAP, &action, ptr::null_mut()), 0);
    });
}

extern "C" fn on_trap(_: c_int, signal: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    const RIP: usize = libc::REG_RIP as usize;
    const RSP: usize = libc::REG_RSP as usize;
    let registers = &mut context.uc_mcontext.gregs;
    if signal.si_code == libc::SI_KERNEL {
        registers[RIP] -= 1;
        if !breakpoint::remove() {
            return thread::yield_now();
        }
    }
    // SAFETY: only work in `stepped` gets here, and that leaves its stepper alone meanwhile.
    let stepper = unsafe { &mut *STEPPER.get().cast::<Stepper<'_>>() };
    let step =
        Step { index: stepper.steps, rip: registers[RIP] as usize, rsp: registers[RSP] as usize };
    stepper.steps += 1;
    stepper.outcome = if thread::panicking() {
        Ok(Then::Run)
    } else {
        catch_unwind(AssertUnwindSafe(|| (stepper.handler)(step)))
    };
    registers[libc::REG_EFL as usize] &= !TRAP_FLAG;
    match stepper.outcome {
        Ok(Then::Step) if step.rip == stepper.landing[1] => {}
        Ok(Then::Step) => registers[libc::REG_EFL as usize] |= TRAP_FLAG,
        Ok(Then::RunTo(address)) => breakpoint::plant(address),
        Ok(Then::Run) | Err(_) => {}
        Ok(Then::JumpOut) => [registers[RSP], registers[RIP]] = stepper.landing.map(|at| at as i64),
    }
}
