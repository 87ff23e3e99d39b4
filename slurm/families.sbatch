#!/bin/bash
# Cross-validates many families, each on one node, and requeues each until it is done.
#
#     ls families/*.fasta > families.txt
#     sbatch --array=1-$(grep -c '' families.txt) families.sbatch families.txt -m LG+FO+G12
#
# Task N takes the alignment on line N, say NAME.fasta, with NAME.treefile, and writes NAME.h5.
# Further arguments go to `esr cv`. Adapt the next three lines, or override them on sbatch's command line.
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=1G
#SBATCH --time=4:00:00
#
#SBATCH --job-name=esr
#SBATCH --ntasks=1
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

# Load your site's MPI module or activate your conda environment here.
esr=${ESR:-esr}

list=${1:?give a file that lists the alignments}
shift
alignment=$(sed -n "${SLURM_ARRAY_TASK_ID:?submit with --array}p" "$list" | tr -d '\r')
if [[ -z $alignment ]]; then
    echo "$list names no alignment on line $SLURM_ARRAY_TASK_ID." >&2
    exit 2
fi
file=$(basename -- "$alignment" .gz)
name=$(dirname -- "$alignment")/${file%.*}

"$esr" cv -T "${SLURM_CPUS_PER_TASK:-1}" -s "$alignment" -t "$name.treefile" -o "$name.h5" "$@" &
run=$!
warned=false
trap 'warned=true; kill -USR1 $run' USR1
# As in cv.sbatch: wait out the warning signal, and requeue only after it.
while kill -0 $run 2>/dev/null; do wait $run; done
wait $run
status=$?

# The last task's SLURM_JOB_ID names the whole array.
if $warned && ((status == 75)); then scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"; fi
exit $status
