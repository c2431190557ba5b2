//! Records what the binaries were built against, for the manifest and for finding libtorch.

use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=Cargo.lock");
    if let Ok(folder) = env::var("DEP_TCH_LIBTORCH_LIB") {
        println!("cargo::rustc-env=BUILT_AGAINST_LIBTORCH={folder}");
    }
    let lock = fs::read_to_string("Cargo.lock").unwrap_or_default();
    let after_name = lock.split("name = \"tokenizers\"\nversion = \"").nth(1);
    let version = after_name.and_then(|rest| rest.split('"').next());
    println!("cargo::rustc-env=TOKENIZERS_VERSION={}", version.unwrap_or("1"));
}
