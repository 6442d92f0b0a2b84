"""What Make chooses and passes on. Programs that record their arguments stand in for Python and the runtimes."""

import shlex
import shutil
import sys

import pytest

from cotdyn.config.stack import stack as stack_of
from tests.system.shell import MAKE_VARIABLES, ROOT, copy_checkout, environment, run

TOOLS = "awk basename bash cat cksum cp dirname echo env find grep head id make mkdir mktemp mv rm sed sort tr"
TOOLS += " uname xargs"
RECORD = 'printf "%s\\0" "${0##*/}" "$@" >>"$CALLS"; printf "\\1" >>"$CALLS"\n'
PYTHON = """case "$2 $3" in
    venv*) mkdir -p "$3/bin" && cp "$0" "$3/bin/python" && cp "$0" "$3/bin/pip" ;;
    cotdyn\\ *) [[ " $* " != *" jobs "* ]] || printf "$JOBS" ;;
    cotdyn.config.stack*) exec "$BARE_PYTHON" -S "$@" ;;
esac"""
ENGINE = """case $1 in
    image) [ -e "$CALLS.${3#*:}" ] ;;
    build) : >"$CALLS.${5#*:}" ;;
    run) [[ $* != *config.stack* ]] || PYTHONPATH=src exec "$BARE_PYTHON" -S "${@: -4}" ;;
esac"""


class Machine:
    """A fresh clone, and a PATH that holds only what a test puts there."""

    def __init__(self, folder):
        self.checkout, self.bin, self.log = copy_checkout(folder / "a clone"), folder / "bin", folder / "calls"
        self.bin.mkdir()
        self.log.touch()
        for tool in TOOLS.split():
            (self.bin / tool).symlink_to(shutil.which(tool))
        self.env = {"PATH": str(self.bin), "HOME": str(folder), "TMPDIR": str(folder), "CALLS": str(self.log)}
        self.env["BARE_PYTHON"] = sys.executable  # with -S, it has only the standard library
        self.add("python3", PYTHON)

    def add(self, name, script=""):
        program = self.bin / name
        program.unlink(missing_ok=True)  # Writing through a link would replace the host's own program.
        program.write_text(f"#!/usr/bin/env bash\n{RECORD}{script}\n")
        program.chmod(0o755)

    def add_gpu(self):
        self.add("nvidia-smi", "echo 'GPU 0: made up'")

    def make(self, *arguments, **options):
        self.log.write_text("")
        return run("make", *arguments, cwd=self.checkout, env=self.env, **options)

    def calls(self, *start):
        calls = [call.split("\0")[:-1] for call in self.log.read_text().split("\1")[:-1]]
        return [call[len(start) :] for call in calls if tuple(call[: len(start)]) == start]

    def cotdyn(self):
        (call,) = self.calls("python", "-m", "cotdyn")
        return call

    def installed(self):
        calls = self.calls("python", "-m", "pip", "install")
        return [call[-1].split("/")[-1].removesuffix(".txt") for call in calls if "-r" in call]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_a_stand_in_leaves_the_program_that_it_replaces_alone(machine, tmp_path):
    real = tmp_path / "real"
    real.write_text("the host's program")
    (machine.bin / "tool").symlink_to(real)
    machine.add("tool")
    assert real.read_text() == "the host's program"


@pytest.mark.parametrize(
    ("target", "gpu", "records", "experiment", "stack"),
    [
        ("all", False, False, "smoke", "cpu"),
        ("all", True, False, "paper", "gpu"),
        ("all", False, True, "paper", "core"),
        ("tables", False, False, "smoke", "cpu"),
        ("tables", True, False, "smoke", "cpu"),
        ("tables", True, True, "paper", "gpu"),
        ("tables", False, True, "paper", "core"),
        ("clean", False, False, "smoke", "core"),
    ],
)
def test_choice_of_experiment_and_requirements(machine, target, gpu, records, experiment, stack):
    if gpu:
        machine.add_gpu()
    if records:
        (machine.checkout / "outputs/paper").mkdir(parents=True)
        (machine.checkout / "outputs/paper/manifest.json").touch()
    first_line = machine.make(target).stdout.splitlines()[0]
    assert first_line.startswith(f"Experiment: {experiment}, as ")
    assert "EXPERIMENT=" in first_line
    assert machine.installed() == [stack]
    assert machine.cotdyn()[-1] == experiment


