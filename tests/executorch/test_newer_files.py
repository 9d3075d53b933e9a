"""Files that have more than our schemas, made by flatc from extended copies of those."""

import json
import re
import struct
import subprocess
from pathlib import Path

import pytest

SAVED = Path(__file__).parent / "saved/releases/1.0"
MODEL = SAVED / "int8.pte"
PROGRAM = "schema/program.fbs"
XNNPACK = "backends/xnnpack/serialization/runtime_schema.fbs"
TENSORS = "extension/flat_tensor/serialize/flat_tensor.fbs"


class Schemas:
    """Copies of the wheel's schemas, in which `extend` adds to the end of a type."""

    def __init__(self, cache, folder):
        (sdk,) = cache.glob("executorch-*[0-9]/executorch")
        self.folder = folder
        for name in PROGRAM, XNNPACK, TENSORS, "schema/scalar_type.fbs":
            text = re.sub("//.*", "", (sdk / name).read_text())
            (folder / Path(name).name).write_text(text)

    def extend(self, name, addition):
        pattern = rf"((?:table|union|enum) {name}\b[^}}]*)}}"
        for path in self.folder.glob("*.fbs"):
            text, count = re.subn(pattern, rf"\1 {addition} }}", path.read_text())
            if count and "Future" in addition:
                text = text.replace("root_type", "table Future { n: int; }\nroot_type")
            path.write_text(text)

    def edited(self, schema, flatbuffer, edit):
        def flatc(*arguments):
            subprocess.run(["flatc", "--no-warnings", *arguments], cwd=self.folder, check=True)

        schema, text = Path(schema).name, self.folder / "in.json"
        (self.folder / "in.raw").write_bytes(flatbuffer)
        flatc("--json", "--strict-json", "--raw-binary", schema, "--", "in.raw")
        tree = json.loads(re.sub(r": (-?inf)\b", r': "\1"', text.read_text()))
        edit(tree)
        (self.folder / "out.json").write_text(json.dumps(tree))
        flatc("--binary", "-o", "binary", schema, "out.json")
        (result,) = (self.folder / "binary").iterdir()
        contents = result.read_bytes()
        result.unlink()
        return contents

    def program(self, file, edit, more=b""):
        """The .pte with an edited program, and `more` after its segments."""
        (base,) = struct.unpack_from("<Q", file, 24)
        flat, segments = self.edited(PROGRAM, file[:base], edit), file[base:] + more
        size = len(flat) + 32
        base = size + -size % 128
        root = struct.unpack_from("<I", flat)[0] + 32
        header = struct.pack("<I8sIQQQ", root, b"ET12eh00", 32, size, base, len(segments))
        return (header + flat[8:]).ljust(base, b"\0") + segments

    def delegate(self, file, edit):
        """The .pte with an edited graph in its one XNNPACK delegate."""
        start = file.index(b"XH00") - 4
        offset, size = struct.unpack_from("<II", file, start + 10)
        flat = self.edited(XNNPACK, file[start + offset :][:size], edit)
        header = struct.pack("<4x4sHIIIQ2x", b"XH00", 30, 32, len(flat), 32 + len(flat), 0)
        padding = bytes(-len(file) % 128)
        end = len(file + padding) - struct.unpack_from("<Q", file, 24)[0]

        def point_to_it(program):
            method(program)["delegates"][0]["processed"]["index"] = len(program["segments"])
            program["segments"].append({"offset": end, "size": len(header + flat)})

        return self.program(file, point_to_it, padding + header + flat)

    def data(self, file, edit):
        (base,) = struct.unpack_from("<Q", file, 32)
        flat, segments = self.edited(TENSORS, file[:base], edit), file[base:]
        size = len(flat) + 48
        base = size + -size % 128
        root = struct.unpack_from("<I", flat)[0] + 48
        header = struct.pack("<I8sI4Q8x", root, b"FT01FH01", 40, 56, size - 56, base, len(segments))
        return (header + flat[8:]).ljust(base, b"\0") + segments


@pytest.fixture
def schemas(cache, tmp_path):
    return Schemas(cache, tmp_path)


def method(program):
    return program["execution_plan"][0]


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
