"""A seeded few of the files of arm_campaign.py, on the plainest core and on the richest."""

import contextlib
import random

import emulated
import pytest
import repairs
import stock
import torch
from arm_campaign import faults_of
from banded_chains import whole_and_banded
from random_programs.generate import generate
from random_programs.judge import in_bands
from test_random import NOT_JUDGED

OTHER_FORMS = ["test_winograd_on_images", "test_attention_by_head", "padded_encoder"]


@pytest.mark.parametrize(("cpu", "files"), [("cortex-a53", 12), ("max", 4)])
def test_repaired_files_keep_their_outputs(tmp_path, cpu, files):
    if not emulated.is_at_hand():
        pytest.skip("qemu-user or the runner for aarch64 is missing")
    names = random.Random(0).sample(sorted(repairs.current_recipes()), files) + OTHER_FORMS
    made = list(repairs.current_repairs(tmp_path, ["1.0"], f"^({'|'.join(names)})$"))
    assert len(made) >= files
    with contextlib.closing(emulated.Runner(cpu, tmp_path)) as runner:
        assert [(r.name, fault) for r in made for fault in faults_of(r, runner, cpu)] == []


@pytest.mark.parametrize("cpu", ["cortex-a53", "max,sme=off"])
def test_bands_keep_their_outputs(modelwhy, tmp_path, cpu):
    if not emulated.is_at_hand():
        pytest.skip("qemu-user or the runner for aarch64 is missing")
    torch.manual_seed(0)
    files = []
    for seed in range(20):
        old, new, shape, _ = whole_and_banded(f"{modelwhy.path}-opt", seed, tmp_path)
        files.append((old, new, [torch.randn(shape)]))
    for seed in range(30):
        program, old = generate(seed), tmp_path / str(seed) / "old.pte"
        if program.dtype != torch.float32 or seed in NOT_JUDGED:
            continue
        old.parent.mkdir()
        modelwhy("fix", program.exported(), "-o", old, "--force", "--no-time")
        if new := in_bands(modelwhy.path, program, old):
            files.append((old, new, program.make_inputs(program.sizes(0.5), torch.Generator())))
    assert len(files) > 30
    with contextlib.closing(emulated.Runner(cpu, tmp_path)) as runner:
        for old, new, inputs in files:
            expected, actual = (runner.outputs(path, None, [inputs]) for path in (old, new))
            assert not isinstance(expected, str) and not isinstance(actual, str), (new, expected)
            assert max(map(stock.error_between, expected[0], actual[0])) <= 1e-5, new
