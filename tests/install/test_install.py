"""Installs modelwhy as a user does, from the git URL of a copy that is then removed."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from rigs import Board

ROOT = Path(__file__).resolve().parents[2]
SYSTEM_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so")

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads ELF files")


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Installation:
    """A new environment. pip builds under `scratch`, which `install` then removes."""

    def __init__(self, folder):
        self.folder, self.scratch = folder, folder / "scratch"
        self.source = self.scratch / "source"
        self.venv = folder / "venv"
        run(sys.executable, "-m", "venv", "--without-pip", self.venv)
        files = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT)
        for name in files.splitlines():
            if (ROOT / name).exists():
                (self.source / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, self.source / name)
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@invalid"]
        for command in [["init"], ["add", "."], ["commit", "-m", "All"]]:
            run(*git, *command, cwd=self.source)
        shutil.copy(ROOT / "examples/vocoder.pte", folder)

    def pip(self, *arguments):
        env = os.environ | {
            "TMPDIR": str(self.scratch),
            # As in the release preset, whose objects then serve.
            "CXX": "c++",
            "CCACHE_BASEDIR": str(self.scratch),
            "CCACHE_NOHASHDIR": "1",
        }
        run(sys.executable, "-m", "pip", "--python", self.venv / "bin/python", *arguments, env=env)

    def install(self, requirement):
        self.pip("install", requirement)
        shutil.rmtree(self.scratch)
        (self.package,) = self.venv.glob("lib/*/site-packages/modelwhy")

    def __call__(self, program, *arguments, **env):
        env = {"HOME": str(self.folder), "PATH": ""} | env
        return run(self.venv / "bin" / program, *arguments, cwd=self.folder, env=env)

    def assert_explains_and_repairs(self):
        before = json.loads(self("modelwhy", "vocoder.pte", "--json"))
        assert before["basis"] == "measured" and before["findings"][0]["id"] == "constant-work"
        self("modelwhy", "fix", "vocoder.pte", "-o", "fast.pte", "--no-time")
        script = "import modelwhy; print([f.id for f in modelwhy.explain('fast.pte').findings])"
        assert "constant-work" not in self("python", "-c", script)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("wheel"))
    installation.pip("wheel", "-w", installation.folder, f"git+{installation.source.as_uri()}")
    (installation.wheel,) = installation.folder.glob("*.whl")
    installation.install(installation.wheel)
    return installation


def test_the_wheel_of_a_git_url_explains_and_repairs(installed):
    installed.assert_explains_and_repairs()


def test_the_wheel_is_small_and_brings_nothing_else(installed):
    assert installed.wheel.stat().st_size < 25e6
    assert "-py3-none-" in installed.wheel.name
    assert {path.name.split("-")[0] for path in installed.package.parent.iterdir()} == {"modelwhy"}
    assert "modelwhy/py.typed" in zipfile.ZipFile(installed.wheel).namelist()


def test_the_second_wheel_brings_the_runners_for_devices(installed, tmp_path):
    """`tests/builds/macos` builds the one for macOS, which takes minutes."""
    kits = "-Ccmake.define.MODELWHY_DEVICES=linux-aarch64"
    installed.scratch.mkdir()
    installed.pip("wheel", "-w", tmp_path, kits, f"-Cbuild-dir={tmp_path}/build", ROOT / "devices")
    (wheel,) = tmp_path.glob("modelwhy_devices-*-py3-none-any.whl")
    assert wheel.name.split("-")[1] == installed.wheel.name.split("-")[1]
    with zipfile.ZipFile(wheel) as files:
        assert "modelwhy/devices/licenses/glibc.txt" in files.namelist()
        own = [files.read(name) for name in files.namelist() if "/modelwhy-" in name]
        assert len(own) == 3 and not any(os.fsencode(Path.home()) + b"/" in one for one in own)
    installed.pip("install", wheel)
    try:
        with Board(tmp_path, "Linux aarch64") as board:
            flags = ["--on", board.address, "--json"]
            report = json.loads(
                installed("modelwhy", "size", "vocoder.pte", *flags, PATH=board.env["PATH"])
            )
        assert (
            report["memory"]["measured_peak_bytes"]
            and report["ran_on"]["platform"] == "linux-aarch64"
        )
    finally:
        installed.pip("uninstall", "--yes", "modelwhy-devices")
    assert (installed.package / "modelwhy").exists()


def test_the_version_names_the_runtime(installed, modelwhy):
    version = installed("python", "-m", "modelwhy", "--version")
    assert version == modelwhy("--version").stdout
    assert version.startswith(f"modelwhy {installed.wheel.name.split('-')[1]} (ExecuTorch ")


def test_only_the_c_libraries_come_from_the_system(installed, tmp_path):
    """Not even with another release of the runtime on the library path."""
    for library in (installed.package / "lib").iterdir():
        (tmp_path / library.name).symlink_to(library)
    env = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    for program in [installed.package / "modelwhy", installed.package / "modelwhy-run"]:
        assert re.findall(r"PATH\).*\[(.*)\]", run("readelf", "-d", program)) == ["$ORIGIN/lib"]
        libraries = re.findall(r"(\S+) => (\S+)", run("ldd", program, env=env))
        folders = {Path(path).parent for name, path in libraries if not SYSTEM_LIBRARY.match(name)}
        assert folders == {installed.package / "lib"}


def test_each_library_has_its_licence(installed):
    licenses = [path.name.lower() for path in (installed.package / "licenses").iterdir()]
    other_names = {"crypto": "ssl", "z": "zlib", "bz2": "bzip2"}
    names = {re.match(r"lib([a-z0-9]+)", path.name)[1] for path in installed.package.glob("lib/*")}
    names |= {"cli11", "flatbuffers", "nlohmann", "toml", "coremltools", "xnnpack", "csv", "d3"}
    for name in names:
        assert any(other_names.get(name, name) in file for file in licenses), name


def test_the_stated_licence_covers_the_libraries(installed):
    """By what conda-forge says of each package whose licence the wheel holds."""
    (metadata,) = installed.package.parent.glob("modelwhy-*.dist-info/METADATA")
    stated = re.search("License-Expression: (.*)", metadata.read_text())[1].split(" AND ")
    assert not [name for name in stated if "GPL" in name]
    settings = (ROOT / "build/release/CMakeCache.txt").read_text()
    libraries = Path(re.search("ZIP_INCLUDE_DIR:PATH=(.*)", settings)[1]).parent
    packages = [json.loads(path.read_text()) for path in libraries.glob("conda-meta/*.json")]
    shipped = [p for p in packages if (installed.package / f"licenses/{p['name']}.txt").exists()]
    assert len(shipped) > 10
    assert {package["license"] for package in shipped} <= set(stated)


def test_no_library_needs_a_newer_libstdcxx_than_gcc_11s(installed):
    symbols = run("readelf", "--version-info", *installed.package.glob("lib/*"))
    assert max(map(int, re.findall(r"GLIBCXX_3\.4\.(\d+)", symbols))) <= 29
    assert max(map(int, re.findall(r"CXXABI_1\.3\.(\d+)", symbols))) <= 13


def test_python_runners_use_the_environments_python(installed, tmp_path):
    """The stand-in for a Mac leads to the import of coremltools, which this environment lacks."""
    shutil.copy(ROOT / "tests/coreml/mac/sitecustomize.py", tmp_path)
    model = tmp_path / "model.mil"
    model.write_text(
        "program(1.3) { func main<ios18>(tensor<fp16, [4]> x) {\n"
        "tensor<fp16, [4]> y = relu(x = x); } -> (y); }"
    )
    with pytest.raises(
        AssertionError, match=rf"needs coremltools .* in {installed.venv}/bin/python"
    ):
        path = str(ROOT / "tests/coreml/mac")
        installed("modelwhy", "profile", model, PYTHONPATH=str(tmp_path), PATH=path)
