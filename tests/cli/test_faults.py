"""A full disk or a signal leaves the input and an earlier output as they were, and nothing else."""

import fcntl
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM

import pytest
from held_runs import Run, held_at_first_file, wait_for

ENDINGS = pytest.mark.parametrize(
    ("send", "number"),
    [
        pytest.param(send, number, id=f"{send.__name__}-{number.name}")
        for send, numbers in [
            (os.kill, [SIGINT, SIGTERM, SIGHUP, SIGKILL]),
            (os.killpg, [SIGINT, SIGKILL]),
        ]
        for number in numbers
    ],
)
WRITERS = {
    "fix": ("out.pte", ["fix", "--no-time", "-o"]),
    "report": ("out.html", ["ops", "--report"]),
    "budget": ("out.toml", ["check", "--init", "--force", "--budget"]),
}


class Site:
    """A model, an earlier output and an empty TMPDIR."""

    def __init__(self, modelwhy, vocoder, folder, writer):
        name, (command, *flags) = WRITERS[writer]
        self.folder, self.scratch = folder, folder / "tmp"
        self.scratch.mkdir()
        self.model = shutil.copy(vocoder, folder)
        self.output = folder / name
        self.output.write_text("earlier")
        self.command = [modelwhy.path, command, self.model, *flags, self.output]
        self._before = self._contents()

    def _contents(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}

    def is_as_it_was(self):
        return self._contents() == self._before


@pytest.fixture
def site_of(modelwhy, vocoder, tmp_path):
    return lambda writer="fix": Site(modelwhy, vocoder, tmp_path, writer)


@ENDINGS
def test_a_signal_while_the_runner_hangs(site_of, send, number):
    site = site_of()
    with Run(site.command, site.scratch) as run:
        run.hung_runner()
        assert not site.is_as_it_was()
        send(run.pid, number)
        assert run.finish() == (-number, "", "")
    assert site.is_as_it_was()


def test_one_signal_ends_work_that_never_looks_up(modelwhy, vocoder):
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    command = [modelwhy.path, "ops", vocoder, "--json"]
    with subprocess.Popen(command, stdout=writing) as run, open(reading, "rb", 0) as output:
        os.close(writing)
        assert output.read(1)  # and now it waits for room in the pipe
        run.send_signal(SIGINT)
        assert run.wait(60) == -SIGINT


@ENDINGS
@pytest.mark.parametrize("writer", WRITERS)
def test_a_signal_while_the_output_is_written(site_of, writer, send, number):
    site = site_of(writer)
    with held_at_first_file(site.folder, site.command, site.scratch) as run:
        assert len(list(site.folder.glob(".*.partial"))) == 1
        send(run.pid, number)
        os.kill(run.pid, signal.SIGCONT)
        assert run.finish() == (-number, "", "")
    assert site.is_as_it_was()


@pytest.mark.parametrize("number", [SIGTERM, SIGKILL])
def test_a_runner_behind_a_wrapper_ends_too(modelwhy, vocoder, tmp_path, number):
    wrapper = tmp_path / "python"
    wrapper.write_text("#!/bin/sh\nsleep 600\nexit 1\n")
    wrapper.chmod(0o700)
    command = [modelwhy.path, "profile", vocoder, "--runner", "python"]
    with Run(command, tmp_path, {"MODELWHY_PYTHON": str(wrapper)}) as run:
        # The wardens of the runner's folder and of the runner.
        wait_for(lambda: run.members("sleep") and len(run.members("sh")) >= 2)
        os.kill(run.pid, number)
        assert run.finish()[0] == -number
    assert os.listdir(tmp_path) == ["python"]


