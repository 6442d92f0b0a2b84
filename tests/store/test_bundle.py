import hashlib
import json
import zipfile
from pathlib import Path

import pytest

from tests.support.compare import contents


@pytest.fixture
def files(cli, experiment):
    cli("tables", experiment)
    cli("bundle", experiment, "--bundle", "run.zip")
    with zipfile.ZipFile("run.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def refusal(cli, files, summed=False):
    if summed:
        lines = [
            f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in files.items() if name != "SHA256SUMS"
        ]
        files = files | {"SHA256SUMS": "".join(lines)}
    with zipfile.ZipFile("bad.zip", "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    log = cli("tables", "--bundle", "bad.zip", "--out", "deep/out", status=1).stderr
    assert not Path("deep").exists()
    return log


def test_damage_is_refused(cli, files):
    shard = next(name for name in files if name.startswith("probes"))
    assert "does not match its checksum" in refusal(cli, files | {shard: files[shard][:-1]})
    assert "is missing" in refusal(cli, {name: data for name, data in files.items() if name != shard})
    Path("cut.zip").write_bytes(Path("run.zip").read_bytes()[:-200])
    assert "is damaged" in cli("tables", "--bundle", "cut.zip", status=1).stderr


def test_paths_that_lead_outside_are_refused(cli, files, tmp_path):
    for name in ("../../outside", str(tmp_path / "outside"), "traces/../../../outside"):
        assert "not a path inside a bundle" in refusal(cli, files | {name: b""}, summed=True)
    manifest = json.loads(files["manifest.json"])
    for change, message in (({"name": "../outside"}, "leads outside"), ({"format": 2}, "Upgrade cotdyn")):
        assert message in refusal(cli, files | {"manifest.json": json.dumps(manifest | change).encode()}, summed=True)


def test_a_bundle_leaves_ones_own_run_alone(cli, files):
    own = Path("outputs/mine/manifest.json").read_bytes()
    cli("tables", "--bundle", "run.zip")
    assert Path("outputs/mine/manifest.json").read_bytes() == own
    assert contents("outputs/mine-bundle") == contents("outputs/mine")


def test_bundling_with_other_settings_than_the_runs_is_refused(cli, experiment):
    cli("tables", experiment, "--judge", "local")
    assert "last ran with seed 0 and the judge toy" in cli("bundle", experiment, "--bundle", "b.zip", status=1).stderr
    assert "Bundle of 12 traces" in cli("bundle", experiment, "--bundle", "b.zip", "--judge", "local").stderr
