"""The inputs with which the fuzzer found a fault. scripts/sanitize runs them under sanitizers."""

import shutil
import subprocess
from pathlib import Path

import pytest
from fuzz import SOUND_MODEL
from readers import READERS

FOUND = sorted(Path(__file__).with_name("found").iterdir())


@pytest.mark.parametrize("path", FOUND, ids=lambda path: path.name)
def test_each_command_answers_or_names_the_file(modelwhy, tmp_path, path):
    reader = READERS[path.name.split("-")[0]]
    (tmp_path / "given").mkdir()
    shutil.copy(SOUND_MODEL, tmp_path / "given/fixed.pte")
    shutil.copy(path, tmp_path / "given" / reader.files)
    for call in reader.calls.replace("{}", reader.argument).split(";"):
        command = [modelwhy.path, *call.split()]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60)
        assert result.returncode in (0, 1, 2), call
        if result.returncode == 2:
            (line,) = result.stderr.splitlines()
            assert b"given/" in line, call
