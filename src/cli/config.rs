//! YAML configs: ours, whose keys are the flags of a command, and MMPT's for `tokenize`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use reelpack::{Error, Result};
use reelpack_dataset::read_text;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

fn invalid(path: &Path, problem: String) -> Error {
    reelpack_dataset::Error::invalid(path, problem).into()
}

fn read_yaml<T: DeserializeOwned>(path: &Path, wanted: &str) -> Result<T> {
    let options = serde_saphyr::options! { strict_booleans: true };
    serde_saphyr::from_str_with_options(&read_text(path)?, options)
        .map_err(|error| invalid(path, format!("should be YAML with {wanted}: {error}")))
}

/// Adds the flags that `--config` holds, less those on the command line. They then go through the
/// same parser, so each option is defined and checked once.
pub fn expand(command: &clap::Command, mut arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    let Ok(matches) = command.clone().ignore_errors(true).try_get_matches_from(&arguments) else {
        return Ok(arguments);
    };
    let Some((name, given)) = matches.subcommand() else { return Ok(arguments) };
    let Ok(Some(path)) = given.try_get_one::<PathBuf>("config") else { return Ok(arguments) };
    // One config serves two commands, each of which passes over the other's keys.
    let partner = match name {
        "downstream" => "eval",
        "eval" => "downstream",
        _ => "build",
    };
    let [command, partner] = [name, partner].map(|name| command.find_subcommand(name).expect("both exist"));
    let config: Option<Map<String, Value>> = read_yaml(path, "a line `option: value` for each option")?;
    let mut flags = Vec::new();
    for (key, value) in config.unwrap_or_default() {
        let wanted = key.trim().to_lowercase().replace(['_', ' '], "-");
        let names = |arg: &clap::Arg| {
            arg.get_long()
                .into_iter()
                .chain(arg.get_all_aliases().unwrap_or_default())
                .any(|name| name.replace('_', "-") == wanted)
        };
        let Some(arg) = command.get_arguments().find(|arg| names(arg) && wanted != "config") else {
            if partner.get_arguments().any(names) && wanted != "config" {
                continue;
            }
            return Err(invalid(path, format!("{key:?} is not an option; see `reelpack {name} --help`")));
        };
        if given.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine) && !value.is_object() {
            continue;
        }
        let flag = format!("--{}", arg.get_long().expect("found by it"));
        if let Value::Object(pairs) = &value {
            // They add to those on the command line, which come later and win.
            let pair = |(name, value): (&String, &Value)| {
                format!("{flag}={name}={}", value.as_str().map_or_else(|| value.to_string(), str::to_owned))
            };
            flags.extend(pairs.iter().filter(|(_, value)| !value.is_null()).map(pair));
            continue;
        }
        for item in value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice) {
            let text = item.as_str().map_or_else(|| item.to_string(), str::to_owned);
            match (item, arg.get_action().takes_values(), text.to_lowercase().as_str()) {
                (Value::Null, ..) | (_, false, "false" | "no" | "off" | "0") => {}
                (_, false, "true" | "yes" | "on" | "1") => flags.push(flag.clone()),
                (Value::Array(_) | Value::Object(_), ..) | (_, false, _) => {
                    return Err(invalid(path, format!("{key} cannot be {item}; see `reelpack {name} --help`")));
                }
                _ => flags.push(format!("{flag}={text}")),
            }
        }
    }
    let alone = command
        .clone()
        .mut_args(|arg| arg.required(false))
        .try_get_matches_from([&name.to_owned()].into_iter().chain(&flags));
    alone.map_err(|error| {
        Error::Usage(format!("{}: {}", path.display(), error.to_string().trim_start_matches("error: ").trim_end()))
    })?;
    arguments.splice(2..2, flags.into_iter().map(OsString::from));
    Ok(arguments)
}

/// The `dataset` section of the config that MMPT's `pretokenization.py` takes.
#[derive(Deserialize)]
pub struct MmptDataset {
    pub bert_name: String,
    pub caption_pkl_path: PathBuf,
    pub target_dir: PathBuf,
}

impl MmptDataset {
    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Config {
            dataset: MmptDataset,
        }
        read_yaml::<Config>(path, "bert_name, caption_pkl_path and target_dir under `dataset:`")
            .map(|config| config.dataset)
    }
}
