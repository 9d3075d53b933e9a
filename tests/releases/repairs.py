"""Repaired files for the campaigns: those of every test of a rewrite, and of samples.py."""

import importlib
import json
import os
import re
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import narrowing
import padded
import samples
import stock
import torch
from export_cache import ROOT
from exporting import exported

MODELWHY = Path(os.environ.get("MODELWHY", ROOT / "build/release/modelwhy"))

# No pass makes these, and no exporter from 0.6 on.
NEVER_WRITTEN = {"ArgMaxPooling2d", "ScaledDotProductAttention"}


@dataclass
class Repair:
    name: str
    old: Path
    new: Path
    data: Path | None
    calls: list
    report: dict


def modelwhy(*arguments):
    command = [MODELWHY, *map(str, arguments), "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(result.stderr)
    return json.loads(result.stdout)


def data_flags(old):
    return ["--data", old.with_suffix(".ptd")] if old.with_suffix(".ptd").exists() else []


def repair(name, recipe, old, folder, *flags):
    new = folder / f"{name}.pte"
    data = data_flags(old)
    if name.startswith("lossy"):
        given = narrowing.saved(folder / "samples.npz", narrowing.calls_for(recipe, 32))
        flags += ("--inputs", given)
    report = modelwhy("fix", old, "-o", new, "--no-time", "--force", "--threads", 1, *data, *flags)
    if report["left_out"]:
        raise RuntimeError(f"{name}: {report['left_out']}")
    torch.manual_seed(1)
    calls = [recipe.make_inputs(length) for length in ((12, 24, 2) if recipe.dynamic else (12, 12))]
    return Repair(name, old, new, data[1] if data else None, calls, report)


def has_usual_limit(test):
    return hasattr(test, "recipe") and "--tolerance" not in test.flags


def lossy_recipes():
    recipes = {"quantized_classifier": (replace(narrowing.CLASSIFIER, quantize="static"), ())}
    for name, recipe in ("classifier", narrowing.CLASSIFIER), ("tied", narrowing.TIED):
        for form in "int8", "int4", "int4 --group-size 0", "fp16", "fp16-weights":
            flags = "--tolerance", "snr=0", "--allow", *form.split()
            recipes[f"lossy_{name}_{form.replace(' ', '')}"] = recipe, flags
    return recipes


def current_recipes():
    """By name, each recipe with the flags that make its layers take other forms, if any."""
    plain = samples.EVERY_RELEASE | samples.CURRENT_RELEASE
    recipes = {name: (recipe, ()) for name, recipe in plain.items()} | lossy_recipes()
    recipes["padded_encoder"] = (
        padded.encoder(padded.mean_of_tokens, "added"),
        ("--allow", "kernels"),
    )
    for path in sorted(ROOT.glob("tests/executorch/test_*.py")):
        if "\n@case(" in path.read_text():
            tests = vars(importlib.import_module(path.stem)).items()
            recipes |= {
                name: (test.recipe, test.flags if "--target" in test.flags else ())
                for name, test in tests
                if has_usual_limit(test)
            }
    return recipes


def current_repairs(folder, targets, pattern, fp16_flags=()):
    """Each model repaired for each of `targets`, where that gives another file. `fp16_flags` are
    added for fp16 arithmetic, whose error depends on the processor that measures it."""
    for name, (recipe, flags) in current_recipes().items():
        if not re.search(pattern, name):
            continue
        old, seen = exported(recipe), set()
        flags += fp16_flags if "fp16" in flags else ()
        for target in targets:
            result = repair(f"{name}-{target}", recipe, old, folder, "--runtime", target, *flags)
            if (contents := result.new.read_bytes()) not in seen:
                seen.add(contents)
                yield result


def difference(repair, expected, actual):
    """How two runs' outputs differ by more than `fix` allows, or ""."""
    if isinstance(actual, str):
        return " ".join(actual.split())[:400]
    try:
        error = max(
            stock.error_between(*pair)
            for call in zip(expected, actual, strict=True)
            for pair in zip(*call, strict=True)
        )
    except AssertionError:
        return "the outputs have other shapes, types or non-finite values"
    limit = 2 * repair.report["max_error"] if repair.report["lossy"] else repair.report["tolerance"]
    return f"the outputs differ by {error:.2g}" if error > limit else ""


def not_covered(repairs):
    """The kinds of node, and the one prim op that `fix` adds, that no repaired file has."""
    schema = Path(stock.serialize.__file__).with_name("schema.fbs").read_text()
    union = re.search(r"union XNodeUnion {(.*?)}", schema, re.DOTALL)[1]
    missing = {*re.findall(r"^ *XNN(\w+)", union, re.MULTILINE), "et_view"} - NEVER_WRITTEN
    for result in repairs:
        missing -= {op["type"] for op in modelwhy("ops", result.new)["ops"]}
    return sorted(missing)