@pytest.mark.parametrize(
    ("text", "engine", "stack"),
    [
        ("limit = 1", "", "cpu"),
        ("limit = 1", "vllm", "gpu"),
        ("\ufeff'gpu'\t= true\r\n", "", "gpu"),
        ('engine = "vllm"', "", "gpu"),
        ('[[models]]\nsystem = """\ngpu = true\n"""', "", "cpu"),
    ],
)
@pytest.mark.parametrize("python", ["python3", "absent"])
def test_python_chooses_the_stack_of_ones_own_experiment(machine, text, engine, stack, python):
    machine.add("podman", ENGINE)
    (machine.checkout / "my own.toml").write_text(text)
    machine.make("fetch", "EXPERIMENT=my own.toml", f"ENGINE={engine}", f"PYTHON={python}", "RUNTIME=podman")
    built = [word for call in machine.calls("podman", "build") for word in call if word.startswith("STACK=")]
    assert built == ([f"STACK={stack}"] if python == "python3" else ["STACK=core", f"STACK={stack}"])


def test_bundling_ones_own_experiment_needs_no_python(machine):
    machine.add("podman", ENGINE)
    (machine.checkout / "mine.toml").write_text("gpu = true")
    machine.make("bundle", "BUNDLE=x.zip", "EXPERIMENT=mine.toml", "PYTHON=absent")
    assert "bundle" in machine.calls("podman", "run")[-1] and len(machine.calls("podman", "build")) == 1


def test_a_broken_experiment_file_is_named_before_any_set_up(machine):
    (machine.checkout / "mine.toml").write_text("gpu = ")
    done = machine.make("all", "EXPERIMENT=mine.toml", check=False)
    assert done.returncode and "mine.toml is not valid TOML" in done.stderr and "Traceback" not in done.stderr
    assert machine.installed() == []


def test_the_shipped_experiments_stacks_are_pythons():
    listed = dict(line.split() for line in (ROOT / "containers/stacks.txt").read_text().splitlines()[1:])
    assert listed == {path.stem: stack_of(path) for path in ROOT.glob("data/experiments/*.toml")}


def test_a_bundle_needs_no_experiment_and_only_the_core(machine):
    machine.add_gpu()
    machine.make("tables", "BUNDLE=f.zip")
    assert machine.installed() == ["core"]
    assert machine.cotdyn() == ["--make=BUNDLE=f.zip", "tables"]


@pytest.mark.parametrize(
    ("variables", "stack"),
    [
        ("FRESH=0", "core"),
        ("DATASETS=csqa BARE=1", "core"),
        ("FRESH=1", "cpu"),
        ("LIMIT=2 AUDIT=0", "cpu"),
    ],
)
def test_the_study_needs_an_engine_only_to_be_computed(machine, variables, stack):
    machine.make("all", "EXPERIMENT=study", *variables.split())
    assert machine.installed() == [stack]
    assert machine.cotdyn() == [*(f"--make={each}" for each in variables.split()), "run", "--", "study"]


def test_the_controls_variables_reach_their_commands(machine):
    machine.make("controls", "SAMPLES=2", "CUE_TARGET=wrong", "CONTROLS=drop,mistake:a b")
    assert machine.cotdyn() == [
        "--make=SAMPLES=2",
        "--make=CUE_TARGET=wrong",
        "--make=CONTROLS=drop,mistake:a b",
        "controls",
        "--",
        "smoke",
    ]
    machine.make("screen", "PADDING=9")
    assert machine.cotdyn() == ["--make=PADDING=9", "screen", "--", "smoke"]
    machine.make("compare", "A=smoke:$(x)", "B=-b")
    assert machine.cotdyn() == ["compare", "--", "smoke:$(x)", "-b"]


def test_set_up_happens_once_and_again_when_a_pin_moves(machine):
    machine.make("-j4", "all", "tables", "status")
    assert machine.installed() == ["cpu"]
    machine.make("all")
    assert machine.calls("python", "-m", "pip") == []
    with (machine.checkout / "containers/requirements/cpu.txt").open("a") as pins:
        pins.write("six==1.17.0\n")
    machine.make("all")
    assert machine.installed() == ["cpu"]


def test_a_failed_install_is_tried_again(machine):
    machine.add("python3", f'{PYTHON}\n[ "$2" != pip ] || [ -z "$BROKEN" ]')
    machine.env["BROKEN"] = "1"
    assert "pip failed" in machine.make("all", check=False).stderr
    del machine.env["BROKEN"]
    machine.make("all")
    assert machine.installed() == ["cpu"]


