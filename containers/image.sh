#!/usr/bin/env bash
# Builds STACK's image with RUNTIME, and prints its name.
set -e
source containers/common.sh

image=$(image_for "$RUNTIME" "$STACK")
if [ -z "$BASE" ]; then
    BASE=debian:bookworm-slim
    [ "$STACK" != gpu ] || BASE=$(sed -n 's/^ARG BASE=//p' containers/Dockerfile)
    # Podman will not guess a short name's registry.
    [ "$RUNTIME" != podman ] || BASE=docker://$BASE
fi
read -ra flags <<<"$BUILD_ARGS"

# An index or proxy URL may hold a password, so these go in a file that the build only borrows.
lent=$(mktemp -d "$(folder "${TMPDIR:-/tmp}")/cotdyn-build.XXXXXX")
trap 'rm -rf "$lent" ${partial:+"$partial"}' EXIT
for name in PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST PIP_DEFAULT_TIMEOUT TORCH_INDEX_URL \
    http_proxy https_proxy no_proxy HTTP_PROXY HTTPS_PROXY NO_PROXY; do
    [ -z "${!name}" ] || printf 'export %s=%q\n' "$name" "${!name}"
done >"$lent/settings"
ca=$(ca_bundle)
[ ! -f "$ca" ] || cp "$ca" "$lent/ca"
[ ! -d "$PIP_FIND_LINKS" ] || wheels=$(folder "$PIP_FIND_LINKS")

announce() {
    say "Building the $STACK image with $RUNTIME."
    [ "$STACK" != cpu ] || [ -n "$TORCH_INDEX_URL$wheels" ] ||
        say "pip's usual torch brings 3 GB of CUDA. For the CPU build see TORCH_INDEX_URL in docs/cluster.md."
}

failed() {
    die "$RUNTIME could not build the image; its reason is above." \
        "If this machine forbids builds, run make image on another and pass the result as IMAGE=, or use RUNTIME=venv."
}

if [ "$RUNTIME" = apptainer ]; then
    contents=$({ echo "$BASE" && find src data -type f ! -name '*.pyc' -exec cksum {} + | sort; } | checksum)
    if [ ! -e "$image" ] || [ "$(cat "$image.source" 2>/dev/null)" != "$contents" ]; then
        tool=$(sif_tool)
        options=$("$tool" build --help 2>&1 || true)
        [[ $options == *--build-arg* ]] || die "this $tool takes no build arguments, which need Apptainer 1.2 or SingularityCE 4." \
            "Run make image on another machine and pass the result as IMAGE=, or use RUNTIME=venv."
        # Only Apptainer 1.4 and newer can be told to compress quickly.
        [[ $options != *--mksquashfs-args* ]] || flags+=(--mksquashfs-args '-comp gzip -Xcompression-level 1')
        # Apptainer fakes root by itself. SingularityCE has to be asked.
        [ "$tool" = apptainer ] || [ "$(id -u)" = 0 ] || flags+=(--fakeroot)
        announce
        case $BASE in
            oci-archive:* | docker-archive:* | docker-daemon:*) bootstrap=${BASE%%:*} from=${BASE#*:} ;;
            *) bootstrap=docker from=${BASE#docker://} ;;
        esac
        [ ! -e "$BASE" ] || bootstrap=localimage
        flags+=(--mount "$(bind "$lent" /run/secrets ro)")
        [ -z "$wheels" ] || flags+=(--mount "$(bind "$wheels" /run/wheels ro)")
        partial=$(folder "$IMAGES")/partial-$$.sif
        cache=$(tr '[:lower:]' '[:upper:]' <<<"$tool")_CACHEDIR
        env "$cache=${!cache:-$lent/cache}" "$tool" build --build-arg "BOOTSTRAP=$bootstrap" --build-arg "BASE=$from" \
            --build-arg "STACK=$STACK" --build-arg "COMMIT=$(commit)" "${flags[@]}" "$partial" containers/cotdyn.def >&2 || failed
        mv "$partial" "$image"
        echo "$contents" >"$image.source"
    fi
else
    announce
    flags+=(--secret "id=settings,src=$lent/settings")
    [ ! -f "$ca" ] || flags+=(--secret "id=ca,src=$lent/ca")
    [ -z "$wheels" ] || flags+=(--build-context "wheels=$wheels")
    "$RUNTIME" build --file containers/Dockerfile --tag "$image" --network host --build-arg "BASE=$BASE" \
        --build-arg "STACK=$STACK" --build-arg "COMMIT=$(commit)" "${flags[@]}" . >&2 || failed
fi
echo "$image"
