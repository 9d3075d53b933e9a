"""What `fix` must not lose or give away when it writes a package."""

import json
import os
import shutil
import stat
import subprocess

import pytest
from repairing import files_in

SPEC = "Data/com.apple.CoreML/model.mlmodel"
WEIGHTS = "Data/com.apple.CoreML/weights/weight.bin"
SECRET = b"the private key"
FORMS = [(), ("--skip", "all"), ("--split", 2)]


@pytest.fixture
def source(package, tmp_path):
    return shutil.copytree(package("cancelling"), tmp_path / "in.mlpackage")


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def secret(tmp_path):
    (tmp_path / "private").mkdir()
    (path := tmp_path / "private/diary").write_bytes(SECRET)
    return path


def list_item(package, path):
    manifest = json.loads((package / "Manifest.json").read_text())
    manifest["itemInfoEntries"]["0"] = {"author": "a", "description": "", "name": "n", "path": path}
    (package / "Manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("flags", FORMS)
@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda _: b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
        (lambda _: b"<!DOCTYPE html><html></html>", "web page"),
        (lambda data: data[:-1], "is cut off"),
        (lambda data: bytes(len(data)), "damaged"),
        (lambda _: b"", "weight.bin is"),
        (None, "is missing"),
    ],
)
def test_without_its_weights_a_good_output_stays(
    modelwhy, refusal, source, output, spoil, words, flags
):
    modelwhy("fix", source, "-o", output, *flags)
    before, data = files_in(output), (source / WEIGHTS).read_bytes()
    (source / WEIGHTS).unlink()
    if spoil:
        (source / WEIGHTS).write_bytes(spoil(data))
    archive = shutil.make_archive(source, "zip", source)
    for model in (source, archive, source / SPEC):
        line = refusal("fix", model, "-o", output, *flags)
        assert "weights/weight.bin" in line and words in line
    assert files_in(output) == before


@pytest.mark.parametrize("flags", FORMS)
def test_a_link_to_a_private_file_is_not_followed(modelwhy, source, output, secret, flags):
    (source / "notes.txt").symlink_to(secret)
    (source / "Data/more").symlink_to(secret.parent)
    (source / WEIGHTS).with_name("weight2.bin").symlink_to(secret)
    (source / "inner.json").symlink_to("Manifest.json")
    list_item(source, "more")
    report = modelwhy.json("fix", source, "-o", output, *flags)
    assert SECRET not in files_in(output).values()
    assert "inner.json" in {path.name for path in files_in(output)}
    assert any("notes.txt" in note and "weight2.bin" in note for note in report["notes"])
    assert "diary" not in modelwhy("size", source, "--json").stdout


def test_a_manifest_cannot_ask_for_a_private_file(refusal, source, output, secret):
    (source / "Data/Metadata.json").symlink_to(secret)
    list_item(source, "Metadata.json")
    assert "Data/Metadata.json: is a link" in refusal("fix", source, "-o", output)
    (source / WEIGHTS).unlink()
    (source / WEIGHTS).symlink_to(secret)
    assert "weight.bin" in refusal("fix", source, "-o", output)
    assert not output.exists()


def test_a_protobuf_takes_only_its_own_weights(modelwhy, source, output, secret):
    (source / WEIGHTS).with_name("weight").symlink_to(secret)
    modelwhy("fix", source / SPEC, "-o", output)
    assert SECRET not in files_in(output).values()


@pytest.mark.parametrize("linked", ["Data", os.path.dirname(WEIGHTS), WEIGHTS])
def test_the_models_own_files_may_be_behind_a_link(modelwhy, source, output, secret, linked):
    before = files_in(source)
    moved = shutil.move(source / linked, secret.with_name("store"))
    (source / linked).symlink_to(moved)
    if moved.is_dir():
        shutil.copy(secret, moved)
    modelwhy("fix", source, "-o", output, "--skip", "all")
    assert files_in(output) == before


