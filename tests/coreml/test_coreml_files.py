"""Core ML models as people bring them."""

import hashlib
import os
import shutil
import stat
import zipfile

import pytest
from repairing import files_in
from spelling import SPEC, WEIGHTS

SHADOW = b"\0\x05\x16\x07\0\x02\0\0Mac OS X        " + bytes(200)
STAND_INS = {
    "Git LFS pointer": "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1000\n",
    "web page": "<!DOCTYPE html>\n<html>" + "<p>Sign in</p>\n" * 50_000,  # longer than the weights
}


@pytest.fixture
def source(package, tmp_path):
    return shutil.copytree(package("cancelling"), tmp_path / "in.mlpackage")


@pytest.fixture
def compiled(data, tmp_path):
    original = data / "samples/silero-vad/unified_palette_4bit.mlmodelc"
    for name, contents in files_in(original).items():
        (tmp_path / "in.mlmodelc" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in.mlmodelc" / name).write_bytes(contents)
    return tmp_path / "in.mlmodelc"


@pytest.fixture
def assert_clean(modelwhy, package, tmp_path):
    """`path` must give what the plain package gives."""

    def results(path, output):
        explained = modelwhy.json(path)
        modelwhy("fix", path, "-o", output)
        assert not any(file.is_symlink() for file in output.rglob("*"))
        return (
            explained["model"]["remarks"],
            explained["findings"],
            modelwhy.json("ops", path)["ops"],
            modelwhy.json("size", path)["parts"],
            files_in(output),
        )

    def check(path, output=tmp_path / "out.mlpackage"):
        assert results(path, output) == results(package("cancelling"), tmp_path / "clean.mlpackage")

    return check


@pytest.mark.parametrize("shadows", ["__MACOSX/", ""])  # the Finder's way, and ditto's
def test_a_zip_made_by_macos(assert_clean, source, tmp_path, shadows):
    with zipfile.ZipFile(tmp_path / "Archive.zip", "w") as archive:
        for path in [source, *source.rglob("*")]:
            name = path.relative_to(tmp_path)
            archive.write(path, name)
            archive.writestr(f"{shadows}{name.with_name('._' + name.name)}", SHADOW)
            if path.is_dir():
                archive.writestr(f"{name}/.DS_Store", b"\0\0\0\1Bud1")
    assert_clean(tmp_path / "Archive.zip")


def test_a_shadow_is_not_a_second_model(modelwhy, source, tmp_path):
    with zipfile.ZipFile(tmp_path / "Archive.zip", "w") as archive:
        archive.write(source / SPEC, "model.mlmodel")
        archive.writestr("._model.mlmodel", SHADOW)
    assert modelwhy.json("ops", tmp_path / "Archive.zip")["ops"]


def test_parts_that_the_finder_has_seen_are_replaced(modelwhy, source, tmp_path):
    modelwhy("fix", source, "-o", tmp_path / "parts", "--split", 3)
    (tmp_path / "parts/.DS_Store").touch()
    modelwhy("fix", source, "-o", tmp_path / "parts", "--split", 2)
    assert len(list((tmp_path / "parts").iterdir())) == 2


@pytest.fixture
def snapshot(source, tmp_path):
    """As the Hugging Face cache keeps a package."""
    folder = tmp_path / "hub/snapshots/0123abcd/model.mlpackage"
    (tmp_path / "hub/blobs").mkdir(parents=True)
    for name, contents in files_in(source).items():
        blob = tmp_path / "hub/blobs" / hashlib.sha256(contents).hexdigest()
        blob.write_bytes(contents)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(os.path.relpath(blob, (folder / name).parent))
    return folder


def test_a_package_of_links(assert_clean, snapshot, tmp_path):
    before = files_in(tmp_path / "hub")
    assert_clean(snapshot)
    assert files_in(tmp_path / "hub") == before


def test_links_without_their_targets_are_named(refusal, snapshot, tmp_path):
    (snapshot / SPEC).resolve().unlink()
    assert f"{SPEC}: is a symbolic link to ../" in refusal(snapshot)
    shutil.rmtree(tmp_path / "hub/blobs")
    assert "Manifest.json: is a symbolic link to ../" in refusal(snapshot)


def test_a_zip_of_links_is_named(refusal, snapshot, tmp_path):
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        for name in files_in(snapshot):
            entry = zipfile.ZipInfo(str(name))
            entry.external_attr = (stat.S_IFLNK | 0o777) << 16
            archive.writestr(entry, os.readlink(snapshot / name))
    assert "Manifest.json: is only a symbolic link in the zip" in refusal(tmp_path / "model.zip")


@pytest.mark.parametrize("kind", STAND_INS)
def test_a_stand_in_for_the_weights_is_named(modelwhy, refusal, source, tmp_path, kind):
    (source / WEIGHTS).write_text(STAND_INS[kind])
    for path in (source, shutil.make_archive(tmp_path / "model", "zip", source)):
        (remark,) = modelwhy.json(path)["model"]["remarks"]
        assert f"weights/weight.bin is a {kind}" in remark
        assert kind in refusal("fix", path, "-o", tmp_path / "out.mlpackage")


@pytest.mark.parametrize("kind", STAND_INS)
@pytest.mark.parametrize("name", [SPEC, "Manifest.json", "model.mil", "metadata.json"])
def test_a_stand_in_for_another_file_is_named(refusal, source, compiled, name, kind):
    folder = source if (source / name).exists() else compiled
    (folder / name).write_text(STAND_INS[kind])
    assert f"{folder}: {name}: is a {kind}" in refusal(folder)


def test_spaces_and_other_letters_in_paths(assert_clean, source, tmp_path):
    folder = tmp_path / "мои модели"
    moved = shutil.copytree(source, folder / "模型 (1).mlpackage")
    assert_clean(shutil.make_archive(tmp_path / "模型 1", "zip", tmp_path, folder.name))
    assert_clean(f"{moved}/", folder / "νέο μοντέλο.mlpackage")
    assert_clean(f"{moved}//", folder / "out.mlpackage")


def test_text_from_windows(modelwhy, compiled):
    expected = modelwhy.json("ops", compiled)["ops"]
    for name in ("model.mil", "metadata.json"):
        text = (compiled / name).read_text()
        (compiled / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert modelwhy.json("ops", compiled)["ops"] == expected
    assert modelwhy.json("ops", compiled / "model.mil")["ops"] == expected
    (compiled / "model.mil").write_text("program(1.3)", encoding="utf-16")
    assert "model.mil: is text in UTF-16" in modelwhy(compiled, status=2).stderr


@pytest.mark.parametrize("name", ["../note", "Data/../../note", "..\\note", "{folder}/note"])
def test_fix_writes_no_zip_entry_outside(refusal, source, tmp_path, name):
    path = shutil.make_archive(tmp_path / "model", "zip", source)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(name.format(folder=tmp_path), "")
    before = files_in(tmp_path)
    assert "leads outside the package" in refusal("fix", path, "-o", tmp_path / "out.mlpackage")
    assert files_in(tmp_path) == before
