//! Puts the embedded runtime where the loader can find it.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, process};

use anyhow::Context;
use rustix::fs::{MemfdFlags, StatVfsMountFlags, memfd_create, statvfs};
use rustix::process::geteuid;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libfgraph.so"));
const NAME: &str = concat!("libfgraph-", env!("FGRAPH_RUNTIME_HASH"), ".so");

/// The runtime as a file.
pub struct Runtime {
    pub path: PathBuf,
    _memory: Option<File>,
}

impl Runtime {
    /// Prefers a lasting file, which a debugger needs to read a core dump, and which a program
    /// that outlives the recorder needs to start another.
    pub fn install() -> anyhow::Result<Self> {
        let home = env::var_os("HOME").map(|home| Path::new(&home).join(".cache"));
        let cache = env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or(home)
            .map(|cache| cache.join("fgraph"));
        let temporary = env::temp_dir().join(format!("fgraph-{}", geteuid().as_raw()));
        if let Some(path) =
            cache.into_iter().chain([temporary]).find_map(|folder| install_in(&folder).ok())
        {
            return Ok(Self { path, _memory: None });
        }
        let memory = in_memory().context(
            "cannot put fgraph's runtime in a cache folder or in memory; set XDG_CACHE_HOME",
        )?;
        Ok(Self {
            path: format!("/proc/{}/fd/{}", process::id(), memory.as_raw_fd()).into(),
            _memory: Some(memory),
        })
    }
}

fn install_in(folder: &Path) -> io::Result<PathBuf> {
    // LD_PRELOAD has no way to quote these.
    if folder.is_relative()
        || folder.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte))
    {
        return Err(io::ErrorKind::InvalidFilename.into());
    }
    DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
    // Whoever can write here could run code in every traced program.
    let metadata = fs::symlink_metadata(folder)?;
    let is_private =
        metadata.is_dir() && metadata.uid() == geteuid().as_raw() && metadata.mode() & 0o022 == 0;
    if !is_private || statvfs(folder)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let path = folder.join(NAME);
    if !fs::metadata(&path).is_ok_and(|metadata| metadata.len() == LIBRARY.len() as u64) {
        let mut file = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o644))
            .tempfile_in(folder)?;
        file.write_all(LIBRARY)?;
        file.as_file().sync_data()?;
        file.persist(&path)?;
    }
    Ok(path)
}

fn in_memory() -> io::Result<File> {
    let mut file = File::from(memfd_create(NAME, MemfdFlags::CLOEXEC)?);
    file.write_all(LIBRARY)?;
    Ok(file)
}
