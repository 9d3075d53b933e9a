"""Lossy files on Arm. No clock here can show that they lose its fast kernels, but a trace can."""

import contextlib
import re

import emulated
import pytest
from exporting import exported
from lossy_campaign import try_network
from narrowing import TIED, calls_for, saved


@pytest.fixture
def arm(tmp_path):
    if not emulated.is_at_hand():
        pytest.skip("qemu-user or the runner for aarch64 is missing")
    with contextlib.ExitStack() as stack:
        yield lambda cpu: stack.enter_context(contextlib.closing(emulated.Runner(cpu, tmp_path)))


# SME is left to scripts/test-arm, for the reason in qemu.txt.
@pytest.mark.parametrize(
    ("cpu", "seeds"), [("cortex-a53", (0, 1)), ("cortex-a76", (2, 3)), ("max,sme=off", (4, 6))]
)
def test_random_networks_in_each_form(arm, tmp_path, cpu, seeds):
    runner = arm(cpu)
    for seed in seeds:
        faults, precisions = try_network(seed, tmp_path, {cpu: runner})
        assert faults == [] and len(precisions) >= 3


@pytest.mark.parametrize(
    ("flags", "kernels"),
    [
        (("--allow", "int8"), {"QP8, F32, QC8W"}),
        (("--allow", "int4"), {"QP8, F32, QB4W"}),
        (("--allow", "int4", "--group-size", "0"), {"QP8, F32, QC4W"}),
        (
            ("--allow", "int4,fp16", "--pin", "1=fp16,2=int8"),
            {"QP8, F32, QB4W", "F16", "QP8, F32, QC8W"},
        ),
    ],
)
def test_matmuls_get_kleidiai(modelwhy, arm, tmp_path, flags, kernels):
    """XNNPACK calls its packed input QP8."""
    new, calls = tmp_path / "new.pte", calls_for(TIED, 8)
    samples = "--inputs", saved(tmp_path / "samples.npz", calls), "--tolerance", "snr=0"
    modelwhy("fix", exported(TIED), "-o", new, "--no-time", *samples, *flags)
    names = re.findall(rb"Fully Connected \(NC, ([^)]*)\)", arm("max").trace(new, calls[0]))
    assert {name.decode().replace("PF16", "F16") for name in names} == kernels
