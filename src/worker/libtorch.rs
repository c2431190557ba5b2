//! Finds libtorch's libraries, for the one worker that links them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use crate::{Error, LIBTORCH_VERSION, Result};

/// Prints where PyTorch is, if its version begins with the argument. That is far quicker than importing it.
const PYTHON_SCRIPT: &str = "\
import sys
sys.path.pop(0)
from importlib import metadata, util
if metadata.version('torch').startswith(sys.argv[1]):
    print(util.find_spec('torch').submodule_search_locations[0])";

/// Where the wheels for CUDA 13 and 12 have NVRTC, from libtorch's folder. NVRTC opens its library of builtins by name
/// alone, and so finds it only on the search path.
const NVRTC_FOLDERS: [&str; 2] = ["../../nvidia/cu13/lib", "../../nvidia/cuda_nvrtc/lib"];

/// The folder with the libraries: the one that is set, the one built against, or Python's.
pub fn find() -> Result<PathBuf> {
    if let Some(folder) = env::var_os("REELPACK_LIBTORCH") {
        return libraries_in(folder.as_ref()).ok_or_else(|| {
            Error::Unavailable(format!(
                "REELPACK_LIBTORCH is {folder:?}, which has no libtorch_cpu.so; set it to PyTorch's folder"
            ))
        });
    }
    let built_against = option_env!("BUILT_AGAINST_LIBTORCH").and_then(|folder| libraries_in(folder.as_ref()));
    built_against.or_else(from_python).ok_or_else(|| {
        Error::Unavailable(format!(
            "libtorch {LIBTORCH_VERSION} is not found; \
             run `pip install 'torch=={LIBTORCH_VERSION}.*'`, or set REELPACK_LIBTORCH to its folder"
        ))
    })
}

/// Lets the program that `command` starts load the libraries in `folder`.
pub fn lend_to(command: &mut Command, folder: &Path) -> io::Result<()> {
    // libtorch maps every large tensor afresh, which huge pages make cheap.
    command.env("THP_MEM_ALLOC_ENABLE", "1");
    let mut folders = vec![folder.to_owned()];
    folders.extend(NVRTC_FOLDERS.iter().filter_map(|relative| folder.join(relative).canonicalize().ok()));
    if let Some(inherited) = env::var_os("LD_LIBRARY_PATH").filter(|paths| !paths.is_empty()) {
        folders.extend(env::split_paths(&inherited));
    }
    command.env("LD_LIBRARY_PATH", env::join_paths(folders).map_err(io::Error::other)?);
    Ok(())
}

fn libraries_in(folder: &Path) -> Option<PathBuf> {
    [folder.join("lib"), folder.to_owned()].into_iter().find(|folder| folder.join("libtorch_cpu.so").exists())
}

fn from_python() -> Option<PathBuf> {
    let arguments = ["-c", PYTHON_SCRIPT, &format!("{LIBTORCH_VERSION}.")];
    let output = Command::new("python3").args(arguments).stderr(Stdio::null()).output().ok()?;
    let printed = String::from_utf8(output.stdout).ok()?;
    libraries_in(printed.strip_suffix('\n')?.as_ref())
}
