# shellcheck shell=bash
# Sourced by run.sh. Sets `prefix` to the command that starts the image's Python, on the checkout's source.
# Folders are mounted at the paths they have outside, so that a path cotdyn prints or records is a real one.

root=$(pwd -P)
flags=(--mount "$(bind "$root" "$root")" --mount "$(bind "${scratch:?}" /cotdyn-tmp)")
mounted=$'\n'$root$'\n'

share() {
    local target=${2:-$1}
    case $mounted in *$'\n'"$target"$'\n'*) return ;; esac
    mounted+=$target$'\n'
    flags+=(--mount "$(bind "$1" "$target")")
}

# Mounts the folder that a variable names, or the folder of the file it names, and resolves the variable's links.
share_variable() {
    local name=$1 path=${!1} real
    if [ -d "$path" ]; then
        real=$(folder "$path")
        printf -v "$name" %s "$real"
    else
        real=$(folder "$(dirname -- "$path")")
        printf -v "$name" %s "$real/$(basename -- "$path")"
    fi
    share "$real"
}

OUT=$(folder "${OUT:-outputs}")
FIGURES=$(folder "${FIGURES:-paper_figures}")
HF_HOME=$(folder "${HF_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/huggingface}")
[ -z "$HF_HUB_CACHE" ] || HF_HUB_CACHE=$(folder "$HF_HUB_CACHE")
for name in OUT FIGURES HF_HOME HF_HUB_CACHE DATA; do [ ! -d "${!name}" ] || share_variable $name; done
for name in EXPERIMENT JUDGE STYLE; do [ ! -f "${!name}" ] || share_variable $name; done
[[ $JUDGE != *.py:* || ! -f ${JUDGE%:*} ]] || share_variable JUDGE
[ -z "$BUNDLE" ] || share_variable BUNDLE

# A model's folder keeps the path it was given by, which may be its name in the tables.
IFS=, read -ra paths <<<"$MODELS,${JUDGE#local:},${CONTROLS//:/,},$BIND"
for path in "${paths[@]}"; do
    [ -d "$path" ] || continue
    share "$(folder "$path")"
    [[ $path != /* ]] || share "$(folder "$path")" "${path%/}"
done
IFS=, read -ra paths <<<"$BIND"
for path in "${paths[@]}"; do [ -d "$path" ] || die "BIND names '$path', which is no folder. Give folders, with commas between."; done

# With HOME in the scratch folder, so is every library's cache. torch needs USER where the user id has no name.
values=(HOME=/cotdyn-tmp TMPDIR=/cotdyn-tmp "USER=${USER:-cotdyn}" "PYTHONPATH=$root/src" PYTHONNOUSERSITE=1
    "HF_HOME=$HF_HOME" "COTDYN_COMMIT=${COTDYN_COMMIT:-$(commit)}")
ca=$(ca_bundle)
if [ -f "$ca" ]; then
    flags+=(--mount "$(bind "$ca" /etc/ssl/certs/ca-certificates.crt ro)")
    values+=({SSL_CERT_FILE,REQUESTS_CA_BUNDLE}"=/etc/ssl/certs/ca-certificates.crt")
fi
# These go by name: a value on a command line is there for every user of the machine to read.
names=$(compgen -e | grep -ixE '(HF|OPENAI|VLLM|NCCL|TRITON)_.*|(https?|all|no)_proxy|CUDA_VISIBLE_DEVICES|OMP_(NUM_THREADS|WAIT_POLICY)|TERM|NO_COLOR|COLUMNS' |
    grep -vxE 'HF_HOME|HF_DATASETS_CACHE|VLLM_CACHE_ROOT|TRITON_CACHE_DIR' || true)
# So do the keys that the user has paired with a server, and no others.
for pair in ${COTDYN_API_KEYS:+COTDYN_API_KEYS} ${COTDYN_API_KEYS//,/ } $API_KEY_ENV; do
    names+=$'\n'$(compgen -e | grep -xF -- "${pair##*=}" || true)
done
read -ra extra <<<"$RUNTIME_ARGS"

if [ "$RUNTIME" = apptainer ]; then
    [[ $IMAGE == *:* ]] || [ -e "$IMAGE" ] || die "there is no image $IMAGE. Give a .sif file, or leave IMAGE out to build one."
    tool=$(sif_tool)
    own=$(tr '[:lower:]' '[:upper:]' <<<"$tool")
    for name in $names; do export "${own}ENV_$name=${!name}"; done
    for value in "${values[@]:1}"; do export "${own}ENV_$value"; done
    if has_gpu; then
        flags+=(--nv)
        export "${own}ENV_TRITON_LIBCUDA_PATH=${TRITON_LIBCUDA_PATH:-/.singularity.d/libs}"
    fi
    cache=${own}_CACHEDIR
    export "$cache=${!cache:-$scratch/apptainer}"
    # Apptainer refuses to set HOME itself.
    prefix=("$tool" --quiet exec --cleanenv --no-eval --no-home --pwd "$root" "${flags[@]}" "${extra[@]}"
        "$IMAGE" env "${values[0]}" /opt/venv/bin/python)
else
    for name in $names "${values[@]}"; do flags+=(--env "$name"); done
    [ ! -t 0 ] || [ ! -t 1 ] || flags+=(--tty)
    # In a rootless engine, root inside is the caller outside.
    if [ "$RUNTIME" = docker ]; then
        docker info --format '{{.SecurityOptions}}' | grep -q rootless || flags+=(--user "$(id -u):$(id -g)")
        ! has_gpu || flags+=(--gpus all)
    else
        ! has_gpu || flags+=(--device nvidia.com/gpu=all)
    fi
    # The host's network reaches a proxy or a judge on localhost; its IPC lifts the 64 MB cap on /dev/shm.
    [[ $RUNTIME_ARGS == *--net* ]] || flags+=(--network host)
    # shellcheck disable=SC2034  # run.sh uses it
    prefix=("$RUNTIME" run --rm --interactive --ipc host --security-opt label=disable --workdir "$root" "${flags[@]}"
        "${extra[@]}" --entrypoint /opt/venv/bin/python "$IMAGE")
fi