def test_a_listed_item_of_a_download_cache_is_kept(modelwhy, source, output, tmp_path):
    (source / "Data/Metadata.json").write_text("{}")
    list_item(source, "Metadata.json")
    shell = shutil.copytree(source, tmp_path / "shell.mlpackage", copy_function=os.symlink)
    modelwhy("fix", shell, "-o", output, "--skip", "all")
    assert files_in(output) == files_in(source)


def test_nothing_is_written_into_a_package(modelwhy, refusal, source, output, tmp_path):
    modelwhy("fix", source, "-o", output)
    (output / "rates.json").write_text("mine")
    (tmp_path / "link.md").symlink_to(source / WEIGHTS)
    before = files_in(tmp_path)
    for call in [
        ("explain", source, "--report", source / "r.html"),
        ("size", source, "--report", source / "Data/r.md"),
        ("ops", source / SPEC, "--report", source / "r.csv"),
        ("ops", source, "--report", tmp_path / "link.md"),
        ("compare", output, source, "--report", source / "r.md"),
        ("check", source, "--budget", source / "Manifest.json", "--init", "--force"),
        ("fix", source, "-o", output, "--report", output / "r.html"),
        ("fix", source, "-o", tmp_path / "x.html", "--report", tmp_path / "x.html"),
        ("fix", source, "-o", output, "--inputs", output / "rates.json"),
        ("fix", source / SPEC, "-o", source / "new.mlpackage"),
    ]:
        assert "input" in refusal(*call)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("exists", [True, False])
def test_a_package_is_written_through_its_link(modelwhy, package, source, output, exists):
    output.symlink_to("v2.mlpackage/")
    if exists:
        shutil.copytree(package("pools"), output.resolve())
    modelwhy("fix", source, "-o", output, "--skip", "all")
    assert output.is_symlink() and files_in(output.resolve()) == files_in(source)


@pytest.mark.parametrize("flags", FORMS)
@pytest.mark.parametrize("private", ["", WEIGHTS])
def test_a_package_is_no_more_readable_than_its_input(modelwhy, source, output, private, flags):
    source.chmod(0o755)
    (source / private).chmod(0o700)
    modelwhy("fix", source, "-o", output, "--report", report := output.with_name("r.md"), *flags)
    assert not any(path.stat().st_mode & 0o077 for path in [report, output, *output.rglob("*")])


def test_a_public_package_stays_so(modelwhy, source, output):
    for path in [source, *source.rglob("*")]:
        path.chmod(0o755)
    modelwhy("fix", source, "-o", output, umask=0o022)
    assert {stat.S_IMODE(path.stat().st_mode) for path in output.rglob("*")} == {0o644, 0o755}


def test_the_report_of_a_package_names_no_folder(modelwhy, source, tmp_path):
    (folder := tmp_path / "Users/marta/acme").mkdir(parents=True)
    model, pages = shutil.move(source, folder), [tmp_path / "r.html", tmp_path / "r.md"]
    text = modelwhy("fix", model, "-o", folder / "out", *(f"--report={p}" for p in pages)).stdout
    written = "".join(page.read_text() for page in pages)
    assert "marta" not in text + written and "acme" not in written


SPY = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <sys/stat.h>
int fsync(int file) {
  struct stat facts;
  fstat(file, &facts);
  return fprintf(stderr, "%lu\n", (unsigned long)facts.st_ino) < 0;
}
int renameat2(int from, const char* old, int to, const char* name, unsigned flags) {
  fputs("swap\n", stderr);
  return ((__typeof__(&renameat2))dlsym(RTLD_NEXT, "renameat2"))(from, old, to, name, flags);
}
"""


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="uses LD_PRELOAD")
def test_every_file_is_on_the_disk_before_the_swap(modelwhy, source, output, tmp_path):
    spy = tmp_path / "spy.so"
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", spy, "-ldl"]
    subprocess.run(build, input=SPY, text=True, check=True)
    modelwhy("fix", source, "-o", output)
    log = modelwhy("fix", source, "-o", output, env=os.environ | {"LD_PRELOAD": str(spy)}).stderr
    before, after = (set(map(int, part.split())) for part in log.split("swap"))
    assert before == {path.stat().st_ino for path in [output, *output.rglob("*")]}
    assert after == {tmp_path.stat().st_ino}
