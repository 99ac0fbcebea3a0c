#!/usr/bin/env bash
# Runs a tdadask command as a small job of its own, which submits its workers as further jobs:
#
#     sbatch deploy/slurm/tdadask.sbatch sect scans/ -o scans.zarr
#
# Submit it from the environment in which tdadask is installed. If it runs out of time or is
# cancelled, it cancels its workers and keeps what is stored; submit it again to resume.
#
#SBATCH --job-name=tdadask-client
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=12:00:00
#SBATCH --signal=B:TERM@60
#SBATCH --output=tdadask-%j.log

# The workers' jobs would otherwise inherit this job's resources.
unset SLURM_MEM_PER_NODE SLURM_MEM_PER_CPU SLURM_CPUS_PER_TASK

exec tdadask "$@" --cluster slurm
