"""Files that have more than our schemas, made by flatc from extended copies of those."""

import re
from pathlib import Path

import pytest
import torch.nn.functional as F
from editing import method
from exporting import Recipe, exported

SAVED = Path(__file__).parent / "saved/releases/1.0"
MODEL = SAVED / "int8.pte"


def instruction(program):
    return method(program)["chains"][0]["instructions"][-1]


def result(program):
    return method(program)["values"][method(program)["outputs"][0]]["val"]


def exponent(program):
    return method(program)["values"][instruction(program)["instr_args"]["args"][1]]


def delegate(program):
    return method(program)["delegates"][0]


def whole(tree):
    return tree


def node(graph):
    return next(n for n in graph["xnodes"] if n["xnode_union_type"] == "XNNConv2d")


def value(graph):
    return next(v for v in graph["xvalues"] if v["xvalue_union_type"] == "XNNTensorValue")


def quantized(graph):
    return next(v["xvalue_union"] for v in graph["xvalues"] if "quant_params" in v["xvalue_union"])


def within(outer, field):
    return lambda tree: outer(tree)[field]


FIELD = "later: int;", {"later": 1}


def member(field):
    return "Future,", {f"{field}_type": "Future", field: {"n": 1}}


def enumerator(field):
    return "LATER = 99,", {field: "LATER"}


# The type to extend; where the file changes; the addition and the change; what the warning names.
IN_PROGRAM = [
    ("Program", whole, FIELD, "field 8 of Program,"),
    ("ExecutionPlan", method, FIELD, "of Program.execution_plan,"),
    ("Tensor", result, FIELD, "values.val.Tensor,"),
    ("KernelCall", within(instruction, "instr_args"), FIELD, "instr_args.KernelCall,"),
    ("BackendDelegate", delegate, FIELD, "execution_plan.delegates,"),
    ("InstructionArguments", instruction, member("instr_args"), "instr_args_type"),
    ("KernelTypes", exponent, member("val"), "val_type"),
    ("ScalarType", result, enumerator("scalar_type"), "value 99 of"),
    ("TensorShapeDynamism", result, enumerator("shape_dynamism"), "shape_dynamism"),
    ("DataLocation", within(delegate, "processed"), enumerator("location"), "processed.location"),
    ("Program", whole, ("", {"version": 1}), "version 1 of Program"),
]
IN_DELEGATE = [
    ("XNNGraph", whole, FIELD, "of XNNGraph,"),
    ("_XNNNodeConv", within(node, "xnode_union"), FIELD, "xnode_union.XNNConv2d"),
    ("XNNTensorValue", within(value, "xvalue_union"), FIELD, "xvalue_union.XNNTensorValue"),
    ("XNodeUnion", node, member("xnode_union"), "xnode_union_type"),
    ("XValueUnion", value, member("xvalue_union"), "xvalue_union_type"),
    ("XNNQuantParams", quantized, member("quant_params"), "quant_params_type"),
    ("XNNDatatype", within(value, "xvalue_union"), enumerator("datatype"), "datatype"),
    ("XNNTensorValue", within(quantized, "tensor_value"), ("", {"flags": 8}), "flags 8"),
]
CASES = [("program", *case) for case in IN_PROGRAM] + [("delegate", *case) for case in IN_DELEGATE]


def assert_warned_and_kept(modelwhy, old, named, *flags):
    for command in ("explain", "--no-run"), ("ops",), ("size", "--no-run"):
        remarks = modelwhy.json(*command, old, *flags)["model"]["remarks"]
        assert any(remark.startswith("Warning") and named in remark for remark in remarks)
    new = old.with_name("fixed.pte")
    report = modelwhy.json("fix", old, "-o", new, "--force", *flags)
    assert not report["changed"] and named in report["unchanged_because"]
    assert report["needs"]["runtime"] is None
    assert new.read_bytes() == old.read_bytes()


