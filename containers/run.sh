#!/usr/bin/env bash
# run.sh COMMAND [OPTION...]: runs cotdyn in the RUNTIME, and IMAGE, that launch.sh has set up. It installs nothing.
set -e
source containers/common.sh

# Kernel and font caches stay off the home quota and off shared disks.
scratch=${TMPDIR:-/tmp}/cotdyn-$UID
scratch=$(umask 077 && folder "$scratch")
[ -O "$scratch" ] || die "$scratch belongs to someone else. Set TMPDIR to another folder."

if [ "$RUNTIME" != venv ]; then
    source containers/container.sh
else
    prefix=("$VENV/bin/python")
    export MPLCONFIGDIR=${MPLCONFIGDIR:-$scratch/matplotlib} VLLM_CACHE_ROOT=${VLLM_CACHE_ROOT:-$scratch/vllm}
    export TRITON_CACHE_DIR=${TRITON_CACHE_DIR:-$scratch/triton}
    export TORCHINDUCTOR_CACHE_DIR=${TORCHINDUCTOR_CACHE_DIR:-$scratch/inductor}
    export FLASHINFER_WORKSPACE_BASE=${FLASHINFER_WORKSPACE_BASE:-$scratch}
    export CUDA_CACHE_PATH=${CUDA_CACHE_PATH:-$scratch/cuda}
    # A socket's path holds 107 bytes, which a scratch TMPDIR can exceed.
    export VLLM_RPC_BASE_PATH=${VLLM_RPC_BASE_PATH:-/tmp}
    PATH=$(folder "$VENV")/bin:$PATH  # vLLM calls ninja
fi

[ "$1" != stack ] || exec "${prefix[@]}" -m cotdyn.config.stack "$EXPERIMENT" "$ENGINE"

for option in out figures data models datasets limit seed samples cued-samples cue-target controls padding engine base-url api-key-env judge readout bundle style; do
    name=$(tr '[:lower:]-' '[:upper:]_' <<<$option)
    [ -z "${!name}" ] || set -- "$@" "--$option=${!name}"
done
for flag in fast audit fresh bare full; do
    name=$(tr '[:lower:]' '[:upper:]' <<<$flag)
    case $flag:${!name} in
        *: | fresh:0 | bare:0 | full:0) ;;
        "$flag:0") set -- "$@" "--no-$flag" ;;
        "$flag:1") set -- "$@" "--$flag" ;;
        *) die "$name is '${!name}'. Give $name=1 or $name=0, or leave it out." ;;
    esac
done
[ "$1" != compare ] || set -- "$@" -- "$A" "$B"
[ -z "$EXPERIMENT" ] || set -- "$@" -- "$EXPERIMENT"
exec "${prefix[@]}" -m cotdyn "$@"
