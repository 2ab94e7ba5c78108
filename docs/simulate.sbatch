#!/usr/bin/env bash
#SBATCH --job-name=surestep
#SBATCH --output=surestep-%A-%a.log
#
# Runs one shard of `surestep simulate` or `surestep compare` in each task of a Slurm job array:
#
#   sbatch --array=1-N simulate.sbatch N FOLDER PROBLEM [OPTIONS OF SIMULATE]
#   sbatch --array=1-N simulate.sbatch N FOLDER compare PROBLEM [OPTIONS OF COMPARE]
#
# N is an argument so that a few tasks can run again, with --array=3,7 and all else the same.
set -euo pipefail

if [[ $# -lt 3 || -z ${SLURM_ARRAY_TASK_ID:-} ]]; then
    echo "usage: sbatch --array=1-N simulate.sbatch N FOLDER [compare] PROBLEM [OPTIONS]" >&2
    exit 2
fi
shards=$1 folder=$2
shift 2
command=simulate
if [[ $1 == compare ]]; then
    command=compare
    shift
fi

mkdir -p -- "$folder"
exec surestep "$command" "$@" \
    --shard "$SLURM_ARRAY_TASK_ID/$shards" \
    --threads "${SLURM_CPUS_PER_TASK:-1}" \
    --output "$folder/shard-$SLURM_ARRAY_TASK_ID.json"
