#!/bin/bash
# Cross-validates one family on several nodes, and requeues itself until it is done.
#
#     sbatch cv.sbatch -s family.fasta -t family.treefile -m LG+FO+G12 -o family.h5
#
# The arguments go to `esr cv`. Adapt the next four lines, or override them on sbatch's command line.
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=1G
#SBATCH --time=4:00:00
#
#SBATCH --job-name=esr
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

# Load your site's MPI module or activate your conda environment here.
esr=${ESR:-esr}
launcher=${ESR_LAUNCHER:-srun}

threads=${SLURM_CPUS_PER_TASK:-1}
case $launcher in
srun) launch=(srun --mpi=pmix --cpus-per-task="$threads") ;;
mpirun) launch=(mpirun -n "$SLURM_NTASKS" --bind-to none) ;;
*) echo "The launcher must be srun or mpirun, not '$launcher'." >&2 && exit 2 ;;
esac

# Where esr has to leave a frozen rank behind, srun reports that rank's death, and esr its own status here.
ESR_STATUS_FILE=$(mktemp) && export ESR_STATUS_FILE
trap 'rm -f "$ESR_STATUS_FILE"' EXIT

# Two minutes before the limit Slurm signals this shell. Both launchers pass the signal on to the ranks.
"${launch[@]}" "$esr" cv -T "$threads" "$@" &
run=$!
warned=false
trap 'warned=true; kill -USR1 $run' USR1
# A signal interrupts `wait`; the last one gives the run's own status.
while kill -0 $run 2>/dev/null; do wait $run; done
wait $run
status=$?
if [[ -s $ESR_STATUS_FILE ]]; then status=$(<"$ESR_STATUS_FILE"); fi

# scancel also stops esr with status 75, and a cancelled job must not come back.
if $warned && ((status == 75)); then scontrol requeue "$SLURM_JOB_ID"; fi
exit "$status"
