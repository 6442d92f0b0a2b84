#!/usr/bin/env bash
# launch.sh COMMAND: chooses the experiment, the stack it needs and the runtime, sets that up, and hands over to run.sh.
# Make's variables arrive in the environment.
set -e
source containers/common.sh
command=$1

choose_experiment() {
    local why="its records are in ${OUT:-outputs}"
    EXPERIMENT=paper
    if [ ! -e "${OUT:-outputs}/paper/manifest.json" ]; then
        case $command in
            run | generate | probe | controls | screen | judge | setup | image | fetch | submit | doctor)
                why="this machine has an NVIDIA GPU"
                has_gpu || EXPERIMENT=smoke why="there is no NVIDIA GPU here and no record of a paper run"
                ;;
            *) EXPERIMENT=smoke why="there is no record of a paper run" ;;
        esac
    fi
    echo "Experiment: $EXPERIMENT, as $why. Choose with EXPERIMENT=smoke, cpu, study, pilot, quick, paper or a TOML file."
}

# Prints the stack that computes the experiment's records, as cotdyn.config.stack decides it.
engine_stack() {
    local file=data/experiments/$EXPERIMENT.toml name stack python
    [ -f "$file" ] || file=$EXPERIMENT
    if [ ! -f "$file" ] && [ -f "${OUT:-outputs}/$EXPERIMENT/imported.json" ]; then echo cpu && return; fi
    [ -z "$BASE_URL" ] || ENGINE=${ENGINE:-openai}
    [ -f "$file" ] || die "there is no experiment '$EXPERIMENT'. Give smoke, cpu, study, pilot, quick, paper or the path of a TOML file."
    while read -r name stack; do
        if [ "$name" = "$EXPERIMENT" ] && [ -z "$ENGINE" ]; then echo "$stack" && return; fi
    done <containers/stacks.txt
    if python=$(find_python); then
        PYTHONPATH=src "$python" -m cotdyn.config.stack "$file" "$ENGINE"
    elif [ -z "$STACK$IMAGE" ]; then
        # The smallest image has a Python. With STACK or IMAGE given, nothing here depends on the answer.
        EXPERIMENT=$file STACK=core BUNDLE='' containers/launch.sh stack </dev/null
    fi
}

# Succeeds if a variable is set that may ask for other traces. Those that are listed here cannot.
asks_for_other_traces() {
    local name
    while IFS='=' read -r name _; do
        case $name in
            MODELS | DATASETS | JUDGE | READOUT | API_KEY_ENV | PADDING | FRESH) continue ;;
            DATA | OUT | FIGURES | BARE | STYLE | FULL) continue ;;
        esac
        [ -z "${!name}" ] || return 0
    done <<<"$(containers/options.sh)"
    return 1
}

# Whether shipped records will stand in for computing, which then needs no engine. See cotdyn.pipeline.shipped.
from_shipped() {
    [[ $command =~ ^(run|tables|figures|report|verify|audit|doctor|judge)$ ]] && [ -f "data/records/$EXPERIMENT.zip" ] &&
        [ -z "${FRESH#0}" ] && ! asks_for_other_traces && [[ $JUDGE != local* ]] &&
        ! grep -qs '"records": "cache"' "${OUT:-outputs}/$EXPERIMENT/manifest.json"
}

working_runtimes() {
    ! have "$(sif_tool)" || echo apptainer
    ! docker info &>/dev/null || echo docker
    ! have podman || echo podman
}

# Sets RUNTIME where the user has not: what is already set up comes first.
choose_runtime() {
    local runtimes runtime
    if [ -n "$IMAGE" ]; then
        [ -e "$IMAGE" ] || RUNTIME=$(working_runtimes | grep -v apptainer | head -n 1)
        RUNTIME=${RUNTIME:-apptainer}
        return
    fi
    RUNTIME=venv
    if [ "$command" = setup ] || { [ "$command" != image ] && venv_ready "$STACK"; }; then return; fi
    # Where Python will do, only the GPU stack is worth a container.
    if [ "$command" != image ] && [ "$engine" != gpu ] && find_python >/dev/null; then return; fi
    runtimes=$(working_runtimes)
    for runtime in $runtimes; do
        if built_image "$runtime" "$STACK" >/dev/null; then RUNTIME=$runtime && return; fi
    done
    if [ "$command" = image ] || [ "$STACK" = gpu ] || ! find_python >/dev/null; then
        RUNTIME=$(head -n 1 <<<"${runtimes:-venv}")
    fi
}

