"""`size` on each form of Core ML model, against the protobuf and the weight file's own records."""

import json
import shutil
import struct
from collections import Counter

import coremltools as ct
import numpy as np
import pytest
from converting import mb, model, tensor, weights
from coremltools.proto import Model_pb2

import formats

BLOB_TYPES = {1: "f16", 2: "f32", 3: "u8", 4: "i8", 9: "u1", 11: "u4", 14: "i32"}
SILERO = "samples/silero-vad/unified_palette_4bit"


def parts_of(report):
    parts = {part["name"]: part["bytes"] for part in report["parts"]}
    assert sum(parts.values()) == report["file_bytes"]
    return parts


def bytes_on_disk(path):
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


def recorded_weights(package):
    """Walks each weight file from record to record, without the program."""
    totals, seen = Counter(), set()
    for file in package.rglob("*weight.bin"):
        data, place = file.read_bytes(), 64
        for _ in range(struct.unpack_from("<I", data)[0]):
            _, kind, size, start = struct.unpack_from("<IIQQ", data, place)
            contents = data[start : start + size]
            totals["duplicates" if contents in seen else f"weights {BLOB_TYPES[kind]}"] += size
            seen.add(contents)
            place = -(-(start + size) // 64) * 64
    return totals


def stored(report):
    kinds = ("weights", "duplicates")
    return {part["name"]: part["bytes"] for part in report["parts"] if part["kind"] in kinds}


@pytest.mark.parametrize("name", ["dense", "palette", "sparse", "pipeline"])
def test_package_agrees_with_its_weight_file(modelwhy, built, name):
    package = built(formats.write, name) / "model.mlpackage"
    report = modelwhy.json("size", package)
    assert report["file_bytes"] == bytes_on_disk(package)
    assert stored(report) == recorded_weights(package)
    assert "other" not in parts_of(report)


def test_compiled_model_and_zip_hold_the_package_s_weights(modelwhy, data, tmp_path):
    compiled = data / f"{SILERO}.mlmodelc"
    report = modelwhy.json("size", compiled)
    assert report["file_bytes"] == bytes_on_disk(compiled)
    assert stored(report) == recorded_weights(compiled)
    package = modelwhy.json("size", data / f"{SILERO}.mlpackage")
    assert package["weights"][0] == report["weights"][0]
    archive = shutil.make_archive(tmp_path / "model", "zip", compiled.parent, compiled.name)
    assert modelwhy.json("size", archive)["parts"] == report["parts"]


def test_every_sample_adds_up(modelwhy, data):
    models = [*data.glob("samples/*/*.ml*"), data / f"{SILERO}.mlmodelc/model.mil"]
    assert len(models) > 30
    for path in models:
        report = modelwhy.json("size", path)
        assert report["file_bytes"] == bytes_on_disk(path)
        assert parts_of(report).get("other", 0) == sum(map(bytes_on_disk, path.rglob(".keep")))


def test_network_agrees_with_its_protobuf(modelwhy, built):
    path = built(formats.write, "old_network") / "model.mlmodel"
    spec = Model_pb2.Model.FromString(path.read_bytes())
    report = modelwhy.json("size", path)
    floats, description = 4 * (3 * 3 * 3 * 8 + 5 * 72), spec.description.ByteSize()
    assert parts_of(report) == {
        "weights f32": floats,
        "metadata": description,
        "Core ML graph": spec.ByteSize() - floats - description,
    }
    assert [weight["name"] for weight in report["weights"]] == ["fc", "conv"]


def write_repeats(folder):
    def body(x):
        same = weights(64, 64)
        x = mb.linear(x=mb.linear(x=x, weight=same), weight=same.copy())
        return mb.gather(x=x, indices=np.arange(64, dtype=np.int32).repeat(4), axis=1)

    made = model(body, tensor(8, 64), target=ct.target.iOS16)
    made.save(str(folder / "model.mlpackage"))


def test_duplicates_inline_constants_and_live_tensors(modelwhy, built):
    package = built(write_repeats) / "model.mlpackage"
    report = modelwhy.json("size", package)
    assert parts_of(report)["duplicates"] == recorded_weights(package)["duplicates"] >= 64 * 64 * 2
    assert parts_of(report)["weights i32"] == 256  # a byte for each small number in a protobuf
    assert report["memory"]["live_peak_bytes"] == 8 * (64 + 256) * 2


def test_weights_that_are_missing_or_cut_off(modelwhy, data, tmp_path):
    compiled = shutil.copytree(data / f"{SILERO}.mlmodelc", tmp_path / "m.mlmodelc")
    file = compiled / "weights/weight.bin"
    file.chmod(0o644)
    file.write_bytes(file.read_bytes()[:50_000])
    report = modelwhy.json("size", compiled)
    assert parts_of(report)["other"] > 0 and "too short" in report["model"]["remarks"][0]


def test_weights_spelled_out_in_text(modelwhy, tmp_path):
    numbers = ", ".join(["0x1.8p+0"] * 200)
    (tmp_path / "model.mil").write_text(
        "program(1.3) { func main<ios18>(tensor<fp32, [200]> x) {\n"
        f"tensor<fp32, [200]> c = const()[val = tensor<fp32, [200]>([{numbers}])];\n"
        "tensor<fp32, [200]> y = add(x = x, y = c); } -> (y); }"
    )
    assert parts_of(modelwhy.json("size", tmp_path / "model.mil"))["weights as text"] == len(
        numbers
    )


def test_compiled_network(modelwhy, tmp_path):
    layer = {"type": "inner_product", "name": "fc", "bottom": "x", "top": "y", "nB": 8, "nC": 4}
    layer |= {"blob_biases": 1, "weights": {"W_f16": 3}}
    (tmp_path / "model.espresso.net").write_text(json.dumps({"layers": [layer]}))
    table = struct.pack("<9Q", 4, 0, 56, 1, 16, 2, 48, 3, 64)
    contents = table + bytes(56) + b"b" * 16 + bytes(48) + b"w" * 64
    (tmp_path / "model.espresso.weights").write_bytes(contents)
    parts = parts_of(modelwhy.json("size", tmp_path))
    assert (parts["weights f16"], parts["weights f32"], parts["padding"]) == (64, 16, 104)


def test_payloads_of_a_pte_are_opened(modelwhy, built):
    apart, shared = (
        modelwhy.json("size", built(formats.write_pte, kind) / "model.pte")
        for kind in ("methods", "shared")
    )
    filters = 2 * 9 * (16 * 32 + 32 * 8)
    assert filters <= parts_of(apart)["weights f16"] == parts_of(apart)["duplicates"] < filters + 99
    assert parts_of(shared)["weights f16"] == parts_of(apart)["weights f16"]
    assert not {"duplicates", "other", "named data"} & set(parts_of(shared))
    assert shared["memory"]["workspace_bytes"] >= 2 * 32 * 128 * 128 * 2
