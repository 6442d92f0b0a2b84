#!/usr/bin/env bash
# Submits what the experiment lacks: an array of shards per model, then the judge, then the tables.
# The jobs inherit the environment, and with it Make's variables and the runtime that launch.sh set up.
set -e
source containers/common.sh

for name in SHARDS GPUS CPUS; do
    [[ ${!name} =~ ^([1-9][0-9]*)?$ ]] || die "$name is '${!name}'. Give a whole number from 1 up."
done
case $DRY_RUN in '' | 1) ;; *) die "DRY_RUN is '$DRY_RUN'. Give DRY_RUN=1, or leave it out." ;; esac
SHARDS=${SHARDS:-4}
experiment=$(basename -- "$EXPERIMENT" .toml)
logs=$(folder "${OUT:-outputs}/$experiment/slurm")
mark=cotdyn-$(checksum <<<"$logs")
read -ra extra <<<"$SBATCH_ARGS"
export HF_HUB_OFFLINE=${HF_HUB_OFFLINE:-1}

if [ -z "$DRY_RUN" ]; then
    queued=$(squeue --noheader --user "$(id -un)" --format '%F %k' | awk -v mark="$mark" '$2 == mark {print $1}' | sort -u | xargs)
    [ -z "$queued" ] || die "jobs for $experiment are still in the queue. Wait for them, or: scancel $queued"
fi
missing=$(containers/run.sh jobs --shards "$SHARDS" </dev/null)

# submit NAME GPUS MEMORY SBATCH_OPTION... containers/job.sh ARGUMENT...; sets `job` to the job's id.
# With `trying` set, it only asks Slurm whether it would take the job.
submit() {
    local name=${1//[^[:alnum:]._-]/_} gpus=$2 partition=$cpu_partition cpus=${CPUS:-2} memory=${MEMORY:-${3:-4G}}
    local gres='' log=%j line reason
    shift 3
    if [ "$gpus" != 0 ]; then
        gpus=${GPUS:-$gpus}
        partition=$PARTITION gres=gpu:${GPU_TYPE:+$GPU_TYPE:}$gpus cpus=${CPUS:-$((4 * gpus))} memory=${MEMORY:-$((48 * gpus))G}
    fi
    [[ $1 != --array* ]] || log=%A_%a
    [ -z "$trying" ] || local after=''
    line=(sbatch --parsable ${trying:+--test-only} "--job-name=$experiment-$name" "--comment=$mark" "--chdir=$PWD" --export=ALL
        --nodes=1 "--cpus-per-task=$cpus" "--mem=$memory" "--time=${TIME:-4:00:00}" ${gres:+"--gres=$gres"}
        ${partition:+"--partition=$partition"} ${ACCOUNT:+"--account=$ACCOUNT"}
        "--output=${logs//%/%%}/$name-$log.log" --open-mode=append --requeue --signal=B:USR1@120
        ${after:+"--dependency=afterany$after" --kill-on-invalid-dep=yes} "${extra[@]}" "$@")
    if [ -n "$trying" ]; then
        ! reason=$("${line[@]}" </dev/null 2>&1) || return 0
        # Many sites keep jobs without a GPU off the GPU partition.
        if [ -z "$gres$CPU_PARTITION" ] && [ -n "$partition" ]; then
            say "The partition $partition refuses a job with no GPU. Trying the cluster's default; CPU_PARTITION names another."
            cpu_partition=''
            submit "$name" 0 "$memory" "$@"
        else
            die "Slurm would refuse the job for $name. Nothing was submitted." "$reason" "$cure"
        fi
    elif [ -n "$DRY_RUN" ]; then
        printf '%q ' "${line[@]}" && echo
        job=JOB$((++count))
    else
        job=$("${line[@]}" </dev/null) || die "Slurm refused the job for $name; its reason is above." "$cure" \
            ${submitted:+"First cancel those already submitted: scancel$submitted"}
        job=${job%%;*}
        submitted+=" $job"
        echo "Job $job: $name"
    fi
}

# Each job waits for the one kind before it with afterany, so one failed model does not hold up the others' tables.
submit_all() {
    local after='' arrays='' kind name gpus shards memory
    while IFS=$'\t' read -r kind name gpus shards memory; do
        case $kind in
            model)
                submit "$name" "$gpus" "$memory" "--array=$shards" containers/job.sh shard "$name" "$SHARDS"
                arrays+=:$job
                ;;
            judge)
                after=$arrays submit judge "$gpus" "$memory" containers/job.sh judge
                arrays+=:$job
                ;;
        esac
    done <<<"$missing"
    after=$arrays submit tables 0 '' containers/job.sh tables
}

cure="Set PARTITION, CPU_PARTITION, ACCOUNT, TIME, GPUS, CPUS or MEMORY to suit. DRY_RUN=1 shows the sbatch lines."
cpu_partition=${CPU_PARTITION:-$PARTITION}
[ -n "$DRY_RUN" ] || trying=1 submit_all
trying='' submit_all
[ -n "$DRY_RUN" ] || echo "Logs go to $logs. make status shows the progress; make submit again does what is missing."
