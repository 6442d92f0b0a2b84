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

# cotdyn takes, of the variables that are set, those that the command uses.
variables=()
while IFS='=' read -r name _; do
    [ -z "${!name}" ] || variables+=("--make=$name=${!name}")
done <<<"$(containers/options.sh)"
[ "$1" != compare ] || set -- "$@" -- "$A" "$B"
[ -z "$EXPERIMENT" ] || set -- "$@" -- "$EXPERIMENT"
exec "${prefix[@]}" -m cotdyn "${variables[@]}" "$@"
