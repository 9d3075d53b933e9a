import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def recorded():
    """What perf and py-spy wrote; recorded/record makes it again."""
    return Path(__file__).parent / "recorded"


@pytest.fixture(scope="session")
def vocoder():
    return Path(__file__).parents[2] / "examples/vocoder.pte"


@pytest.fixture
def saved(tmp_path):
    def save(content, name="stacks"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture(scope="session")
def flamegraph_pl():
    script = Path(os.environ.get("FLAMEGRAPH", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"))
    if not script.exists():
        pytest.skip("flamegraph.pl is missing; install libdevel-nytprof-perl")

    def draw(folded, *options):
        command = ["perl", script, *options]
        return subprocess.run(command, input=folded, capture_output=True, text=True, check=True)

    return lambda *arguments: draw(*arguments).stdout


@pytest.fixture
def stacks_in(modelwhy, tmp_path):
    """The count of each stack that is read from a file."""

    def read(path):
        out = tmp_path / "read.folded"
        assert modelwhy("ops", path, "--report", out).stderr == ""
        lines = (line.rpartition(" ") for line in out.read_text().splitlines())
        return {stack: float(count) for stack, _, count in lines}

    return read
