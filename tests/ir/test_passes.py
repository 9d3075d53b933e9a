"""Runs the cases in this folder's .ir files; CONTRIBUTING.md describes their form."""

import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
import stock
import torch
from evaluating import evaluated
from export_cache import ROOT

FILES = sorted(Path(__file__).parent.glob("*.ir"))
CASES = {
    f"{path.stem}: {title}": (path.stem, text)
    for path in FILES
    for title, text in re.findall(r"(?ms)^// case: (.*?)\n(.*?)(?=^// case:|\Z)", path.read_text())
}
# The manual's table, which scripts/docs writes from the registry.
TABLE = (ROOT / "docs/commands.md").read_text().split("### For a .pte")[1].split("###")[0]
EXACTNESS = dict(re.findall(r"(?m)^\| `(\S+)` \|.*\| (exact|rounding|steps|lossy) \|", TABLE))
TOLERANCES = {"exact": 0, "rounding": 1e-5, "steps": 2e-2, "lossy": 2e-2}
TOLERANCE_OF_INT4 = 0.15
DIRECTIVES = {"case", "passes", "form", "allow", "expect", "expect-not", "unchanged", "declines"}


@pytest.fixture
def opt(modelwhy, tmp_path):
    def call(text, *flags, status=0):
        (tmp_path / "case.ir").write_text(text)
        command = [f"{modelwhy.path}-opt", tmp_path / "case.ir", *flags]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout

    return call


def directives_of(text):
    found = defaultdict(list)
    for name, value in re.findall(r"(?m)^// ([a-z-]+)(?:: (.*))?$", text):
        assert name in DIRECTIVES
        found[name].append(value)
    return found


def flags_in(directives):
    return [f"--{name}={value}" for name in ("form", "allow") for value in directives[name]]


def inputs_of(text, whole, short):
    """With `short`, each axis of 8 in a dynamic input has 5."""
    inputs = []
    for dtype, bound, sizes in re.findall(r"(?m)^input %\w+: (\w+)(<=)?\[(.*)\]", text):
        shape = [5 if bound and short and size == "8" else int(size) for size in sizes.split(",")]
        numbers = torch.randn(shape) * 2
        floats = numbers.round() if whole else numbers
        forms = {"bool": numbers > 0, "i64": (numbers > 0).long(), "f16": floats.half()}
        inputs.append(floats if dtype == "f32" else forms[dtype])
    return inputs


def graph_in(printed):
    return re.sub(r"(?m)^//.*\n", "", printed)


@pytest.mark.parametrize("name", CASES)
def test_case(opt, tmp_path, name):
    own, text = CASES[name]
    wanted = directives_of(text)
    passes = wanted["passes"][0].split() if wanted["passes"] else [own]
    old, new = tmp_path / "old.pte", tmp_path / "new.pte"
    before = opt(text, "-o", old)
    after = opt(text, "--passes", ",".join(passes), *flags_in(wanted), "-o", new)
    assert opt(before) == before

    for words in wanted["declines"]:
        assert re.search(f"// {own} declined .*{re.escape(words)}", after), after
    if wanted["unchanged"] or wanted["declines"]:
        assert graph_in(after) == before
        return
    assert wanted["expect"] or wanted["expect-not"]
    assert f"// {own} changed" in after, after
    for words in wanted["expect"]:
        assert words in graph_in(after) and words not in before, after
    for words in wanted["expect-not"]:
        assert words in before and words not in graph_in(after), after

    torch.manual_seed(0)
    calls = [inputs_of(text, whole, short) for whole in (False, True) for short in (False, True)]
    tolerance = max(TOLERANCES[EXACTNESS[one]] for one in passes)
    tolerance = TOLERANCE_OF_INT4 if own == "int4" else tolerance
    assert stock.largest_error(stock.load(old), stock.load(new), calls) <= tolerance


@pytest.mark.parametrize(
    "name", [n for n in CASES if not re.search("state %|quantize", CASES[n][1].split("return")[0])]
)
def test_the_evaluator_agrees_with_the_runtime(modelwhy, opt, tmp_path, name):
    own, text = CASES[name]
    model = tmp_path / "model.pte"
    torch.manual_seed(0)
    inputs = inputs_of(text, whole=False, short=True)
    after = "--passes", own, *flags_in(directives_of(text))
    for flags in [(), after][: 1 if own == "padding" or EXACTNESS[own] == "lossy" else 2]:
        opt(text, *flags, "-o", model)
        results = evaluated(modelwhy.path, model, inputs, tmp_path)
        for expected, actual in zip(stock.load(model).execute(inputs), results, strict=True):
            tolerance = 1e-2 if expected.dtype == torch.half else 1e-5
            assert stock.error_between(expected.double(), actual) <= tolerance


def test_each_pass_has_a_case_and_a_near_miss():
    assert sorted(EXACTNESS) == sorted(path.stem for path in FILES)
    for path in FILES:
        kinds = directives_of(path.read_text())
        assert kinds["expect"] or kinds["expect-not"], path.name
        assert kinds["unchanged"] or kinds["declines"], path.name


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("%y = XNNTanh(%z)", "%z is not defined"),
        ("%x = XNNTanh(%x)", "%x is defined twice"),
        ("%y = XNNAdd(%x)", "takes: lhs rhs"),
        ("%y = XNNTan(%x)", "no node Tan"),
        ("%y = aten::tanh.out(%x)", "needs a type"),
        ("const %c: f32[3] = [1,2]", "has 3 elements, not 2"),
        ("%y = XNNTanh(%x) %x", "goes on after its end"),
    ],
)
def test_a_mistake_is_named_with_its_line(opt, line, cause):
    message = opt(f"input %x: f32[4]\n{line}\n", status=2)
    assert "case.ir: line 2: " in message and cause in message
