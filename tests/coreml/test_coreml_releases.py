"""Files of older releases of coremltools, and of newer ones than the schema."""

import shutil

import pytest
from release_trials import REPAIRS, SAVED, check_reading, check_repair
from repairing import files_in, passes_of
from spelling import MIL, SPEC, field, literal, loaded, op, ops_in, save, spec

NEWER = field(9999, b"kept")
IMAGE = [1, 2, 16, 16]


@pytest.mark.parametrize("release", SAVED)
def test_an_older_release_is_read_and_repaired(release, tmp_path):
    shutil.unpack_archive(SAVED[release], tmp_path)
    check_reading(tmp_path)
    for number, (name, flags, passes) in enumerate(REPAIRS):
        output = tmp_path / f"{number}.mlpackage"
        check_repair(tmp_path / f"{name}.mlpackage", flags, passes, output)


def repairable(**options):
    """Each op but the last two is one that a repair takes away."""
    window = {"kernel_sizes": [8, 8], "strides": [8, 8], "pad_type": literal("valid")}
    order = op("const", "order", [4], MIL.INT32)
    order.attributes["val"].CopyFrom(MIL.Value(**literal([0, 1, 2, 3])))
    ops = [
        op("relu", "dead", IMAGE, x="x"),
        op("identity", "copy", IMAGE, x="x"),
        order,
        op("transpose", "turned", IMAGE, x="copy", perm="order"),
        op("max_pool", "pooled", [1, 2, 2, 2], x="turned", **window),
        op("tanh", "bent", [1, 2, 2, 2], x="pooled"),
        op("abs", "y", [1, 2, 2, 2], x="bent"),
    ]
    return spec(IMAGE, ops, **options)


def add_field(marked):
    marked.outputs[0].type.MergeFromString(NEWER)


def add_attribute(marked):
    marked.attributes["hint"].CopyFrom(MIL.Value(**literal("kept")))


def add_argument(marked):
    marked.inputs["hint"].arguments.add(value=literal("kept"))


@pytest.mark.parametrize("flags", [(), ("--allow", "fp16")])
@pytest.mark.parametrize(
    ("index", "mark"),
    [
        *((index, mark) for index in range(6) for mark in (add_field, add_attribute)),
        *((index, add_argument) for index in (1, 3, 4)),
    ],
)
def test_an_op_with_a_newer_part_is_left_alone(modelwhy, tmp_path, index, mark, flags):
    model = repairable()
    marked = ops_in(model)[index]
    mark(marked)
    source, output = save(model, tmp_path / "in.mlpackage"), tmp_path / "out.mlpackage"
    report = modelwhy.json("fix", source, "-o", output, *flags)
    assert report["changed"]
    assert any("kept" in note for note in report["notes"])
    assert (output / SPEC).read_bytes().count(b"kept") == 1
    (kept,) = (new for new in ops_in(loaded(output)) if b"kept" in new.SerializeToString())
    assert (kept.type, kept.outputs) == (marked.type, marked.outputs)


def test_a_newer_schema_is_named(modelwhy, refusal, tmp_path):
    model = repairable()
    model.specificationVersion = 11
    model.description.MergeFromString(NEWER)
    model.description.output[0].type.multiArrayType.dataType = 7
    source, output = save(model, tmp_path / "in.mlpackage"), tmp_path / "out.mlpackage"
    remarks = modelwhy.json(source)["model"]["remarks"]
    assert remarks == [
        "Specification version 11 is newer than modelwhy knows (10).",
        "The file has 2 fields newer than modelwhy knows, "
        "the first being value 7 of ArrayDataType.",
    ]
    report = modelwhy.json("fix", source, "-o", output)
    assert set(passes_of(report)) == {"dead-ops", "copies", "transposes", "max-pools"}
    assert all(any(note.startswith(remark) for note in report["notes"]) for remark in remarks)
    assert (loaded(output).specificationVersion, loaded(output).description) == (
        11,
        model.description,
    )
    assert "--split cannot tell" in refusal("fix", source, "-o", tmp_path / "parts", "--split", 2)


def test_a_newer_field_that_a_repair_would_drop_stops_it(refusal, tmp_path):
    model = spec([None], [op("relu", "y", [None], x="x")])
    model.description.input[0].type.multiArrayType.shapeRange.MergeFromString(NEWER)
    source = save(model, tmp_path / "in.mlpackage")
    line = refusal("fix", source, "-o", tmp_path / "out.mlpackage", "--shape", "x=3")
    assert line.endswith("would drop a field that is newer than modelwhy knows")
    assert list(tmp_path.iterdir()) == [source]


def test_a_newer_op_set_is_explained_and_not_changed(modelwhy, refusal, tmp_path):
    source = save(repairable(opset="CoreML10"), tmp_path / "in.mlpackage")
    assert "'CoreML10' is newer" in modelwhy.json(source)["model"]["remarks"][0]
    call = "fix", source, "-o", tmp_path / "out.mlpackage"
    assert "'CoreML10' is newer" in modelwhy.json(*call)["notes"][0]
    assert files_in(tmp_path / "out.mlpackage") == files_in(source)
    for flags in (("--allow", "fp16"), ("--shape", "x=1x2x16x16"), ("--split", 2)):
        assert "'CoreML10' is newer" in refusal(*call, *flags)


def test_a_newer_op_set_is_named_in_text(modelwhy, tmp_path):
    body = "func main<ios27>(tensor<fp16, [2]> x) { tensor<fp16, [2]> y = relu(x = x); } -> (y);"
    (tmp_path / "model.mil").write_text(f"program(1.3) {{ {body} }}")
    assert "'ios27' is newer" in modelwhy.json(tmp_path / "model.mil")["model"]["remarks"][0]
