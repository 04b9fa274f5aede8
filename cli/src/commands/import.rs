//! `fgraph import`: turns a kernel's dump into a trace.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use fgraph_analysis::file::Module;
use fgraph_analysis::import::{Dump, Kernel};
use fgraph_kernel_format::dump::ANCHOR;
use fgraph_symbols::Image;

use crate::reading::warn;

/// Turn the dump in a kernel's serial log into a trace
#[derive(clap::Args)]
#[command(after_help = "\
Other lines in the log do no harm. Damaged lines count as lost events.

Examples:
  fgraph import --elf kernel.elf serial.log && fgraph replay")]
pub struct Options {
    /// The kernel that made the dump, with its symbols
    #[arg(long, value_name = "KERNEL")]
    elf: PathBuf,

    /// The log, or - for standard input
    #[arg(value_name = "DUMP")]
    log: PathBuf,

    /// The trace to write
    #[arg(short, long, value_name = "FILE", default_value = "fgraph.data")]
    output: PathBuf,
}

pub fn run(Options { elf, log, output }: Options) -> anyhow::Result<ExitCode> {
    let image = Image::open(&elf)?;
    let anchor = image.functions().find(|function| function.symbol == ANCHOR.as_bytes());
    let anchor = anchor.map(|function| function.address).with_context(|| {
        format!("{} is stripped, or has no fgraph in it; give the kernel as linked", elf.display())
    })?;
    let failure = || format!("cannot import {}", log.display());
    let dump = read(&log).with_context(failure)?;

    // An earlier trace is replaced only once this one is sure.
    let mut trace = Vec::new();
    let kernel = Loaded { offset: dump.anchor().wrapping_sub(anchor), image };
    let warnings = dump.write_trace(&kernel, &mut trace).with_context(failure)?;
    let is_input = |input: &PathBuf| input.canonicalize().ok() == output.canonicalize().ok();
    let replaces_input = output.exists() && [log, elf].iter().any(is_input);
    ensure!(!replaces_input, "{} is an input; give -o another file", output.display());
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&output);
    file.and_then(|mut file| file.write_all(&trace))
        .with_context(|| format!("cannot write {}", output.display()))?;
    warn(warnings);
    Ok(ExitCode::SUCCESS)
}

fn read(log: &Path) -> io::Result<Dump> {
    if log == "-" {
        Dump::read(io::stdin().lock())
    } else {
        Dump::read(BufReader::new(File::open(log)?))
    }
}

/// An image, and how far it was moved when it was loaded.
struct Loaded {
    image: Image,
    offset: u64,
}

impl Kernel for Loaded {
    fn module(&self) -> Module {
        let path = self.image.path();
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let build_id = self.image.build_id().unwrap_or_default().into();
        Module { path: path.as_os_str().as_bytes().into(), build_id }
    }

    fn function(&self, address: u64) -> io::Result<Option<(Vec<u8>, u64)>> {
        let (address, sites) = (address.wrapping_sub(self.offset), self.image.sites());
        let site = sites[..sites.partition_point(|site| site.address <= address)].last();
        if let Some(site) = site.filter(|site| address - site.address < site.length.into()) {
            let function = self.image.function_of(site);
            return Ok(Some((function.symbol.into(), function.address)));
        }
        // The sites of a module lie elsewhere, but those of another build lie close by.
        const NEAR: u64 = 64 << 10;
        let is_near = self.image.functions().any(|it| it.address.abs_diff(address) < NEAR);
        if is_near {
            let path = self.image.path().display();
            return Err(io::Error::other(format!(
                "{path} has no site at {address:#x}; give --elf the very build that was booted"
            )));
        }
        Ok(None)
    }
}
