//! Tasks, which take turns on the CPUs by way of each CPU's idle loop.

use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, AtomicUsize};

use x86_64::instructions::interrupts::{self, without_interrupts};

use crate::{apic, cpu, trace, traps};

const MAX_TASKS: usize = 16;
const STACK_SIZE: usize = 128 << 10;
const NONE: usize = usize::MAX;

const FREE: u8 = 0;
const READY: u8 = 1;
/// Running, or being set up or torn down.
const TAKEN: u8 = 2;

struct Task {
    state: AtomicU8,
    /// The state that the idle loop gives it once it is off its stack.
    next_state: AtomicU8,
    id: AtomicU32,
    /// The one CPU that may run it, or `NONE` for any.
    cpu: AtomicUsize,
    last_cpu: AtomicUsize,
    /// The first CPU's tick at which it may run again.
    wakes_at: AtomicU64,
    rsp: AtomicUsize,
    /// Its function and the argument.
    start: [AtomicUsize; 2],
}

// SAFETY: all zeroes is a free task.
static TASKS: [Task; MAX_TASKS] = unsafe { core::mem::zeroed() };
static mut STACKS: [[u128; STACK_SIZE / 16]; MAX_TASKS] = [[0; _]; _];
static RUNNING: [AtomicUsize; cpu::COUNT] = [const { AtomicUsize::new(NONE) }; _];
static IDLE_RSP: [AtomicUsize; cpu::COUNT] = [const { AtomicUsize::new(0) }; _];
static LAST_ID: AtomicU32 = AtomicU32::new(0);

pub static SWITCHES: AtomicU64 = AtomicU64::new(0);
pub static MIGRATIONS: AtomicU64 = AtomicU64::new(0);

unsafe extern "C" {
    fn switch_stacks(save: &AtomicUsize, rsp: usize);
}

impl Task {
    fn take(&self, from: u8) -> bool {
        self.state.compare_exchange(from, TAKEN, SeqCst, SeqCst).is_ok()
    }

    fn may_run_on(&self, cpu: usize) -> bool {
        [cpu, NONE].contains(&self.cpu.load(Relaxed)) && self.wakes_at.load(Relaxed) <= now()
    }
}

fn stack(index: usize) -> Range<usize> {
    let start = &raw const STACKS as usize + index * STACK_SIZE;
    start..start + STACK_SIZE
}

fn now() -> u64 {
    traps::TICKS[0].load(Relaxed)
}

#[inline(always)]
fn current() -> Option<&'static Task> {
    without_interrupts(|| TASKS.get(RUNNING[cpu::this()].load(Relaxed)))
}

#[inline(always)]
fn me() -> &'static Task {
    current().expect("the idle loop never waits")
}

/// Starts a task, on `cpu` or on any, and returns its id.
pub fn spawn(name: &str, cpu: Option<usize>, function: fn(usize), argument: usize) -> u32 {
    let index = TASKS.iter().position(|task| task.take(FREE)).expect("a task is free");
    let (task, id) = (&TASKS[index], LAST_ID.fetch_add(1, Relaxed) + 1);
    // The six registers that `switch_stacks` pops, where it returns to, and a last return address.
    let frame = [0, 0, 0, 0, 0, 0, begin as *const () as usize, 0];
    let rsp = stack(index).end - size_of_val(&frame);
    // SAFETY: the stack is this task's.
    unsafe { (rsp as *mut [usize; 8]).write(frame) };
    task.rsp.store(rsp, Relaxed);
    task.id.store(id, Relaxed);
    task.cpu.store(cpu.unwrap_or(NONE), Relaxed);
    task.last_cpu.store(NONE, Relaxed);
    task.wakes_at.store(0, Relaxed);
    task.start[0].store(function as usize, Relaxed);
    task.start[1].store(argument, Relaxed);
    trace::created(id, name, stack(index));
    task.state.store(READY, SeqCst);
    id
}

