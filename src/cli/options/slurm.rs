//! The flags of `submit`.

use std::num::NonZeroU32;

use clap::Args;
use reelpack::Result;
use reelpack::build::slurm;

use super::{Flags, set};

#[derive(Args)]
#[command(next_help_heading = "Slurm")]
pub struct Slurm {
    /// Tasks in the extraction array [default: 16]
    #[arg(long, alias = "jobs", alias = "parts", value_name = "N")]
    tasks: Option<NonZeroU32>,
    /// GPUs for each extraction task, as for sbatch --gpus: 1, or a100:2
    #[arg(long, value_name = "N")]
    gpus: Option<String>,
    /// Resources for each extraction task, as for sbatch --gres: gpu:1
    #[arg(long, value_name = "LIST")]
    gres: Option<String>,
    /// Cores for each task [default: 16 with a GPU, else the cluster's]
    #[arg(long, alias = "cpus", value_name = "N")]
    cpus_per_task: Option<NonZeroU32>,
    #[arg(long, value_name = "NAME")]
    partition: Option<String>,
    /// [default: --partition]
    #[arg(long, value_name = "NAME")]
    pack_partition: Option<String>,
    /// Time limit of each job, as for sbatch --time. A task that nears it is requeued.
    #[arg(long, value_name = "LIMIT")]
    time: Option<String>,
    /// Times that a job is requeued after it was killed or ran out of time [default: 20]
    #[arg(long, value_name = "N")]
    max_requeues: Option<u32>,
    /// A further option, such as --sbatch=--account=lab. One that asks for GPUs or nodes is for extraction alone.
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    /// A further option for the extraction alone
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    extract_sbatch: Vec<String>,
    /// A further option for the packing alone
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    pack_sbatch: Vec<String>,
    /// Print the two scripts and submit nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl Flags for Slurm {
    type Options = slurm::Options;

    fn apply(self, options: &mut Self::Options) -> Result<()> {
        set(&mut options.tasks, self.tasks);
        set(&mut options.gpus, self.gpus);
        set(&mut options.cpus_per_task, self.cpus_per_task);
        set(&mut options.partition, self.partition);
        set(&mut options.pack_partition, self.pack_partition);
        set(&mut options.time, self.time);
        set(&mut options.max_requeues, self.max_requeues);
        set(&mut options.gres, self.gres);
        options.sbatch.extend(self.sbatch);
        options.extract_sbatch.extend(self.extract_sbatch);
        options.pack_sbatch.extend(self.pack_sbatch);
        Ok(())
    }
}
