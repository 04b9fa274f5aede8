//! The rate of the time-stamp counter, for kernels that do not know it.

use fgraph_core::Clock;
use x86_64::instructions::port::Port;

use super::Masked;
use crate::Cpu;

const PIT_HERTZ: u64 = 1_193_182;
/// Ten milliseconds.
const PIT_COUNT: u16 = 11_932;
/// Channel 2, low byte then high, counting down once.
const PIT_ONE_SHOT: u8 = 0b1011_0000;
const GATE: u8 = 0x01;
const SPEAKER: u8 = 0x02;
const EXPIRED: u8 = 0x20;
/// A port access takes far longer than 10 ns, so this many outlast the count.
const MOST_POLLS: u32 = 1 << 20;

/// Times the counter against channel 2 of the PIT, in 30 ms. `None` if there is no PIT.
///
/// # Safety
///
/// Nothing else may be using that channel.
pub unsafe fn measure_tsc_hertz() -> Option<u64> {
    let (mut control, mut command, mut channel) =
        (Port::<u8>::new(0x61), Port::<u8>::new(0x43), Port::<u8>::new(0x42));
    let _masked = Masked::interrupts();
    // SAFETY: the ports are those of the channel, whose speaker stays off.
    let measure = |_| unsafe {
        let before = control.read();
        control.write(before & !SPEAKER | GATE);
        command.write(PIT_ONE_SHOT);
        let start = Cpu::now();
        PIT_COUNT.to_le_bytes().into_iter().for_each(|byte| channel.write(byte));
        let polls = (0..MOST_POLLS).position(|_| control.read() & EXPIRED != 0);
        let ticks = Cpu::now().since(start);
        control.write(before);
        // A missing port reads as all ones, and so as expired from the start.
        polls.filter(|&polls| polls > 0).map(|_| ticks.0 * PIT_HERTZ / u64::from(PIT_COUNT))
    };
    // A disturbance can only make a measurement longer.
    (0..3).filter_map(measure).min()
}
