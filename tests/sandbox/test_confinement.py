"""What a runner can reach, and what is said where it has no sandbox."""

import fcntl
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from preloading import library_of, without_sandbox

PROBE = Path(__file__).with_name("probe.cpp")
INHERITED = 200
ALWAYS_WITHHELD = {"variable", "descriptor", "memory"}  # which needs neither Landlock nor seccomp


class Site:
    """A file, two sockets and a process of the test's own, for probe.cpp to try."""

    def __init__(self, folder, port, bystander, inherited):
        self.report, self.inherited = folder / "report", inherited
        (folder / "targets").write_text(f"{port} {bystander}")
        names = f'#define SITE "{folder}"\n#define INHERITED {inherited}\n'
        self.probe = library_of(names + PROBE.read_text())

    def variables(self, *libraries):
        preload = " ".join([self.probe, *libraries])
        return os.environ | {
            "LD_PRELOAD": preload,
            "PRIVATE_TOKEN": "1",
            "MODELWHY_MEMORY_MB": "8000",
            "MODELWHY_PYTHON": sys.executable,
        }

    def run(self, modelwhy, *arguments, libraries=()):
        """The command's result, and for each thread of its runners what succeeded there."""
        self.report.write_text("")
        options = {"env": self.variables(*libraries), "pass_fds": [self.inherited]}
        result = json.loads(modelwhy(*arguments, "--json", **options).stdout)
        return result, self.threads()

    def threads(self):
        threads = {}
        for line in map(json.loads, self.report.read_text().splitlines()):
            self.attempts = set(line["tried"])
            succeeded = {name for name, done in line["tried"].items() if done}
            threads.setdefault((line["pid"], line["thread"]), set()).update(succeeded)
        return threads


@pytest.fixture(scope="module")
def site():
    with (
        tempfile.TemporaryDirectory() as name,  # pytest's are too long for a socket's name
        socket.create_server(("127.0.0.1", 0), backlog=1000) as tcp,
        socket.create_server(f"{name}/socket", family=socket.AF_UNIX, backlog=1000),
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,
        Path(name, "private").open("w") as private,
    ):
        inherited = fcntl.fcntl(private, fcntl.F_DUPFD, INHERITED)
        yield Site(Path(name), tcp.getsockname()[1], bystander.pid, inherited)
        os.close(inherited)


def threads_of_first_runner(threads):
    processes = [process for process, _ in threads]
    return processes.count(processes[0])


def test_the_probe_succeeds_in_any_other_process(site):
    site.report.write_text("")
    script = "import threading; threading.Thread().start()"
    command = [sys.executable, "-c", script]
    subprocess.run(command, env=site.variables(), pass_fds=[site.inherited], check=True)
    assert list(site.threads().values()) == [site.attempts] * 2


@pytest.mark.parametrize(
    "flags", [["--threads", 3], ["--threads", 3, "--runner", "python"]], ids=["bundled", "python"]
)
def test_no_thread_of_a_runner_reaches_anything(modelwhy, site, vocoder, flags):
    profile, confined = site.run(modelwhy, "profile", vocoder, *flags)
    assert profile["model"]["unconfined"] is None and profile["threads"] == 3
    assert not set.union(*confined.values())

    libraries = without_sandbox().values()
    profile, free = site.run(modelwhy, "profile", vocoder, *flags, libraries=libraries)
    assert "Landlock" in profile["model"]["unconfined"]
    assert all(succeeded == site.attempts - ALWAYS_WITHHELD for succeeded in free.values())
    assert threads_of_first_runner(confined) == threads_of_first_runner(free) >= 3


def test_the_default_threads_are_those_without_a_sandbox(modelwhy, vocoder):
    confined, free = (
        json.loads(modelwhy("profile", vocoder, "--json", env=os.environ | variables).stdout)
        for variables in ({}, without_sandbox())
    )
    assert (confined["threads"], confined["cores"]) == (free["threads"], free["cores"])
    assert confined["cores"] == len(os.sched_getaffinity(0))


def test_memory_is_capped(modelwhy, refusal, vocoder):
    """The runtime's probe of this machine's memory packs 134 MB of weights."""
    line = refusal("profile", vocoder, env=os.environ | {"MODELWHY_MEMORY_MB": "60"})
    assert "vocoder.pte" in line and "a run may take 60" in line and "MODELWHY_MEMORY_MB" in line
    line = refusal("profile", vocoder, env=os.environ | {"MODELWHY_MEMORY_MB": "2 GB"})
    assert "whole number of megabytes" in line


def test_without_a_sandbox_explain_predicts(modelwhy, vocoder, tmp_path):
    page = tmp_path / "page.html"
    result = modelwhy(vocoder, "--json", "--report", page, env=os.environ | without_sandbox())
    report = json.loads(result.stdout)
    assert (report["basis"], report["measurement"]) == ("predicted", None)
    assert report["model"]["unconfined"] is None
    for text in report["not_run"], result.stderr, page.read_text():
        assert "for want of a sandbox" in text and "Landlock" in text


@pytest.mark.parametrize(
    ("command", "sign_of_a_run"),
    [("profile", "Measured on"), ("size", "A run here took"), ("compare", "(interval ")],
)
def test_without_a_sandbox_other_commands_run_and_say_so(
    modelwhy, vocoder, tmp_path, command, sign_of_a_run
):
    page, variables = tmp_path / "page.html", os.environ | without_sandbox()
    arguments = [command, vocoder] + [vocoder] * (command == "compare")
    text = modelwhy(*arguments, "--report", page, env=variables).stdout
    for report in " ".join(text.split()), page.read_text():
        assert "not confined to a sandbox: this system has no Landlock" in report
    assert sign_of_a_run in " ".join(text.split())


def test_a_model_that_did_not_run_is_not_called_unconfined(modelwhy, vocoder):
    result = modelwhy("size", vocoder, "--no-run", "--json", env=os.environ | without_sandbox())
    assert json.loads(result.stdout)["model"]["unconfined"] is None


def test_a_python_reads_its_packages_but_not_a_home_on_its_path(refusal, vocoder, tmp_path):
    home, packages, elsewhere = tmp_path / "home", tmp_path / "packages", tmp_path / "elsewhere"
    for folder in home, packages, elsewhere:
        folder.mkdir()
    (home / "private").touch()
    (packages / "executorch").symlink_to(elsewhere)
    (elsewhere / "__init__.py").write_text(f"open({str(home / 'private')!r})")
    variables = {
        "MODELWHY_PYTHON": sys.executable,
        "HOME": home,
        "PYTHONPATH": f"{packages}:{home}",
    }
    line = refusal("profile", vocoder, "--runner", "python", env=variables)
    assert f"Permission denied: '{home}/private'" in line
