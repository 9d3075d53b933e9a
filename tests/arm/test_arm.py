"""A seeded few of the files of arm_campaign.py, on the plainest core and on the richest."""

import contextlib
import random
import shutil

import emulated
import pytest
import repairs
from arm_campaign import faults_of

OTHER_FORMS = ["test_winograd_on_images", "test_attention_by_head", "padded_encoder"]


@pytest.mark.parametrize(("cpu", "files"), [("cortex-a53", 12), ("max", 4)])
def test_repaired_files_keep_their_outputs(tmp_path, cpu, files):
    if not (shutil.which("qemu-aarch64") and shutil.which("aarch64-linux-gnu-g++")):
        pytest.skip("qemu-user or g++-aarch64-linux-gnu is missing")
    names = random.Random(0).sample(sorted(repairs.current_recipes()), files) + OTHER_FORMS
    made = list(repairs.current_repairs(tmp_path, ["1.0"], f"^({'|'.join(names)})$"))
    assert len(made) >= files
    with contextlib.closing(emulated.Runner(cpu, tmp_path)) as runner:
        assert [(r.name, fault) for r in made for fault in faults_of(r, runner, cpu)] == []
