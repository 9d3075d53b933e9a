"""Holds a run still at a chosen moment, and sees what it leaves. For Linux."""

import fcntl
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

PATIENCE_S = 60


def wait_for(observe):
    deadline = time.monotonic() + PATIENCE_S
    while not (seen := observe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.001)
    return seen


def status_of(pid):
    """Its name, state and session, or None if it has ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        name, _, rest = Path(f"/proc/{pid}/stat").read_text().partition("(")[2].rpartition(") ")
        state, _, _, session, *_ = rest.split()
        if state not in "ZX":
            return name, state, int(session)
    return None


def is_stopped(pid):
    return (status_of(pid) or "  ")[1] == "T"


class Run:
    """A command in a session of its own, with its own folder for temporary files."""

    def __init__(self, command, scratch, environment=None, preexec_fn=lambda: None, **options):
        def prepare():
            signal.signal(signal.SIGHUP, signal.SIG_DFL)  # which tests under nohup ignore
            preexec_fn()

        self.process = subprocess.Popen(
            list(map(str, command)),
            env=os.environ | {"TMPDIR": str(scratch)} | (environment or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=prepare,
            **options,
        )
        self.pid = self.process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for pid in self.members():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.__exit__(None, None, None)

    def members(self, name=None):
        statuses = {int(pid): status_of(pid) for pid in os.listdir("/proc") if pid.isdigit()}
        return [
            pid
            for pid, status in statuses.items()
            if status and status[2] == self.pid and name in (None, status[0])
        ]

    def hung_runner(self):
        """Stops a runner, which then answers nothing, as in a call that hangs."""

        def stopped():
            assert self.process.poll() is None, "it ended before a runner was caught"
            for pid in self.members("modelwhy-run"):
                if is_stopped(pid):
                    return pid
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGSTOP)
            return None

        return wait_for(stopped)

    def finish(self):
        """Its status, output and errors, once no process of its session is left."""
        output, errors = self.process.communicate(timeout=PATIENCE_S)
        wait_for(lambda: not self.members())
        return self.process.returncode, output, errors


@contextmanager
def held_at_first_file(folder, command, scratch, environment=None):
    """A Run that the kernel has stopped in the very call that made a file in `folder`."""
    watched = os.open(folder, os.O_RDONLY)

    def watch():
        fcntl.fcntl(watched, fcntl.F_SETSIG, signal.SIGSTOP)
        fcntl.fcntl(watched, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(watched, fcntl.F_NOTIFY, fcntl.DN_CREATE)

    with Run(command, scratch, environment, preexec_fn=watch, pass_fds=[watched]) as run:
        os.close(watched)
        wait_for(lambda: is_stopped(run.pid) or run.process.poll() is not None)
        assert run.process.returncode is None, run.process.stderr.read()
        yield run
