#!/bin/bash
# Several nodes, one rank for each GPU:
#
#   sbatch slurm/gpu.sbatch JOB [--input PATTERN] [--output DIR] [--set KEY=VALUE]...
#
# Options of sbatch before the script's name win over those below. `harrow` is taken from PATH,
# unless HARROW names the program.

#SBATCH --job-name=harrow
#SBATCH --nodes=2
#SBATCH --time=4:00:00

# Keep these two equal. --gpus-per-task would hide the other ranks' GPUs from NCCL.
#SBATCH --gpus-per-node=4
#SBATCH --ntasks-per-node=4

# Whole nodes; Harrow shares their cores and memory out among the ranks.
#SBATCH --exclusive
#SBATCH --mem=0

# Drain five minutes before the limit, then queue again and add to the same log.
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=harrow-%j.log

# Starts `harrow run` with the launcher after --, again if a rank crashes, and requeues the job
# while it makes progress.
exec "${HARROW:-harrow}" supervise --device=cuda "$@" \
    -- srun --mpi=pmix --kill-on-bad-exit --cpu-bind=none
