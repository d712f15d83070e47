"""A converted model that is damaged is never used."""

import logging
import os
import shutil

import numpy as np
import psutil
import pytest
from click.testing import CliRunner

from p3fusion import P3Embedder, P3Error, Settings
from p3fusion.embedding.checkpoints import ModelUnavailable
from p3fusion.embedding.encoders import checksums, model_cache
from p3fusion_cli.main import main

TEXTS = ["def add(a, b):\n    return a + b", "while x:\n    x = step(x)"]


class Cache:
    """A copy of the tests' cache. Its converter copies sound files, which takes no time."""

    def __init__(self, models, forget_models, folder, monkeypatch):
        self.models, self._forget_models, self.conversions = models, forget_models, 0
        members = Settings.of(models=models).members
        self.expected = P3Embedder(models=models).embed_documents(TEXTS)
        self._sound = {member: model_cache.converted(member).folder for member in members}
        for sound in self._sound.values():
            shutil.copytree(sound, folder / "models" / sound.name)
        monkeypatch.setenv("P3FUSION_CACHE", str(folder))
        monkeypatch.setattr(model_cache, "_run_converter", self._convert)
        self.folder = model_cache.converted_folder(members[0])

    def _convert(self, member, draft):
        self.conversions += 1
        without = shutil.ignore_patterns(checksums.CHECKSUMS)
        shutil.copytree(self._sound[member], draft, ignore=without, dirs_exist_ok=True)

    def embeds_rightly(self):
        """As a new process would."""
        self._forget_models()
        return np.array_equal(P3Embedder(models=self.models).embed_documents(TEXTS), self.expected)

    def prepare(self):
        self._forget_models()
        flags = [each for model in self.models for each in ("--model", model)]
        return CliRunner().invoke(main, ["prepare", *flags])

    def overwrite(self, name, count=None):
        """Zeros from the middle on, with the size and the time kept."""
        file = self.folder / name
        before = file.stat()
        with file.open("r+b") as stream:
            stream.seek(before.st_size // 2)
            stream.write(bytes(count or before.st_size - before.st_size // 2))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def cache(tiny_models, forget_models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Cache(tiny_models, forget_models, tmp_path / "cache", monkeypatch)


@pytest.mark.parametrize(
    "name", ["int8.weights", "int8.onnx", "probe.onnx", "tokenizer.json", "manifest.json"]
)
def test_a_damaged_file_of_the_right_size_is_converted_again(cache, name, caplog):
    assert cache.embeds_rightly()
    cache.overwrite(name, 64)
    with caplog.at_level(logging.WARNING, "p3fusion"):
        assert cache.embeds_rightly()
    assert f"{name} is missing or damaged" in caplog.text
    assert cache.embeds_rightly()
    assert cache.conversions == 1


def test_a_manifest_that_still_parses_is_checked_too(cache):
    manifest = cache.folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"window": 512', '"window": 112'))
    assert cache.embeds_rightly()
    assert cache.conversions == 1


def test_a_query_reads_only_its_own_graph_and_only_once(cache, monkeypatch):
    read, checksum = [], checksums._checksum
    monkeypatch.setattr(checksums, "_checksum", lambda f: read.append(f.name) or checksum(f))
    assert cache.embeds_rightly()
    assert "int8.weights" in read
    assert "fp32.weights" not in read
    read.clear()
    assert cache.embeds_rightly()
    assert read == []


def test_prepare_finds_damage_that_left_no_trace_in_the_file_system(cache, monkeypatch):
    monkeypatch.setattr(checksums, "version_of", str)
    assert cache.prepare().exit_code == 0
    cache.overwrite("fp32.weights", 64)
    assert cache.prepare().exit_code == 0
    assert cache.conversions == 1


def test_prepare_does_not_call_a_copy_ready_that_it_cannot_repair(cache, monkeypatch):
    def read_only(*_):
        raise OSError(30, "Read-only file system")

    monkeypatch.setattr(model_cache, "_run_converter", read_only)
    cache.overwrite("int8.weights")
    result = cache.prepare()
    assert (result.exit_code, result.stdout) == (1, "")
    assert "int8.weights is missing or damaged, and cannot be written" in result.stderr


def test_a_sound_copy_without_checksums_is_kept_and_checked_from_then_on(cache):
    (cache.folder / checksums.CHECKSUMS).unlink()
    assert cache.embeds_rightly()
    assert cache.conversions == 0
    assert "int8.weights" in checksums.recorded_checksums(cache.folder)


@pytest.mark.parametrize("name", ["int8.weights", "fp32.weights", "int8.onnx", "tokenizer.json"])
def test_a_damaged_copy_without_checksums_is_converted_again(cache, name):
    (cache.folder / checksums.CHECKSUMS).unlink()
    cache.overwrite(name)
    assert cache.embeds_rightly()
    assert cache.conversions == 1


def test_a_read_only_copy_without_checksums_runs_or_names_its_fault(cache, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)
    (cache.folder / checksums.CHECKSUMS).unlink()
    assert cache.embeds_rightly()
    cache.overwrite("int8.onnx")
    with pytest.raises(P3Error, match=f"{cache.folder} cannot be loaded"):
        cache.embeds_rightly()


def test_every_file_is_on_the_disk_before_the_copy_takes_its_name(cache, monkeypatch):
    shutil.rmtree(cache.folder)
    early = set()

    def fsync(descriptor):
        if not cache.folder.exists():
            early.add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(os, "fsync", fsync)
    assert cache.embeds_rightly()
    assert {file.stat().st_ino for file in cache.folder.iterdir()} <= early


def test_a_zeroed_note_of_a_revision_is_not_believed(cache, tmp_path):
    settings = Settings.of(models=cache.models)
    notes = list((tmp_path / "cache" / "revisions").iterdir())
    assert notes
    for note in notes:
        note.write_bytes(bytes(note.stat().st_size))
    assert Settings.of(models=cache.models) == settings


def test_the_converter_starts_during_the_download_and_ends_if_that_fails(
    tiny_models, tmp_path, monkeypatch
):
    def converters():
        children = psutil.Process().children()
        return [each for each in children if "converter_process" in " ".join(each.cmdline())]

    def fetch(member):
        raise ModelUnavailable(member.model, f"{len(converters())} converter was running")

    monkeypatch.setenv("P3FUSION_CACHE", str(tmp_path))
    monkeypatch.setattr(model_cache, "fetch", fetch)
    with pytest.raises(P3Error, match="1 converter was running"):
        model_cache.converted(Settings.of(models=tiny_models).members[0])
    assert converters() == []
    assert not list(tmp_path.glob("models/*.draft-*"))
