"""Files that older releases exported, and the release that a repaired file needs.

`scripts/test-releases --save` writes the files, from tests/releases/samples.py.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import stock
import torch
import torch.nn.functional as F
from exporting import Recipe, exported

SAVED = Path(__file__).parent / "saved/releases"
RELEASES = "0.6", "0.7", "1.0"
# The inputs of each model, and a kernel that the repair must remove.
MODELS = {
    "weight_norm": ([(1, 4, 16)], "convolution"),
    "attention": ([(1, 2, 12, 4), (1, 2, 12, 4), "mask"], "eq"),
    "undelegated": ([(3, 8)], "addmm"),
    "int8": ([(1, 3, 6, 6)], "pow"),
    "any_length": ([(1, 7, 8)], "pow"),
    "state": ([(1, 8)], "pow"),
    "outside_weights": ([(3, 8)], "pow"),
    "prelu": ([(1, 3, 6, 6)], "pow"),
}
# Freed memory is overwritten, so that reading it shows. glibc's cache of small blocks skips that.
SPOIL_FREED_MEMORY = {"GLIBC_TUNABLES": "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0"}


def fix(modelwhy, old, new, *flags):
    flags = "--no-time", "--force", "--json", *flags
    return json.loads(
        modelwhy("fix", old, "-o", new, *flags, env=os.environ | SPOIL_FREED_MEMORY).stdout
    )


@pytest.mark.parametrize(
    ("release", "name"),
    [(r, name) for r in RELEASES for name in MODELS if (r, name) != ("0.6", "outside_weights")],
)
def test_old_export_is_explained_and_repaired(modelwhy, tmp_path, release, name):
    old, new = SAVED / release / f"{name}.pte", tmp_path / "fixed.pte"
    data = old.with_suffix(".ptd") if name == "outside_weights" else None
    flags = ["--data", data] if data else []
    shapes, kernel = MODELS[name]

    assert modelwhy.json("explain", old, "--no-run", *flags)["model"]["remarks"] == []
    assert kernel in {op["type"] for op in modelwhy.json("ops", old, *flags)["ops"]}
    size = modelwhy.json("size", old, "--no-run", *flags)
    assert sum(part["bytes"] for part in size["parts"]) == size["file_bytes"]

    assert fix(modelwhy, old, new, *flags)["needs"]["runtime"] == "1.0"
    assert kernel not in stock.contents(new).kernels
    torch.manual_seed(0)
    calls = [
        [torch.rand(12, 12) > 0.5 if shape == "mask" else torch.randn(shape) for shape in shapes]
        for _ in range(3)
    ]
    assert stock.largest_error(stock.load(old, data=data), stock.load(new, data=data), calls) < 1e-5


def test_data_file_of_0_6_is_named_and_its_model_explained(modelwhy, refusal, tmp_path):
    model = SAVED / "0.6/outside_weights.pte"
    files, words = (model, "--data", model.with_suffix(".ptd")), "layout of ExecuTorch 0.6"
    report = modelwhy.json("explain", *files)
    (remark,) = report["model"]["remarks"]
    assert f"outside_weights.ptd has the {words}" in remark and words in report["not_run"]
    assert "addmm" in {op["type"] for op in modelwhy.json("ops", *files)["ops"]}
    size = modelwhy.json("size", *files, "--no-run")
    assert sum(part["bytes"] for part in size["parts"]) == size["file_bytes"]
    assert f"outside_weights.ptd: has the {words}" in refusal("fix", *files, "-o", tmp_path / "new")


@pytest.mark.parametrize("release", ["0.6", "0.7", "2.0"])
def test_target_outside_1_x_is_refused(refusal, vocoder, tmp_path, release):
    line = refusal("fix", vocoder, "-o", tmp_path / "fixed.pte", "--runtime", release)
    assert f"'{release}'" in line and "from 1.0 on" in line


def with_a_late_node(m, x):
    return x.sin() ** 3


def with_a_late_kernel(m, x):
    return F.adaptive_avg_pool2d(x, 3) ** 3


@pytest.mark.parametrize(
    ("function", "release", "cause"),
    [(with_a_late_node, "1.1", "Sin"), (with_a_late_kernel, "1.3", "_adaptive_avg_pool2d")],
)
def test_needs_counts_what_the_old_file_had(modelwhy, tmp_path, function, release, cause):
    old, new = exported(Recipe(function, ((1, 2, 7, 7),))), tmp_path / "fixed.pte"
    report = fix(modelwhy, old, new)
    assert report["needs"]["runtime"] == release
    (note,) = [note for note in report["notes"] if "needs a later ExecuTorch" in note]
    assert cause in note and release in note
    assert "needs a later" not in str(fix(modelwhy, old, new, "--runtime", release)["notes"])


def test_slope_of_a_prelu_becomes_an_argument(modelwhy, tmp_path):
    """Runtimes before 1.4.1 free a delegate's named constants, though they pack only weights."""
    old, new = SAVED / "1.0/prelu.pte", tmp_path / "fixed.pte"
    fix(modelwhy, old, new, "--skip", "all")
    before, after = (
        stock.deserialize_pte_binary(path.read_bytes()).named_data.pte_data for path in (old, new)
    )
    assert (len(before), len(after)) == (3, 2)  # the filter and the bias remain


def test_check_loads_by_reading_the_file(modelwhy, vocoder, tmp_path):
    """A mapping hides the use of a constant that the runtime has freed."""
    copy = type(modelwhy)()
    copy.path = shutil.copy(modelwhy.path, tmp_path)
    log, runner = tmp_path / "request.json", tmp_path / "modelwhy-run"
    runner.write_text(
        f'#!{sys.executable}\nimport os\ninput()\nos.write(3, b\'{{"unconfined": ""}}\\n\')\n'
        f"open({str(log)!r}, 'w').write(input())\n"
    )
    runner.chmod(0o755)
    copy("fix", vocoder, "-o", tmp_path / "fixed.pte", "--skip", "all", "--force", status=2)
    request = json.loads(log.read_text())
    assert (request["do"], request["map"]) == ("load", False)
    assert request["files"] == [vocoder.stat().st_size]
