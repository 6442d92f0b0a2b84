# shellcheck shell=bash
# Sourced by the other scripts, which all run from the checkout's root.
# They keep to bash 3.2 and need no Python, since a login node may have nothing newer.

say() { printf '%s\n' "$@" >&2; }
die() { say "Error: $1" "${@:2}"; exit 2; }
have() { command -v "$1" >/dev/null; }
checksum() { cksum | tr ' ' -; }

# zsh and sh leave the ~ of `make OUT=~/x` alone.
for name in EXPERIMENT DATA JUDGE BUNDLE OUT FIGURES HF_HOME TMPDIR VENV IMAGES IMAGE PYTHON; do
    case ${!name} in \~/*) export "$name=$HOME/${!name#\~/}" ;; esac
done
VENV=${VENV:-.venv}
IMAGES=${IMAGES:-.images}

# Prints a folder's real path, making the folder first.
folder() {
    { mkdir -p -- "$1" && (CDPATH='' cd -P -- "$1" && pwd -P); } || die "cannot make the folder $1. Choose another."
}

# The stacks that can stand in for a stack, smallest first.
covering() {
    case $1 in
        core) echo core cpu gpu ;;
        cpu) echo cpu gpu ;;
        *) echo "$1" ;;
    esac
}

# Apptainer, or else Singularity, which takes the same options. RUNTIME=apptainer stands for both.
sif_tool() { if have apptainer || ! have singularity; then echo apptainer; else echo singularity; fi; }

has_gpu() {
    case ${CUDA_VISIBLE_DEVICES-0} in '' | -1) return 1 ;; esac
    have nvidia-smi && nvidia-smi -L 2>/dev/null | grep -q '^GPU'
}

find_python() {
    local candidates=(python3 python3.11 python3.12 python3.13 python3.14 python) python
    [ -z "$PYTHON" ] || candidates=("$PYTHON")
    for python in "${candidates[@]}"; do
        if "$python" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    return 1
}

# A stamp in the venv holds the checksum of what was installed.
venv_ready() {
    local stack
    [ -x "$VENV/bin/python" ] || return 1
    for stack in $(covering "$1"); do
        [ "$(cat "$VENV/.stamp-$stack" 2>/dev/null)" != "$(checksum <"containers/requirements/$stack.txt")" ] || return 0
    done
    return 1
}

# The host's own CA bundle, if it names one, as behind a campus proxy.
ca_bundle() { echo "${SSL_CERT_FILE:-${REQUESTS_CA_BUNDLE:-${CURL_CA_BUNDLE:-$PIP_CERT}}}"; }

# An image is named after what went into its dependencies, so a stale one is simply not found.
# image_for RUNTIME STACK
image_for() {
    local recipe=Dockerfile tag
    [ "$1" != apptainer ] || recipe=cotdyn.def
    tag=$2-$(cat containers/{image.sh,install.sh,"$recipe",requirements/"$2".txt} | checksum)
    if [ "$1" = apptainer ]; then echo "$IMAGES/cotdyn-$tag.sif"; else echo "localhost/cotdyn:$tag"; fi
}

# Prints the smallest image already built that covers a stack: built_image RUNTIME STACK
built_image() {
    local stack image
    for stack in $(covering "$2"); do
        image=$(image_for "$1" "$stack")
        case $1 in
            apptainer) [ -e "$image" ] || continue ;;
            *) "$1" image inspect "$image" &>/dev/null || continue ;;
        esac
        echo "$image"
        return
    done
    return 1
}

commit() { git describe --always --dirty --abbrev=40 --exclude '*' 2>/dev/null || true; }

# --mount takes a line of CSV, which unlike --bind and --volume can hold any path: bind SOURCE TARGET [ro]
bind() { printf 'type=bind,"source=%s","destination=%s"%s' "${1//\"/\"\"}" "${2//\"/\"\"}" "${3:+,readonly}"; }