@pytest.mark.parametrize("runtime", ["", "podman"])
def test_paper_without_a_gpu_installs_nothing(machine, runtime):
    machine.add("podman", ENGINE)
    done = machine.make("all", "EXPERIMENT=paper", f"RUNTIME={runtime}", check=False)
    assert done.returncode
    assert "needs an NVIDIA GPU" in done.stderr
    assert "make smoke" in done.stderr
    assert not machine.calls("podman", "build")
    assert not (machine.checkout / ".venv").exists()


def test_values_stay_text(machine):
    text = """a b 'c' "d" $HOME $(shell touch made) `touch made`; touch made # \\ *"""
    machine.make("smoke", f"DATA={text}", "OUT=~/out", "FAST=1")
    assert machine.cotdyn() == [
        *("--make=FAST=1", f"--make=DATA={text}", f"--make=OUT={machine.env['HOME']}/out"),
        *("run", "--", "smoke"),
    ]
    assert not (machine.checkout / "made").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("all LIMT=2", "Unknown variable LIMT"),
        ("all EXPERIMENT=papr", "no experiment 'papr'"),
        ("all RUNTIME=lxc", "Give venv, apptainer, docker or podman"),
        ("all RUNTIME=docker", "no docker on PATH"),
        ("all RUNTIME=venv IMAGE=x.sif", "IMAGE needs a container"),
        ("all STACK=tpu", "Give core, cpu or gpu"),
        ("all PYTHON=python2", "no Python 3.11 or newer"),
        ("all BUNDLE=f.zip", "BUNDLE is for"),
        ("bundle", "BUNDLE=file.zip"),
        ("image", "needs Apptainer, Docker or Podman"),
        ("submit", "no sbatch"),
    ],
)
def test_bad_input_is_named_before_any_set_up(machine, arguments, message):
    done = machine.make(*arguments.split(), check=False)
    assert done.returncode
    assert message in done.stderr
    assert not (machine.checkout / ".venv").exists()


def test_a_gpu_experiment_takes_a_container_and_tokens_go_by_name(machine):
    machine.add_gpu()
    machine.add("docker", ENGINE)
    machine.env |= {"HF_TOKEN": "made-up-secret", "https_proxy": "http://me:made-up-secret@localhost:1"}
    machine.env |= dict.fromkeys(["LAB_KEY", "JUDGE_KEY", "UNPAIRED_KEY"], "made-up-secret")
    machine.env["COTDYN_API_KEYS"] = "http://localhost:1/v1=LAB_KEY,http://localhost:2/v1=JUDGE_KEY"
    machine.make("all", "EXPERIMENT=quick")
    assert "STACK=gpu" in machine.calls("docker", "build")[0]
    (call,) = machine.calls("docker", "run")
    assert {"HF_TOKEN", "https_proxy", "--gpus", "--user"} <= set(call)
    assert {"COTDYN_API_KEYS", "LAB_KEY", "JUDGE_KEY"} <= set(call) and "UNPAIRED_KEY" not in call
    assert "made-up-secret" not in machine.log.read_text()

    machine.make("status", "EXPERIMENT=quick")
    assert machine.calls("docker", "run")
    assert not machine.calls("docker", "build")
    with (machine.checkout / "containers/requirements/gpu.txt").open("a") as pins:
        pins.write("six==1.17.0\n")
    machine.make("all", "EXPERIMENT=quick")
    assert machine.calls("docker", "build")


def test_a_docker_client_with_no_engine_is_passed_over(machine):
    machine.add_gpu()
    machine.add("docker", "exit 1")
    machine.make("all", "EXPERIMENT=quick")
    assert machine.installed() == ["gpu"]


def test_dry_run_prints_an_array_per_model_then_dependent_jobs(machine):
    machine.add("sbatch")
    machine.env["JOBS"] = r"model\tsmall\t1\t0,1,2\nmodel\tlarge\t2\t2\njudge\tlarge\t2\t-\n"
    settings = "EXPERIMENT=paper DRY_RUN=1 SHARDS=3 PARTITION=big CPU_PARTITION=plain ACCOUNT=lab TIME=90 GPU_TYPE=h100"
    small, large, judge, tables = map(shlex.split, machine.make("submit", *settings.split()).stdout.splitlines())
    assert {"--array=0,1,2", "--gres=gpu:h100:1", "--partition=big", "--account=lab", "--time=90"} <= set(small)
    assert small[-4:] == ["containers/job.sh", "shard", "small", "3"]
    assert {"--array=2", "--gres=gpu:h100:2"} <= set(large)
    assert {"--dependency=afterany:JOB1:JOB2", "--gres=gpu:h100:2"} <= set(judge)
    assert {"--dependency=afterany:JOB1:JOB2:JOB3", "--partition=plain"} <= set(tables)
    assert not any(word.startswith("--gres") for word in tables)
    assert not any(word.startswith("--dependency") for word in small + large)
    assert not machine.calls("sbatch")


