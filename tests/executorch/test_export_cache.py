"""A stale export would let a test pass on a model that its source no longer describes."""

import runpy

import export_cache
import pytest

MODULE = """
from helpers import twice
WIDTH = 8
OTHER = 1
def scaled(x): return twice(x) * WIDTH
def mark(*shapes): return lambda function: function
@mark((4, 4))
def model(m, x): return scaled(x)  # a remark
"""
HELPERS = "def twice(x): return x + x\ndef unused(x): return -x"


@pytest.mark.parametrize(
    ("old", "new", "is_renewed"),
    [
        ("scaled(x)  #", "scaled(-x)  #", True),
        ("(4, 4)", "(4, 5)", True),
        ("WIDTH = 8", "WIDTH = 9", True),
        ("x + x", "x * x", True),
        ("OTHER = 1", "OTHER = 2", False),
        ("return -x", "return x", False),
        ("a remark", "another", False),
    ],
)
def test_a_recipe_holds_the_code_that_it_uses(tmp_path, monkeypatch, old, new, is_renewed):
    def recipe(name, edit):
        (tmp_path / name).mkdir()
        (tmp_path / name / "helpers.py").write_text(edit(HELPERS))
        (tmp_path / name / "models.py").write_text(edit(MODULE))
        monkeypatch.syspath_prepend(tmp_path / name)
        return export_cache.code_of(runpy.run_path(str(tmp_path / name / "models.py"))["model"])

    assert (recipe("a", str) != recipe("b", lambda text: text.replace(old, new))) == is_renewed


def test_another_executorch_exports_anew(monkeypatch):
    versions, before = export_cache.versions(), export_cache.folder_for("pte", "recipe")
    newer = versions.replace("executorch==", "executorch==1")
    monkeypatch.setattr(export_cache, "versions", lambda: newer)
    assert export_cache.folder_for("pte", "recipe") != before


def test_what_a_failed_export_left_is_not_used(tmp_path, monkeypatch):
    def fail(folder):
        (folder / "half").touch()
        raise OSError

    monkeypatch.setattr(export_cache, "CACHE", tmp_path)
    with pytest.raises(OSError):
        export_cache.made_once("pte", "recipe", fail)
    folder = export_cache.made_once("pte", "recipe", lambda folder: (folder / "whole").touch())
    assert export_cache.made_once("pte", "recipe", fail) == folder
    assert [file.name for file in folder.iterdir()] == ["whole"]
