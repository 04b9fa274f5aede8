//! The serial port, and the way out of QEMU.

use core::fmt::{self, Write};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Release};

use x86_64::instructions::interrupts::without_interrupts;
use x86_64::instructions::port::Port;

macro_rules! println {
    ($($format:tt)*) => { $crate::console::print_line(format_args!($($format)*)) };
}

const DATA: u16 = 0x3f8;
const STATUS: u16 = 0x3fd;
const CAN_SEND: u8 = 0x20;
const EXIT: u16 = 0xf4;

static IS_BUSY: AtomicBool = AtomicBool::new(false);

pub struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        without_interrupts(|| {
            while IS_BUSY.swap(true, Acquire) {}
            for byte in text.bytes() {
                if byte == b'\n' {
                    send(b'\r');
                }
                send(byte);
            }
            break_open();
        });
        Ok(())
    }
}

fn send(byte: u8) {
    // SAFETY: these are the serial port's registers.
    unsafe {
        while Port::<u8>::new(STATUS).read() & CAN_SEND == 0 {}
        Port::new(DATA).write(byte);
    }
}

pub fn print_line(line: fmt::Arguments) {
    _ = writeln!(Console, "{line}");
}

/// Frees the port, whoever has it.
pub fn break_open() {
    IS_BUSY.store(false, Release);
}

impl log::Log for Console {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        println!("[{}] {}", record.level(), record.args());
    }

    fn flush(&self) {}
}

pub fn start_log() {
    log::set_logger(&Console).expect("there is no other logger");
    log::set_max_level(log::LevelFilter::Warn);
}

pub fn power_off(is_success: bool) -> ! {
    loop {
        // SAFETY: this is QEMU's exit device.
        unsafe { Port::<u32>::new(EXIT).write(if is_success { 0x10 } else { 0x11 }) };
    }
}
