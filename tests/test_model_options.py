import errno
import os
from dataclasses import fields

import pytest

from p3fusion import P3Error, Runtime, Settings
from p3fusion.embedding.options import ModelKeywords, ModelOptions

FITTED = "0123456789abcdef"
STORED = Settings.of("small", calibration=FITTED)


def test_the_typed_keywords_are_the_options():
    declared = {field.name: field.type for field in fields(ModelOptions) if field.name != "pair"}
    assert declared == ModelKeywords.__annotations__


@pytest.mark.parametrize("pair", [None, "small"])
def test_stored_models_keep_their_calibration_and_take_this_machines_runtime(pair):
    chosen = Settings.chosen(ModelOptions(pair=pair, threads=1), STORED)
    assert chosen == STORED.with_runtime(Runtime(threads=1))


def test_other_models_or_layers_leave_the_stored_calibration_behind():
    assert Settings.chosen(ModelOptions(pair="codebert"), STORED) == Settings.of("codebert")
    assert Settings.chosen(ModelOptions(layers=3), STORED) == Settings.of("small", layers=3)
    assert Settings.of("small", layers=3).calibration is None


def test_naming_the_stored_layers_again_changes_nothing():
    stored = Settings.of("small", layers=3, calibration=FITTED)
    assert Settings.chosen(ModelOptions(layers=3), stored) == stored


def test_settings_can_be_asked_for_as_options():
    settings = STORED.with_runtime(Runtime(precision="fp32"))
    assert Settings.chosen(settings.as_options()) == settings
    assert settings.as_options(threads=1).runtime == Runtime(precision="fp32", threads=1)
    with pytest.raises(P3Error, match="either settings, or a pair"):
        settings.as_options("small")


def test_pinned_options_outlive_the_calibration_file(tmp_path):
    (tmp_path / "mine.npz").write_bytes(b"contents")
    options = ModelOptions(pair="small", calibration=tmp_path / "mine.npz")
    expected, pinned = Settings.chosen(options), options.pinned()
    (tmp_path / "mine.npz").unlink()
    assert Settings.chosen(pinned) == expected
    assert Settings.chosen(ModelOptions(calibration="none").pinned(), STORED).calibration is None


def test_an_unreadable_calibration_file_names_its_cause(tmp_path):
    (tmp_path / "loop.npz").symlink_to("loop.npz")
    for file, code in [(tmp_path, errno.EISDIR), (tmp_path / "loop.npz", errno.ELOOP)]:
        with pytest.raises(P3Error, match=f"{file} cannot be read: {os.strerror(code)}"):
            Settings.of("small", calibration=file)
