"""A few of the programs of random_campaign.py, those that have found a fault, and its judge."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest
import stock
import torch
from evaluating import evaluated
from export_cache import ROOT
from random_campaign import complaints_about
from random_programs.generate import generate
from random_programs.judge import excuses_a_rejection
from random_programs.program import Program, Spec
from random_programs.truth import Truth

# Other faults have tests beside those of their passes.
MENDED = {
    "a branch returns a copy": 778,
    "only the other branch fixes a size": 1010,
    "an fp16 transposed convolution": 1169,
    "a loop's result": 1587,
    "an instance norm of a blank image": 697,
    "other forms of a convolution on an empty batch": 606,
    "a NaN in pixels that a filter skips": 886,
    "attention to no keys, which the old file leaves unwritten": 919,
}
FOR_RARE_PASSES = {
    "sub-pixel": 1220,
    "views": 1241,
    "row-writes": 854,
    "attention-parts": 794,
    "padding": 54,
    "centred-once": 186,
    "relative-keys": 106,
    "adapters": 586,
    "split-resize": 446,
    "branches": 546,
    "padding-taps": 146,
    "depthwise-multiplier": 1906,
    "early-pools": 2286,
    "rejoined-slices": 6334,
    "repeated-features": 3454,
    "thin-copies": 1094,
    "few-classes": 134,
    "long-rows": 454,
    "split-convolutions": 2054,
}
CASTS_THAT_WRAP = [130]
SEEDS = [*range(40), *MENDED.values(), *FOR_RARE_PASSES.values()]
# These fail in ExecuTorch, before `fix` sees them.
NOT_JUDGED = {15: "does not run", 19: "does not export", 23: "does not run"}
DUE_PASSES = """activations broadcasts constants convolutions copies duplicates elementwise expands
    layouts movement multiply-sum norms pooling products reductions reshapes row-writes scales
    slices softmax-guard sub-pixel transposes views weights attention-parts centred-sums padding
    winograd bands centred-once split-resize branches padding-taps depthwise-multiplier
    relative-keys adapters early-pools rejoined-slices late-slices thin-copies flips few-classes
    long-rows split-convolutions repeated-features"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    path = tmp_path_factory.mktemp("random") / "results.jsonl"
    command = [
        sys.executable,
        Path(__file__).with_name("random_campaign.py"),
        path,
        *map(str, SEEDS),
    ]
    variables = os.environ | {"PYTHONPATH": str(ROOT / "benchmarks")}
    subprocess.run(command, check=False, env=variables)  # the tests say what is wrong
    return {result["seed"]: result for result in map(json.loads, path.read_text().splitlines())}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_keeps_its_outputs(results, seed):
    assert results[seed]["outcome"] == NOT_JUDGED.get(seed, "sound"), results[seed]["detail"]


def test_the_reference_evaluator_agrees_with_pytorch(modelwhy, tmp_path):
    errors = {}
    for seed in [*range(40), *CASTS_THAT_WRAP]:
        program = generate(seed)
        if program.dtype != torch.float32 or seed in NOT_JUDGED:
            continue
        call = program.make_inputs(program.sizes(0.5), torch.Generator().manual_seed(seed))
        actual = evaluated(modelwhy.path, program.exported(), call, tmp_path)
        if not isinstance(actual, str):
            (expected,) = Truth(program, [call]).unpromised
            pairs = zip(expected, actual, strict=True)
            errors[seed] = max(stock.error_between(a.double(), b) for a, b in pairs)
    assert len(errors) >= 20 and set(CASTS_THAT_WRAP) <= set(errors)
    assert max(errors.values()) < 1e-5, errors


def test_each_pass_changes_some_program(results):
    fired = {name for result in results.values() for name in result["passes"]}
    assert fired >= set(DUE_PASSES.split())


def test_a_campaign_that_proves_little_fails(results):
    assert list(complaints_about(results)) == []
    idle = {seed: result | {"passes": []} for seed, result in results.items()}
    assert list(complaints_about(idle)) == [f"passes changed only 0 of {len(SEEDS)} programs"]
    too_many = len(SEEDS) // 10 + 1
    wrong = range(too_many - len(NOT_JUDGED))
    excused = results | {seed: results[seed] | {"outcome": "exported wrong"} for seed in wrong}
    complaint = f"{too_many} of {len(SEEDS)} programs were not judged"
    assert list(complaints_about(excused)) == [complaint]


RIGHT, OFF, NAN = [2.0, 4.0], [2.0, 9.0], [2.0, math.nan]


@pytest.mark.parametrize(
    ("old", "new", "is_excused"),
    [
        ((NAN, RIGHT), (RIGHT, RIGHT), True),
        ((OFF, RIGHT), (RIGHT, RIGHT), True),
        ((NAN, RIGHT), (NAN, OFF), False),
        ((NAN, RIGHT), (RIGHT, OFF), False),
        ((NAN, RIGHT), (OFF, RIGHT), False),
        ((NAN, RIGHT), (NAN, RIGHT), False),
        ((RIGHT, RIGHT), (RIGHT, RIGHT), False),
    ],
)
def test_a_rejection_is_excused_only_if_the_repair_corrects_the_export(old, new, is_excused):
    program = Program(["return (x + x, 2 * x)"], {"x": Spec((2,))})
    truth = Truth(program, [[torch.tensor([1.0, 2.0])]])
    expected, actual = ([list(map(torch.tensor, outputs))] for outputs in (old, new))
    assert excuses_a_rejection(program, truth, expected, actual) == is_excused
