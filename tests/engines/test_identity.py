"""An engine's part in keys and manifests, and what adding another engine leaves alone."""

from dataclasses import replace

import pytest

from cotdyn import CotdynError
from cotdyn.engines import ENGINES, REFERENCE, EngineId, EngineKind, open_engine
from cotdyn.models import Model
from cotdyn.plumbing import machine

USUAL = {"torch": "2.0", "transformers": "5.0", "vllm": None}
MODEL = Model(id="mine", source="mine")


@pytest.fixture
def installed(monkeypatch):
    """Add an engine that is not named after its package. Return the installed versions."""
    versions = USUAL | {"numpy": "1.5"}
    monkeypatch.setattr(machine, "version", versions.get)
    kind = EngineKind(name="added", package="numpy", load=lambda model, fast: (model, fast))
    monkeypatch.setitem(ENGINES, "added", kind)
    return versions


def test_an_added_engine_is_keyed_by_its_packages_version(installed):
    engine = EngineId.here("added", "cpu", fast=False)
    assert engine.key() == ["added", "1.5", "2.0", False]
    assert str(engine) == "added 1.5 on cpu"
    assert replace(engine, name=REFERENCE).key() == ["transformers", "5.0", "2.0", False]
    assert open_engine("added", MODEL, fast=True) == (MODEL, True)


@pytest.mark.parametrize("name", ["transformers", "vllm", "openai"])
def test_an_added_engine_changes_no_other_engines_manifest(installed, name):
    assert EngineId.here(name, "cpu", fast=False).versions == USUAL


def test_being_installed_is_about_this_machine_and_not_the_manifests(installed):
    stored = EngineId("added", "cpu", False, USUAL)
    assert stored.version is None and stored.is_installed
    made_elsewhere = EngineId.here("added", "cpu", fast=False)
    del installed["numpy"]
    assert made_elsewhere.version == "1.5" and not made_elsewhere.is_installed


def test_a_missing_package_is_named(monkeypatch):
    kind = EngineKind(name="added", package="absent-package", load=lambda model, fast: None)
    monkeypatch.setitem(ENGINES, "added", kind)
    with pytest.raises(CotdynError, match="absent-package is not installed"):
        open_engine("added", MODEL)


def test_a_manifest_of_an_unknown_engine_gives_a_message():
    with pytest.raises(CotdynError, match="engine 'removed'"):
        EngineId("removed", "cpu", False, USUAL).key()
