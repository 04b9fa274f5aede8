//! Output in whole lines.

use core::fmt::{Result, Write};

use arrayvec::ArrayString;

/// Hands each line of up to `LENGTH` bytes on in one piece, so that a console that locks for each
/// write keeps other output out of it.
pub struct Lines<'a, const LENGTH: usize> {
    line: ArrayString<LENGTH>,
    out: &'a mut dyn Write,
}

impl<'a, const LENGTH: usize> Lines<'a, LENGTH> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { line: ArrayString::new(), out }
    }

    fn flush(&mut self) -> Result {
        let result = self.out.write_str(&self.line);
        self.line.clear();
        result
    }
}

impl<const LENGTH: usize> Write for Lines<'_, LENGTH> {
    fn write_str(&mut self, text: &str) -> Result {
        for character in text.chars() {
            if self.line.remaining_capacity() < character.len_utf8() {
                self.flush()?;
            }
            self.line.push(character);
            if character == '\n' {
                self.flush()?;
            }
        }
        Ok(())
    }
}
