//! A disk that never fails, and code for the day that it does.

use core::hint::black_box;

const SECTOR_SIZE: i32 = 512;

/// Returns how many bytes it has read, or an error below zero.
#[inline(never)]
pub fn read_sector(number: u8) -> i32 {
    black_box(number);
    black_box(SECTOR_SIZE)
}

/// Reads four sectors. It tries each twice before it gives up.
#[inline(never)]
pub fn read_file(path: &str) -> Result<i32, i32> {
    let mut size = 0;
    for sector in 0..4 {
        let mut status = read_sector(sector);
        if status < 0 {
            fgraph::mark!(retry, path, sector, status);
            status = read_sector(sector);
        }
        size += if status < 0 { return Err(status) } else { status };
    }
    fgraph::mark!(file_read, path, size);
    Ok(size)
}

/// Passes a marker with each other kind of value, and one with none.
#[inline(never)]
pub fn identify() {
    let (model, is_ready, letter, heat, bus) =
        (c"Disk \"9\"\n", true, 'é', 36.5_f32, 16 as *const u8);
    fgraph::mark!(identity, model, is_ready, letter, heat, bus);
    fgraph::mark!(identified);
    black_box(());
}