extern "C" fn begin() -> ! {
    let [function, argument] = me().start.each_ref().map(|word| word.load(Relaxed));
    // SAFETY: `spawn` stored such a function.
    let function = unsafe { core::mem::transmute::<usize, fn(usize)>(function) };
    apic::wind_timer();
    interrupts::enable();
    function(argument);
    exit()
}

#[inline(never)]
pub fn exit() -> ! {
    interrupts::disable();
    // SAFETY: the next switch is this task's last.
    unsafe { trace::ended(me().id.load(Relaxed)) };
    schedule(FREE);
    unreachable!("a task has run after its exit")
}

fn find(id: u32) -> Option<&'static Task> {
    TASKS.iter().find(|task| task.state.load(SeqCst) != FREE && task.id.load(Relaxed) == id)
}

/// Ends another task, the next time that it is off its CPU.
pub fn kill(id: u32) {
    let task = find(id).expect("the task lives");
    while !task.take(READY) {
        sleep(1);
    }
    // SAFETY: no CPU can pick the task any more.
    unsafe { trace::ended(id) };
    task.state.store(FREE, SeqCst);
}

pub fn is_alive(id: u32) -> bool {
    find(id).is_some()
}

pub fn wait_for(id: u32) {
    while is_alive(id) {
        sleep(1);
    }
}

/// It may wake up to a tick early, or much later.
#[inline(never)]
pub fn sleep(milliseconds: u64) {
    me().wakes_at.store(now() + milliseconds.div_ceil(apic::MILLISECONDS_PER_TICK), Relaxed);
    schedule(READY);
}

/// Goes on on `cpu`, and stays there.
#[inline(always)]
pub fn move_to(cpu: usize) {
    me().cpu.store(cpu, Relaxed);
    apic::wake_other();
    schedule(READY);
}

/// Lets other tasks have a turn, if this is a task.
#[inline(always)]
pub fn preempt() {
    if current().is_some() {
        schedule(READY);
    }
}

#[inline(never)]
fn schedule(next_state: u8) {
    let were_enabled = interrupts::are_enabled();
    interrupts::disable();
    let (task, idle_rsp) = (me(), IDLE_RSP[cpu::this()].load(Relaxed));
    task.next_state.store(next_state, Relaxed);
    // SAFETY: the idle loop waits in `run` with that stack.
    unsafe {
        trace::switching(None);
        switch_stacks(&task.rsp, idle_rsp);
    }
    if were_enabled {
        apic::wind_timer();
        interrupts::enable();
    }
}

pub fn idle_loop() -> ! {
    let (cpu, mut last) = (cpu::this(), 0);
    loop {
        let mut turns = (1..=MAX_TASKS).map(|step| (last + step) % MAX_TASKS);
        match turns.find(|&index| TASKS[index].may_run_on(cpu) && TASKS[index].take(READY)) {
            Some(index) => last = run(index, cpu),
            None => {
                apic::wind_timer();
                interrupts::enable_and_hlt();
                interrupts::disable();
            }
        }
    }
}

/// Gives the task at `index` a turn, and returns the index.
#[inline(never)]
fn run(index: usize, cpu: usize) -> usize {
    let task = &TASKS[index];
    task.next_state.store(READY, Relaxed);
    // It may have run, and changed its mind, since the idle loop looked.
    if task.may_run_on(cpu) {
        SWITCHES.fetch_add(1, Relaxed);
        let has_moved = ![cpu, NONE].contains(&task.last_cpu.swap(cpu, Relaxed));
        MIGRATIONS.fetch_add(has_moved.into(), Relaxed);
        cpu::set_kernel_stack(stack(index).end);
        RUNNING[cpu].store(index, Relaxed);
        // SAFETY: the task is ours, and waits with that stack.
        unsafe {
            trace::switching(Some(task.id.load(Relaxed)));
            switch_stacks(&IDLE_RSP[cpu], task.rsp.load(Relaxed));
        }
        RUNNING[cpu].store(NONE, Relaxed);
    }
    task.state.store(task.next_state.load(Relaxed), SeqCst);
    index
}