def test_a_refused_job_names_those_already_submitted(machine):
    machine.add("squeue")
    machine.add("sbatch", '[[ $* != *tables* || $* == *--test-only* ]] && echo "17;cluster"')
    machine.env["JOBS"] = r"model\tsmall\t0\t0\n"
    done = machine.make("submit", check=False)
    assert done.returncode
    assert "scancel 17\n" in done.stderr


GPU_JOBS_ONLY = '[[ $* != *--partition=big* || $* == *--gres* ]] || { echo "no GPU asked for" >&2; exit 1; }; echo 17'


def test_a_job_that_would_be_refused_stops_all_before_any_is_queued(machine):
    machine.add("squeue")
    machine.add("sbatch", GPU_JOBS_ONLY)
    machine.env["JOBS"] = r"model\tsmall\t1\t0\n"
    done = machine.make("submit", "PARTITION=big", "CPU_PARTITION=big", check=False)
    assert done.returncode and "Nothing was submitted.\nno GPU asked for" in done.stderr
    assert all("--test-only" in call for call in machine.calls("sbatch"))


def test_jobs_without_a_gpu_leave_a_partition_that_refuses_them(machine):
    machine.add("squeue")
    machine.add("sbatch", GPU_JOBS_ONLY)
    machine.env["JOBS"] = r"model\tsmall\t1\t0\njudge\tlarge\t0\t-\t17G\n"
    machine.make("submit", "PARTITION=big")
    model, judge, tables = (call for call in machine.calls("sbatch") if "--test-only" not in call)
    assert ["--partition=big" in call for call in (model, judge, tables)] == [True, False, False]
    assert {"--mem=17G", "--dependency=afterany:17"} <= set(judge) and "--mem=4G" in tables


SIF_TOOL = """case "$1 $2" in
    "build --help") echo "$OPTIONS" ;;
    build*) : >"${@: -2:1}" ;;
    *) env | grep ENV_HF_HOME >"$CALLS.env" ;;
esac"""


@pytest.mark.parametrize(
    ("tool", "options"),
    [("apptainer", "--build-arg --mksquashfs-args"), ("apptainer", "--build-arg"), ("singularity", "--build-arg")],
)
def test_older_apptainers_and_singularity(machine, tool, options):
    machine.add_gpu()
    machine.add(tool, SIF_TOOL)
    machine.env["OPTIONS"] = options
    machine.make("all", "EXPERIMENT=quick")
    assert ("--mksquashfs-args" in machine.calls(tool, "build")[-1]) == ("--mksquashfs-args" in options)
    assert "--nv" in machine.calls(tool, "--quiet", "exec")[0]
    assert machine.log.with_suffix(".env").read_text().startswith(f"{tool.upper()}ENV_HF_HOME=")


def test_singularity_builds_with_fakeroot_and_leaves_the_host_alone(machine, tmp_path):
    machine.add("singularity", SIF_TOOL)
    machine.add("id", "echo 1000")
    machine.env["OPTIONS"] = "--build-arg"
    machine.make("image", "RUNTIME=singularity")
    assert "--fakeroot" in machine.calls("singularity", "build")[-1]

    setup = (ROOT / "containers/cotdyn.def").read_text().partition("%setup")[2].partition("%files")[0]
    run("sh", "-c", setup, env=environment() | {"SINGULARITY_ROOTFS": str(tmp_path / "root")})
    assert (tmp_path / "root/run/wheels").is_dir()


def test_a_singularity_too_old_to_build_says_so(machine):
    machine.add("singularity", SIF_TOOL)
    assert "SingularityCE 4" in machine.make("image", "RUNTIME=singularity", check=False).stderr


def test_help_lists_every_variable_of_makes_own():
    listed = run("make", "help", cwd=ROOT, env=environment()).stdout
    others = {"\\", "COTDYN_TEST_DATA", "CUDA_VISIBLE_DEVICES", "HF_HUB_OFFLINE"}
    assert [name for name in MAKE_VARIABLES if name not in listed and name not in others] == []


def test_both_recipes_have_the_same_base():
    (base,) = (line for line in (ROOT / "containers/Dockerfile").read_text().splitlines() if "ARG BASE=" in line)
    assert "@sha256:" in base
    assert base.removeprefix("ARG ") in (ROOT / "containers/cotdyn.def").read_text()
