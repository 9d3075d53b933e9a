"""Repairs an exported program, and compares the two files on the stock runtime."""

import hashlib
import json
import math
import multiprocessing
import os
import random
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field, replace

import stock
import torch

from .calls import make_trials
from .memory import verify_plan
from .truth import Truth

# As shares of an element or of its output's usual size. None is above the manual's limit.
LIMITS = {torch.float16: 1e-2, torch.bfloat16: 1e-2}
FLOAT_LIMIT = 2e-5
PLANNED_LIMIT = 1e-4  # Winograd's larger tiles use the room that the manual gives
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
    trials: list = field(default_factory=list)  # that were compared


def run(path, calls):
    method = stock.load(path)
    return [method.execute([x.clone() for x in call]) for call in calls]


def takes(path, truth):
    """On an empty tensor, the stock runtime may abort, or return a size that it never set."""

    def shapes_in(results):
        return [[x.shape for x in outputs] for outputs in results]

    def try_it():
        assert shapes_in(run(path, truth.calls)) == shapes_in(truth.unpromised)

    child = multiprocessing.get_context("fork").Process(target=try_it)
    child.start()
    child.join()
    return child.exitcode == 0


def trials_of(program, path):
    """By name, the truth of each trial that the exported file takes, and what the file returns."""
    trials = {}
    for name, calls in make_trials(program).items():
        truth = Truth(program, calls)
        if "=" not in name or (truth.is_defined() and takes(path, truth)):
            trials[name] = truth, run(path, calls)
    return trials


def distance(a, b, unit=1):
    """The largest difference. It is infinite unless non-finite elements match."""
    a, b = a.double(), b.double()
    same = (a == b) | (a.isnan() & b.isnan())
    differences = ((a - b).abs() / unit).nan_to_num(math.inf, math.inf).masked_fill(same, 0)
    return float(differences.max()) if a.numel() else 0


def largest_finite(x):
    return float(x.double().nan_to_num(0, 0, 0).abs().max()) if x.numel() else 0


def units_of(x):
    sizes = x.double().nan_to_num(0, 0, 0).abs()
    return sizes.clamp(min=stock.usual_size(sizes))


def rounding_in(truth, call, output, unit=1):
    exact = truth.exact[call][output]
    return max(distance(exact, shaken[call][output], unit) for shaken in truth.shaken)


def nan_mismatch(truth, call, output, old, new):
    """A NaN that was shown must not become a number, nor one that was hidden appear."""
    if not any(x.isnan().any() for x in truth.calls[call]):
        return None
    exact = truth.unpromised[call][output]
    if (exact.isnan() & old.isnan() & new.isfinite()).any():
        return "a NaN became a number"
    if exact.isfinite().all() and old.isfinite().all() and not new.isfinite().all():
        return "a hidden NaN appeared"
    return None


def mismatch(program, truth, call, output, old, new):
    if (old.shape, old.dtype, old.stride()) != (new.shape, new.dtype, new.stride()):
        return f"{new.dtype} {new.shape} {new.stride()} for {old.dtype} {old.shape} {old.stride()}"
    single = PLANNED_LIMIT if "--plan" in program.flags else FLOAT_LIMIT
    limit = INT8_LIMIT if "int8" in program.flags else LIMITS.get(program.dtype, single)
    unit = units_of(old)
    if distance(old, new, unit) <= limit:
        return None
    if truth.exact[call] is None:
        return nan_mismatch(truth, call, output, old, new)
    exact = truth.exact[call][output]
    rounding = rounding_in(truth, call, output, unit)
    exact = exact.to(old.dtype)
    # Where the old file overflowed on the way, nothing is promised.
    lost = exact.isfinite() & ~old.isfinite()
    before, after = (distance(exact, x.where(~lost, exact), unit) for x in (old, new))
    excuse = max(error for error in (0, before, rounding) if math.isfinite(error))
    if after <= limit + SLACK * excuse:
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


def random_plan(tool, program, model, path):
    """Writes a plan with one of the offered forms for each layer."""
    release = ["--runtime-minor", "6"] if "--runtime" in program.flags else []
    command = [f"{str(tool).removesuffix('-faulty')}-opt", model, "--passes", "all", *release]
    printed = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    offers = defaultdict(lambda: defaultdict(list))
    for op, layer, by, form in re.findall(r"(?m)^// op (\d+), (.*): (\S+) offers (.*)", printed):
        offers[int(op), layer][by].append(form)
    pick = random.Random(program.source()).choice
    choices = [
        {"method": "forward", "op": op, "layer": layer, "form": pick(pick([*by_pass.values()]))}
        for (op, layer), by_pass in offers.items()
    ]
    digest = hashlib.sha256(model.read_bytes()).hexdigest()
    plan = {"modelwhy_plan": 1, "model": model.name, "sha256": digest, "chosen_by": "chance"}
    plan |= {"max_growth": {"share": 0, "bytes": 1e8}, "choices": choices}
    path.write_text(json.dumps(plan))
    return path


def fix(tool, program, old, new, **variables):
    flags = list(program.flags)
    if "--plan" in flags:
        plan = random_plan(tool, program, old, new.with_suffix(".json"))
        flags.insert(flags.index("--plan") + 1, plan)
    command = [tool, "fix", old, "-o", new, "--force", "--no-time", "--json", "--threads", "1"]
    return subprocess.run(
        [*command, *flags],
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


def fault_of(program, path, trials):
    try:
        verify_plan(path)
    except AssertionError as error:
        return Verdict("bad plan", str(error))
    for name, (truth, expected) in trials.items():
        try:
            problem = first_mismatch(program, truth, expected, run(path, truth.calls))
        except RuntimeError as error:
            problem = f"it does not run: {error}"
        if problem:
            return Verdict("wrong", f"{name}: {problem}")
    return None


def in_bands(tool, program, model):
    """No limit would put tensors this small in bands. None if no run of its ops can be."""
    path, count = model.with_stem("banded"), random.Random(program.source()).choice([2, 3, 7])
    command = [f"{str(tool).removesuffix('-faulty')}-opt", model, "--passes", "bands", "-o", path]
    printed = subprocess.check_output([*command, "--bands", str(count)], text=True)
    return path if "// bands changed" in printed else None


def judge(program, old, new, tool, trials):
    result = fix(tool, program, old, new)
    truth, expected = trials["ordinary"]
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
    if verdict := fault_of(program, new, trials):
        return replace(verdict, passes=passes)
    if report["faults"]:
        return Verdict("wrong", f"a pass failed: {report['faults']}", passes)
    for entry in report["left_out"]:
        if entry["reason"] == "check":
            outcome = judge_rejection(program, old, new, tool, *trials["ordinary"])
            return Verdict(outcome, f"{entry['name']} was left out: {entry['cause']}", passes)
    if banded := in_bands(tool, program, new):
        passes.append("bands")
        if verdict := fault_of(program, banded, trials):
            return Verdict(verdict.outcome, f"in bands, {verdict.detail}", passes)
    return Verdict("sound", passes=passes, trials=list(trials))
