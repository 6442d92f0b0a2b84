"""The real recipes, built on a base bootstrapped here so that no registry is needed."""

import os
import pwd
import shutil
from pathlib import Path

import pytest

from tests.support.cache import CACHE
from tests.support.compare import assert_same_results
from tests.system.shell import ROOT, TWO_QUESTIONS, copy_checkout, environment, run

pytestmark = pytest.mark.containers
SECRET = "made-up-secret-0451"


@pytest.fixture(scope="session")
def base():
    archive = CACHE / "bookworm.oci"
    if not archive.exists():
        archive.parent.mkdir(parents=True, exist_ok=True)
        run(ROOT / "tests/system/base.sh", archive)
    return f"oci-archive:{archive}"


@pytest.fixture
def podman_env(open_folder):
    """Podman with a store of its own, so that the machine's images are left alone."""
    storage, settings = open_folder / "storage.conf", open_folder / "containers.conf"
    storage.write_text(f'[storage]\ndriver = "overlay"\ngraphroot = "{open_folder}/g"\nrunroot = "{open_folder}/r"\n')
    # A nested container may not raise its limits, as Podman would by default.
    settings.write_text(
        '[containers]\ndefault_ulimits = ["nofile=20000:20000", "nproc=4096:4096"]\n[engine]\nruntime = "runc"\n'
    )
    yield environment(CONTAINERS_STORAGE_CONF=storage, CONTAINERS_CONF=settings, BUILDAH_ISOLATION="chroot")
    run("umount", open_folder / "g/overlay", check=False)


def test_dockerfile(open_folder, podman_env, base, reference):
    checkout = copy_checkout(open_folder / "a checkout")
    out = open_folder / 'scratch, "mine": $x' / "out"
    env = podman_env | {"OPENAI_API_KEY": SECRET, "no_proxy": f"{os.environ.get('no_proxy', '')},{SECRET}"}
    settings = (*TWO_QUESTIONS, "RUNTIME=podman", f"BASE={base}", f"OUT={out}")

    first = run("make", "all", *settings, "HF_HUB_OFFLINE=1", "RUNTIME_ARGS=--network none", cwd=checkout, env=env)
    assert "Building the cpu image" in first.stderr
    assert SECRET not in first.stdout + first.stderr
    assert_same_results(reference, out / "smoke")
    assert list((checkout / "paper_figures/smoke").glob("*.pdf"))
    assert not (checkout / ".venv").exists()

    # An edit to the source takes effect with no build, and `make image` then keeps the layer of dependencies.
    with (checkout / "src/cotdyn/__init__.py").open("a") as file:
        file.write("print('edited')\n")
    second = run("make", "status", *settings, cwd=checkout, env=env)
    assert "edited" in second.stdout
    assert "Building" not in second.stderr
    rebuilt = run("make", "image", *settings, cwd=checkout, env=env)
    assert "Installing collected packages" in first.stderr
    assert "Installing collected packages" not in rebuilt.stderr

    image = rebuilt.stdout.strip()
    alone = ("podman", "run", "--rm", "--network=none", "--http-proxy=false")
    assert "edited" in run(*alone, image, "--help", env=env).stdout
    assert SECRET not in run("podman", "inspect", image, env=env).stdout
    assert run(*alone, "--entrypoint=sh", image, "-c", "cat /run/secrets/* || true", env=env).stdout == ""


def test_definition_file_as_a_cluster_user(open_folder, base, reference):
    user = pwd.getpwnam("cotdyn-test")
    checkout = copy_checkout(open_folder / "a checkout")
    scratch = open_folder / "my scratch"
    run("chown", "-R", f"{user.pw_uid}:{user.pw_gid}", open_folder)
    apptainer = Path(shutil.which("apptainer") or "/opt/apptainer/bin/apptainer")
    env = environment(HOME=user.pw_dir, USER=user.pw_name, PATH=f"{apptainer.parent}:/usr/bin:/bin:/usr/sbin")
    env.pop("HF_HUB_OFFLINE", None)
    folders = [f"{name}={scratch / name}" for name in ("OUT", "FIGURES", "HF_HOME", "IMAGES", "TMPDIR")]

    def make(*arguments, **options):
        # With no Python to be had, Make finds Apptainer by itself.
        command = ("make", *arguments, *TWO_QUESTIONS, *folders, "PYTHON=false")
        return run(*command, cwd=checkout, env=env, user=user.pw_uid, group=user.pw_gid, extra_groups=[], **options)

    # --unsquash, since a test machine's /dev/fuse may be closed to users.
    assert "Building the cpu image with apptainer" in make("fetch", f"BASE={base}", "RUNTIME_ARGS=--unsquash").stderr
    (image,) = (scratch / "IMAGES").glob("*.sif")
    assert make("image", f"BASE={base}").stderr == ""

    env["COTDYN_COMMIT"] = "0123abc"
    make("all", f"IMAGE={image}", "HF_HUB_OFFLINE=1", "RUNTIME_ARGS=--unsquash --net --network none --no-mount tmp")
    assert_same_results(reference, scratch / "OUT/smoke")
    assert "0123abc" in (scratch / "OUT/smoke/manifest.json").read_text()
    assert {path.lstat().st_uid for path in scratch.rglob("*")} == {user.pw_uid}
    assert not {".venv", ".images", "outputs", "paper_figures"} & {path.name for path in checkout.iterdir()}
