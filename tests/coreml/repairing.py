"""What the tests of `fix` on Core ML share."""

from dataclasses import dataclass
from pathlib import Path

from torch_mil import Package


def files_in(path):
    return {file.relative_to(path): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def passes_of(report):
    return {entry["name"]: entry["count"] for entry in report["passes"]}


def sizes_of(values):
    """Of each element: its own, or the largest of those that are no filler, such as a -1e9."""
    sizes = values.double().abs().nan_to_num(0, 0)
    some = sizes[sizes > 0].sort().values
    if not len(some):
        return sizes
    usual = some[some <= 1e4 * some[len(some) // 20]][-1]
    return sizes.clamp(min=max(usual, some[-1].clamp(max=1)))


def assert_close(expected, actual, tolerance=0.0, least_size=0.0):
    """The tolerance is a share of each element's size. Infinities and NaNs must match."""
    assert list(expected) == list(actual)
    for name, wanted in expected.items():
        got = actual[name]
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), name
        limits = tolerance * sizes_of(wanted).clamp(min=least_size)
        is_near = (got.double() - wanted.double()).abs() <= limits
        wrong = ~(is_near | (got == wanted) | (got.isnan() & wanted.isnan()))
        assert not wrong.any(), f"'{name}' has {got[wrong][:4]} for {wanted[wrong][:4]}"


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
