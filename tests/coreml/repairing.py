"""What the tests of `fix` on Core ML share."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch_mil import Package


def files_in(path):
    return {file.relative_to(path): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def passes_of(report):
    return {entry["name"]: entry["count"] for entry in report["passes"]}


def assert_close(expected, actual, tolerance=0.0):
    """The tolerance is a share of each output's largest value."""
    assert list(expected) == list(actual)
    for name, wanted in expected.items():
        limit = tolerance * float(wanted.abs().max())
        torch.testing.assert_close(actual[name], wanted, rtol=0, atol=limit)


@dataclass
class Repaired:
    source: Path
    output: Path
    report: dict
    old: Package
    new: Package

    @property
    def passes(self):
        return passes_of(self.report)

    def assert_same_results(self, tolerance=0.0, function="main", sizes=None):
        inputs = self.old.example(function, sizes)
        assert_close(self.old.run(inputs, function), self.new.run(inputs, function), tolerance)


def repair(modelwhy, source, folder, *flags, stage=None):
    """Runs `fix`, and checks what holds for every repair."""
    before = files_in(source)
    output, again, twice = (folder / f"{name}.mlpackage" for name in ("out", "again", "twice"))
    report = modelwhy.json("fix", source, "-o", output, *flags)
    assert report["speedup"] is None
    assert files_in(source) == before
    modelwhy("fix", source, "-o", again, *flags)
    assert not modelwhy.json("fix", output, "-o", twice, *flags)["changed"]
    assert files_in(again) == files_in(twice) == files_in(output)
    result = Repaired(source, output, report, Package(source, stage), Package(output, stage))
    assert "--shape" in flags or result.new.spec.description == result.old.spec.description
    for name, old in result.old.functions.items():
        new = result.new.functions[name]
        old_ends, new_ends = ([*f.inputs.values(), *f.outputs] for f in (old, new))
        assert [(v.name, v.dtype) for v in new_ends] == [(v.name, v.dtype) for v in old_ends]
    return result
