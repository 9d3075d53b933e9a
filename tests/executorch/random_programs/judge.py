"""Repairs an exported program, and compares the two files on the stock runtime."""

import json
import math
import os
import subprocess
from dataclasses import dataclass, field

import stock
import torch

from .memory import verify_plan
from .truth import Truth

# As shares of an output's largest value. None is above the limit that the manual gives.
LIMITS = {torch.float16: 1e-2, torch.bfloat16: 1e-2}
FLOAT_LIMIT = 2e-5
INT8_LIMIT = 1e-1
# Past the limit, the new file may be this many times as far from the truth as the old one is, or
# as rounding errors in the exact program would take it.
SLACK = 4
GROSS_ERROR = 0.25


@dataclass
class Verdict:
    outcome: str  # "sound"; or a fault: "rejected", "error", "wrong", "bad plan"
    detail: str = ""
    passes: list = field(default_factory=list)
    calls: int = 0  # that were compared


def make_calls(program):
    """Ordinary values at several sizes, zeros, masks all on and all off, and large values."""
    random = torch.Generator().manual_seed(1)
    large = 30 if program.dtype == torch.float16 else 1000
    settings = [(0.5, 1, 0.3), (1, 0, 0.3), (0, 1, 0), (1, 1, 1), (0.3, 1, 0.6), (0.8, large, 0.3)]
    return [
        program.make_inputs(program.sizes(share), random, gain=gain, masked=masked)
        for share, gain, masked in settings
    ]


def run(path, calls):
    method = stock.load(path)
    return [method.execute([x.clone() for x in call]) for call in calls]


def distance(a, b):
    """The largest difference. It is infinite unless non-finite elements match."""
    a, b = a.double(), b.double()
    same = (a == b) | (a.isnan() & b.isnan())
    return float((a - b).abs().nan_to_num(math.inf, math.inf).masked_fill(same, 0).max())


def largest_finite(x):
    return float(x.double().nan_to_num(0, 0, 0).abs().max())


def rounding_in(truth, call, output):
    exact = truth.exact[call][output]
    return max(distance(exact, shaken[call][output]) for shaken in truth.shaken)


def mismatch(program, truth, call, output, old, new):
    if (old.shape, old.dtype, old.stride()) != (new.shape, new.dtype, new.stride()):
        return f"{new.dtype} {new.shape} {new.stride()} for {old.dtype} {old.shape} {old.stride()}"
    limit = INT8_LIMIT if "int8" in program.flags else LIMITS.get(program.dtype, FLOAT_LIMIT)
    allowed = limit * largest_finite(old)
    if distance(old, new) <= allowed or truth.exact[call] is None:
        return None
    exact = truth.exact[call][output]
    rounding = rounding_in(truth, call, output)
    exact = exact.to(old.dtype)
    before, after = distance(exact, old), distance(exact, new)
    excuse = max(error for error in (0, before, rounding) if math.isfinite(error))
    if after <= allowed + SLACK * excuse:
        return None
    return f"{after:.2g} from the truth; the old file {before:.2g}, rounding {rounding:.2g}"


def is_far_off(truth, call, output, result):
    """Also if it has a NaN or an infinity where the program has a number."""
    exact = truth.exact[call][output]
    allowed = GROSS_ERROR * largest_finite(exact) + SLACK * rounding_in(truth, call, output)
    return distance(exact.to(result.dtype), result) > allowed


def corrects_the_export(truth, expected, actual):
    """The exporter has faults too. Then no repair can agree with both the file and the program."""
    return any(
        is_far_off(truth, call, output, old) and not is_far_off(truth, call, output, new)
        for call, results in enumerate(zip(expected, actual, strict=True))
        for output, (old, new) in enumerate(zip(*results, strict=True))
        if truth.exact[call] is not None
    )


def first_mismatch(program, truth, expected, actual):
    for call, results in enumerate(zip(expected, actual, strict=True)):
        for output, pair in enumerate(zip(*results, strict=True)):
            if problem := mismatch(program, truth, call, output, *pair):
                return f"output {output} of call {call}: {problem}"
    return None


def excuses_a_rejection(program, truth, expected, actual):
    """Only if the rejected file is right where the old one is not, and nowhere worse."""
    is_sound = not first_mismatch(program, truth, expected, actual)
    return is_sound and corrects_the_export(truth, expected, actual)


def fix(tool, program, old, new, **variables):
    command = [tool, "fix", old, "-o", new, "--force", "--no-time", "--json", "--threads", "1"]
    return subprocess.run(
        [*command, *program.flags],
        capture_output=True,
        text=True,
        check=False,
        env=os.environ | variables,
    )


def judge_rejection(program, old, new, tool, truth, expected):
    fix(f"{tool}-faulty", program, old, new, MODELWHY_KEEP=str(new.with_stem("rejected")))
    try:
        actual = run(new.with_stem("rejected"), truth.calls)
    except RuntimeError:
        return "rejected"
    return "exported wrong" if excuses_a_rejection(program, truth, expected, actual) else "rejected"


def judge(program, old, new, tool, calls, expected):
    """`expected` holds what the old file returns for `calls`."""
    result, truth = fix(tool, program, old, new), Truth(program, calls)
    if "only NaNs" in result.stderr and all(output.isnan().all() for output in expected[0]):
        return Verdict("does not run", "it gives only NaNs")
    if result.returncode == 1:
        outcome = judge_rejection(program, old, new, tool, truth, expected)
        return Verdict(outcome, result.stderr.strip())
    if result.returncode != 0:
        return Verdict("error", result.stderr.strip())
    report = json.loads(result.stdout)
    passes = [entry["name"] for entry in report["passes"]]
    if not report["changed"]:
        return Verdict("left alone", report["unchanged_because"])
    try:
        verify_plan(new)
    except AssertionError as error:
        return Verdict("bad plan", str(error), passes)
    try:
        actual = run(new, calls)
    except RuntimeError as error:
        return Verdict("wrong", f"it does not run: {error}", passes)
    if problem := first_mismatch(program, truth, expected, actual):
        return Verdict("wrong", problem, passes)
    return Verdict("sound", passes=passes, calls=len(calls))