@pytest.mark.parametrize(
    ("part", "name", "place", "change", "named"), CASES, ids=[case[1] for case in CASES]
)
def test_newer_file(modelwhy, schemas, tmp_path, part, name, place, change, named):
    addition, fields = change
    schemas.extend(name, addition)
    old = tmp_path / "newer.pte"
    old.write_bytes(getattr(schemas, part)(MODEL.read_bytes(), lambda t: place(t).update(fields)))
    assert_warned_and_kept(modelwhy, old, named)


def test_newer_schema_whose_additions_are_unused(modelwhy, schemas, tmp_path):
    for _, name, _, (addition, _), _ in CASES:
        if name in ("ExecutionPlan", "Tensor", "_XNNNodeConv", "XNodeUnion", "ScalarType"):
            schemas.extend(name, addition)
    old = tmp_path / "newer.pte"
    old.write_bytes(schemas.delegate(MODEL.read_bytes(), whole))
    assert modelwhy.json("ops", old)["model"]["remarks"] == []
    assert modelwhy.json("fix", old, "-o", tmp_path / "new.pte", "--force", "--no-time")["changed"]


def test_newer_data_file(modelwhy, schemas, tmp_path):
    schemas.extend("TensorLayout", FIELD[0])
    old, data = tmp_path / "old.pte", tmp_path / "newer.ptd"
    old.write_bytes((SAVED / "outside_weights.pte").read_bytes())
    data.write_bytes(
        schemas.data(
            (SAVED / "outside_weights.ptd").read_bytes(),
            lambda table: table["named_data"][0]["tensor_layout"].update(FIELD[1]),
        )
    )
    assert_warned_and_kept(modelwhy, old, "newer.ptd has field 3", "--data", data)


@pytest.mark.parametrize(
    ("before", "after", "named"),
    [
        (b"XH00", b"XH01", "format XH01"),
        (b"XN01", b"XN02", "format XN02"),
        (b"XH00\x1e", b"XH00\x20", "longer XNNPACK header"),
        (b"eh00\x20", b"eh00\x28", "header of 40 bytes"),
    ],
)
def test_newer_header(modelwhy, tmp_path, before, after, named):
    old = tmp_path / "newer.pte"
    old.write_bytes(MODEL.read_bytes().replace(before, after))
    assert_warned_and_kept(modelwhy, old, named)


@pytest.mark.parametrize(("before", "after"), [("ET12", "ET13"), ("eh00", "eh01")])
def test_other_format_is_named(refusal, tmp_path, before, after):
    old = tmp_path / "newer.pte"
    old.write_bytes(MODEL.read_bytes().replace(before.encode(), after.encode()))
    line = refusal("explain", old)
    assert str(old) in line and f"its format is {after}" in line


def test_compile_specs_of_xnnpack_are_kept(modelwhy, schemas, tmp_path):
    old, new = tmp_path / "old.pte", tmp_path / "new.pte"
    specs = {"compile_specs": [{"key": "an_option", "value": [1]}]}
    old.write_bytes(schemas.program(MODEL.read_bytes(), lambda p: delegate(p).update(specs)))
    assert modelwhy.json("fix", old, "-o", new, "--force", "--no-time")["changed"]
    assert b"an_option" in new.read_bytes()


def test_tensor_on_another_device_is_kept(modelwhy, schemas, tmp_path):
    old = tmp_path / "old.pte"
    device = {"extra_tensor_info": {"device_type": "CUDA"}}
    old.write_bytes(schemas.program(MODEL.read_bytes(), lambda p: result(p).update(device)))
    report = modelwhy.json("fix", old, "-o", tmp_path / "new.pte", "--force")
    assert "another device" in report["unchanged_because"]


def test_an_unknown_overload_is_not_taken_for_a_known_one(modelwhy, tmp_path):
    def idioms(m, x):
        y = F.scaled_dot_product_attention(x, x, x)
        y[0, 1] = x[0, 0]
        return y

    file = exported(Recipe(idioms, ((1, 2, 4, 8),), delegate=False)).read_bytes()
    overloads = [found.start() for found in re.finditer(b"out\0", file)]
    assert len(overloads) > 10
    for start in overloads:
        (tmp_path / "m.pte").write_bytes(file[:start] + b"new" + file[start + 3 :])
        assert modelwhy.json("explain", tmp_path / "m.pte", "--no-run")["findings"]