@pytest.mark.parametrize(("fault", "cause"), [(signal.SIGSEGV, "crashed"), (0, "no answer within")])
def test_a_runner_that_crashes_or_hangs(modelwhy, vocoder, tmp_path, fault, cause):
    with Run([modelwhy.path, vocoder, "--timeout", 60 if fault else 2, "--json"], tmp_path) as run:
        runner = run.hung_runner()
        if fault:
            os.kill(runner, fault)
            os.kill(runner, signal.SIGCONT)
        status, output, errors = run.finish()
    (line,) = errors.splitlines()
    assert str(vocoder) in line and cause in line
    assert status == 0 and json.loads(output)["findings"][0]["basis"] == "predicted"


def limit_files_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("writer", WRITERS)
def test_no_room_for_temporary_files(site_of, writer):
    site = site_of(writer)
    with Run(site.command, site.scratch, preexec_fn=limit_files_to(100)) as run:
        status, output, errors = run.finish()
    (line,) = errors.splitlines()
    assert (status, output) == (2, "") and line.endswith("cannot be written: File too large")
    assert site.is_as_it_was()


@pytest.mark.parametrize("writer", WRITERS)
def test_no_room_for_the_output(site_of, writer):
    site = site_of(writer)
    with held_at_first_file(site.folder, site.command, site.scratch) as run:
        resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (100, 100))
        os.kill(run.pid, signal.SIGCONT)
        line = f"modelwhy: {site.output}: cannot be written: File too large\n"
        assert run.finish() == (2, "", line)
    assert site.is_as_it_was()


def test_the_runner_needs_no_room_for_the_checks_tensors(site_of):
    site = site_of()
    with Run([*site.command, "--skip", "all", "--force"], site.scratch) as run:
        runner = run.hung_runner()
        resource.prlimit(runner, resource.RLIMIT_FSIZE, (100, 100))
        os.kill(runner, signal.SIGCONT)
        status, _, errors = run.finish()
    assert (status, errors) == (0, "")


def test_a_replaced_file_keeps_its_mode(site_of):
    site = site_of("budget")
    site.output.chmod(0o640)
    subprocess.run(site.command, check=True, capture_output=True)
    assert "[limits]" in site.output.read_text() and site.output.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("flags", [["--help"], ["rules"], ["rules", "--json"]])
def test_a_full_standard_output_is_an_error(modelwhy, tmp_path, flags):
    for target, limit, cause in [
        ("/dev/full", None, "No space left on device"),
        (tmp_path / "out", limit_files_to(10), "File too large"),
    ]:
        with open(target, "w") as output:
            result = subprocess.run(
                [modelwhy.path, *flags], stdout=output, stderr=subprocess.PIPE, preexec_fn=limit
            )
        assert result.returncode == 2
        assert result.stderr.decode() == f"modelwhy: standard output: {cause}\n"


@pytest.fixture
def through_python(modelwhy, pytestconfig):
    def run(site, **options):
        script = (
            "import pathlib, sys, modelwhy\n"
            "modelwhy.fix(pathlib.Path(sys.argv[1]).read_bytes(), sys.argv[2], time=False)"
        )
        variables = {"MODELWHY": modelwhy.path, "PYTHONPATH": pytestconfig.rootpath / "python"}
        command = [sys.executable, "-B", "-c", script, site.model, site.output]
        return Run(command, site.scratch, variables, **options)

    return run


@ENDINGS
def test_a_signal_to_the_python_that_calls(site_of, through_python, send, number):
    site = site_of()
    with through_python(site) as run:
        run.hung_runner()
        send(run.pid, number)
        assert run.finish()[0] == -number
    assert site.is_as_it_was()


def test_no_room_is_an_exception_in_python(site_of, through_python):
    site = site_of()
    with through_python(site) as run:
        run.hung_runner()
        (executable,) = run.members("modelwhy")
        resource.prlimit(executable, resource.RLIMIT_FSIZE, (100, 100))
        os.kill(run.hung_runner(), signal.SIGCONT)
        status, _, errors = run.finish()
    assert status == 1 and "InputError" in errors and errors.endswith("File too large\n")
    assert site.is_as_it_was()