ready() {
    if [ "$RUNTIME" = venv ]; then venv_ready "$STACK"; else [ -n "$IMAGE" ] || built_image "$RUNTIME" "$STACK" >/dev/null; fi
}

case $command:${BUNDLE:+given} in
    compare:)
        if [ -z "$A" ] || [ -z "$B" ]; then die "name what to compare: make compare A=RUN:MODEL B=RUN:MODEL"; fi
        EXPERIMENT='' engine=core
        ;;
    bundle:) die "name the archive to write: make bundle BUNDLE=file.zip" ;;
    tables:given | figures:given | report:given | verify:given | audit:given) EXPERIMENT='' engine=core ;;
    bundle:given | *:)
        [ -n "$EXPERIMENT" ] || choose_experiment
        if from_shipped; then engine=core; else engine=$(engine_stack); fi
        ;;
    *) die "BUNDLE is for make bundle, tables, figures, report, verify and audit. Leave it out, or use one of those." ;;
esac

case $STACK in '' | core | cpu | gpu) ;; *) die "STACK is '$STACK'. Give core, cpu or gpu." ;; esac
if [ -z "$STACK" ]; then
    STACK=${engine:-cpu}
    case $command in
        status | bundle | clean | purge) STACK=core ;;
        setup | image | fetch | submit) ;;
        *) [ "$engine" != gpu ] || has_gpu || STACK=core no_gpu=1 ;;
    esac
fi

case $RUNTIME in
    '') choose_runtime ;;
    venv) [ -z "$IMAGE" ] || die "IMAGE needs a container. Leave out RUNTIME=venv, or IMAGE." ;;
    singularity) RUNTIME=apptainer ;;
    apptainer | docker | podman) ;;
    *) die "RUNTIME is '$RUNTIME'. Give venv, apptainer, docker or podman, or singularity." ;;
esac

# Install nothing only to learn that there is no GPU. With records there may be nothing left to compute.
if [ -n "$no_gpu" ] && [[ $command =~ ^(run|generate|probe|controls|screen|judge)$ ]] && ! ready &&
    [ ! -e "${OUT:-outputs}/$(basename -- "$EXPERIMENT" .toml)/manifest.json" ]; then
    die "$EXPERIMENT needs an NVIDIA GPU (see REPRODUCE.md), and nvidia-smi shows none here. Nothing was installed." \
        "Without one:   make smoke, make all EXPERIMENT=cpu, or make tables BUNDLE=file.zip" \
        "On a cluster:  make fetch EXPERIMENT=$EXPERIMENT, then make submit EXPERIMENT=$EXPERIMENT"
fi
[ "$command" != submit ] || [ -n "$DRY_RUN" ] || have sbatch ||
    die "there is no sbatch here. Run make submit on a Slurm login node, or make all on this machine."

export EXPERIMENT STACK RUNTIME IMAGE
if [ "$RUNTIME" = venv ]; then
    [ "$command" != image ] || die "make image needs Apptainer, Docker or Podman. Install one, or load its module."
    containers/venv.sh "$STACK"
elif ! have "${RUNTIME/apptainer/$(sif_tool)}"; then
    die "there is no $RUNTIME on PATH. Install it, load its module, or choose another RUNTIME."
elif [ "$command" = image ]; then
    [ -z "$IMAGE" ] || die "IMAGE names an image built elsewhere. Leave it out; IMAGES is the folder to build in."
    containers/image.sh
elif [ -z "$IMAGE" ]; then
    IMAGE=$(built_image "$RUNTIME" "$STACK" || containers/image.sh)
fi

case $command in
    setup | image) ;;
    submit) exec containers/submit.sh ;;
    *) exec containers/run.sh "$command" ;;
esac
