#!/bin/bash
#SBATCH --nodes=2 --ntasks-per-node=1 --cpus-per-task=32 --gpus-per-node=4 --time=2-00:00:00 --requeue
# Submit it from an environment that has mabsa, with the arguments of `mabsa sweep`:
#   sbatch slurm.sh all --allow-departures --out /shared/runs/all
# A requeued job goes on where it stopped.
set -euo pipefail

export MABSA_DATA=${MABSA_DATA:-/shared/data} HF_HOME=${HF_HOME:-/shared/hf} RAY_USAGE_STATS_ENABLED=0
RAY_AUTH_TOKEN=$(openssl rand -hex 32)
export RAY_AUTH_TOKEN RAY_TMPDIR=/tmp/ray-$SLURM_JOB_ID  # short, since it holds sockets
port=$((20000 + SLURM_JOB_ID % 5000 * 2))                # other jobs may share the node
export RAY_ADDRESS=$SLURMD_NODENAME:$port
step=(srun --ntasks-per-node=1 --cpus-per-task="$SLURM_CPUS_PER_TASK")
node=(ray start --block --num-cpus="$SLURM_CPUS_PER_TASK")

# With this file in its home, the head does not ask cloud metadata addresses where it runs.
mkdir -p "$RAY_TMPDIR" && echo '{}' >"$RAY_TMPDIR/ray_bootstrap_config.yaml"
"${step[@]}" --nodes=1 --ntasks=1 --nodelist="$SLURMD_NODENAME" \
  env HOME="$RAY_TMPDIR" PYTHONUSERBASE="$HOME/.local" \
  "${node[@]}" --head --port=$port --dashboard-port=$((port + 1)) --dashboard-agent-listen-port=0 &
until ray job list --address="http://127.0.0.1:$((port + 1))" &>/dev/null; do
  kill -0 $! # the head has failed if this does
  sleep 2
done

# The sweep uses these nodes as they join.
if ((others = SLURM_JOB_NUM_NODES - 1)); then
  "${step[@]}" --nodes=$others --ntasks=$others --exclude="$SLURMD_NODENAME" \
    "${node[@]}" --address="$RAY_ADDRESS" --dashboard-agent-listen-port=0 &
fi

RAY_ADDRESS=http://127.0.0.1:$((port + 1)) ray job submit -- mabsa sweep "$@"
