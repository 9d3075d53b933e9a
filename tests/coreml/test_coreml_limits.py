"""What a small file may ask of time and memory, and files over 4 GB."""

import json
import os
import resource
import zipfile
import zlib

import numpy as np
import pytest
from repairing import files_in, passes_of
from spelling import (
    MIL,
    SPEC,
    WEIGHTS,
    blob,
    field,
    literal,
    loaded,
    op,
    ops_in,
    save,
    spec,
    weight_record,
)

GB = 2**30


def capped(kind=resource.RLIMIT_AS):
    """The limit on processor time turns a loop that a file controls into a failure."""

    def apply():
        resource.setrlimit(kind, (2 * GB, 2 * GB))
        resource.setrlimit(resource.RLIMIT_CPU, (120, 120))

    return {"preexec_fn": apply}


@pytest.fixture
def fixed(modelwhy, tmp_path):
    def fix(model, *flags, blobs=None):
        source = save(model, tmp_path / "in.mlpackage", blobs)
        call = "fix", source, "-o", tmp_path / "out.mlpackage", "--json", *flags
        return json.loads(modelwhy(*call, **capped()).stdout)

    return fix


def reasons(report):
    return {entry["reason"] for entry in report["coreml"]["left_alone"]}


START = b"\x08\x09" + field(2, b"")


def program_of(block):
    body = field(2, b"CoreML8") + field(3, field(1, b"CoreML8") + field(2, block))
    return START + field(502, field(2, field(1, b"main") + field(2, body)))


def nested_blocks(depth):
    block = b""
    for _ in range(depth - 1):
        block = field(3, field(1, b"cond") + field(4, block))
    return program_of(block)


def nested_pipelines(depth):
    model = nested_blocks(1)
    for _ in range(depth):
        model = START + field(202, field(1, model))
    return model


def text_of(body, shape="2"):
    return f"program(1.3) {{ func main<ios18>(tensor<fp16, [{shape}]> x) {{ {body} }} -> (x); }}"


def with_input(shape):
    return spec(shape, [op("relu", "y", shape, x="x")]).SerializeToString()


TOO_DEEP = "nested too deeply; the limit is 64"
PAST_LIMITS = {
    "ops": (lambda: program_of(field(3, b"") * 20_000_000), "too many ops; the limit is 500000"),
    "layers": (lambda: START + field(500, field(1, b"") * 500_001), "too many ops"),
    "messages": (lambda: START + field(2, field(1, b"") * 32_000_001), "protobuf messages"),
    "inputs": (lambda: START + field(2, field(1, b"") * 5000) + field(500, b""), "limit is 4096"),
    "blocks": (lambda: nested_blocks(65), TOO_DEEP),
    "pipelines": (lambda: nested_pipelines(3000), TOO_DEEP),
    "rank": (lambda: with_input([1] * 17), "17 axes; the limit is 16"),
    "axis": (lambda: with_input([2**40]), "impossible shape"),
    "empty": (lambda: with_input([0, 2**30, 2**30]), "impossible shape"),
    "text-ops": (lambda: text_of("a();" * 500_001), "too many ops; the limit is 500000"),
    "text-blocks": (lambda: text_of("cond() {" * 100_000), TOO_DEEP),
    "text-lists": (lambda: text_of("a(x = int32(" + "[" * 100_000), TOO_DEEP),
    "text-items": (lambda: text_of("a(x = int32([" + "0," * 20_000_000), "too many items"),
    "text-rank": (lambda: text_of("", "1," * 16 + "1"), "17 axes; the limit is 16"),
}


@pytest.mark.parametrize("name", PAST_LIMITS)
def test_a_model_past_a_limit_is_refused(refusal, tmp_path, name):
    make, words = PAST_LIMITS[name]
    contents = make()
    path = tmp_path / "model"
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    line = refusal(path, **capped())
    assert line.startswith(f"modelwhy: {path}: ")
    assert words in line
    path.unlink()


@pytest.mark.parametrize(
    "contents", [nested_blocks(64), nested_pipelines(63), with_input([1] * 16)]
)
@pytest.mark.parametrize("command", ["explain", "size"])
def test_a_model_at_a_limit_is_read(modelwhy, tmp_path, contents, command):
    (tmp_path / "model").write_bytes(contents)
    assert modelwhy.json(command, tmp_path / "model")["summary"]


@pytest.mark.parametrize("name", ["Manifest.json", "metadata.json", "model.espresso.net"])
@pytest.mark.parametrize(
    ("start", "item", "words"), [("", "[", TOO_DEEP), ("[", "0,", "too many values")]
)
def test_json_past_a_limit_is_refused(refusal, tmp_path, name, start, item, words):
    if name == "metadata.json":
        (tmp_path / "model.mil").write_text(text_of(""))
    (tmp_path / name).write_text(start + item * 8_000_001)
    line = refusal(tmp_path, **capped())
    assert f"{name}: " in line
    assert words in line
    (tmp_path / name).unlink()


def zip_with(path, stated_size=None, more=0):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.mlmodel", with_input([2]) + field(9999, bytes(100_000)))
        for number in range(more):
            archive.writestr(str(number), "", zipfile.ZIP_STORED)
        if stated_size:
            archive.infolist()[0].file_size = stated_size
    return path


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"more": 100_000}, "100001 entries; the limit is 100000"),
        ({"stated_size": 65 * GB}, "the limit is 64 GiB"),
        ({"stated_size": 60 * GB}, "cannot be unzipped"),
        ({"stated_size": 100}, "cannot be unzipped"),
    ],
)
def test_a_zip_past_a_limit_is_refused(refusal, tmp_path, options, words):
    assert words in refusal(zip_with(tmp_path / "model.zip", **options), **capped())


def test_links_that_lead_in_circles_are_not_followed(modelwhy, tmp_path):
    source = save(spec([2], [op("relu", "y", [2], x="x")]), tmp_path / "in.mlpackage")
    (source / "/".join("abcdefghijk")).mkdir(parents=True)
    (source / "/".join("abcdefghijk") / "deep").write_text("kept")
    expected = files_in(source)
    for number in range(30):
        (source / f"loop{number}").symlink_to(".")
    modelwhy("fix", source, "-o", tmp_path / "out.mlpackage", **capped())
    assert files_in(tmp_path / "out.mlpackage") == expected


def test_a_huge_size_in_an_argument_is_harmless(modelwhy, tmp_path):
    ops = [
        op("slice_by_size", "a", [1], MIL.INT32, x=[1, 2], begin=[0], size=[2**31 - 1]),
        op("concat", "b", [2**31 - 1, 0], MIL.INT32, values=literal([]), axis=[1]),
        op("space_to_depth", "c", [None] * 3, x="x", block_size=[2**31 - 1]),
    ]
    source = save(spec([2**31 - 1, 1, 1], ops), tmp_path / "in.mlpackage")
    report = json.loads(modelwhy(source, "--json", **capped()).stdout)
    assert "at #2 space_to_depth 'c': impossible shape" in report["model"]["remarks"][0]


@pytest.mark.parametrize("shape", [[2**28], [2**24, 2**24, 0]])
def test_a_huge_tensor_is_not_evaluated(fixed, shape):
    order = list(range(len(shape)))
    ops = [op("transpose", "a", shape, x="x", perm=order), op("relu", "y", shape, x="a")]
    (reason,) = reasons(fixed(spec(shape, ops)))
    assert reason.endswith("is too large to evaluate")


def test_folding_has_a_budget(fixed, tmp_path):
    ops = [op("shape", "size", [1], MIL.INT32, x="x")]
    ops += [op("fill", f"a{n}", [None], shape="size", value=float(n)) for n in range(600)]
    for n in range(600):
        ops.append(op("add", f"b{n}", [None], x=f"b{n - 1}" if n else "x", y=f"a{n}"))
    report = fixed(spec([None], ops), "--shape", f"x={2**20}", "--skip", "broadcasts")
    assert reasons(report) == {"folding has used up its budget"}
    assert sum(new.type == "fill" for new in ops_in(loaded(tmp_path / "out.mlpackage"))) == 600 - 64
    (tmp_path / "out.mlpackage" / WEIGHTS).unlink()


def test_a_long_chain_of_compressed_weights_is_refused(refusal, tmp_path):
    ops = [op("constexpr_cast", f"a{n + 1}", [], source_val=f"a{n}") for n in range(1, 100)]
    ops.insert(0, op("constexpr_cast", "a1", [], source_val=1.0))
    source = save(spec([1], ops), tmp_path / "in.mlpackage")
    assert TOO_DEEP in refusal("fix", source, "-o", tmp_path / "out.mlpackage")


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("conv", {"weight": "flat"}),
        # Fewer images than go in.
        ("conv_transpose", {"weight": "filter", "output_shape": [1, 1, 8, 8]}),
    ],
)
def test_a_convolution_that_does_not_fit_is_not_evaluated(fixed, kind, arguments):
    ops = [blob("flat", [1], 64), blob("filter", [1, 1, 1, 1], 64)]
    ops.append(op(kind, "y", [None] * 4, x="x", **arguments))
    report = fixed(spec([512, 1, 8, 8], ops), "--allow", "fp16", blobs={64: bytes(4)})
    assert reasons(report) == {f"the evaluator does not take these arguments of {kind}"}


def test_blobs_that_overlap_are_not_copied_apart(refusal, tmp_path):
    count, size = 1000, 2**22
    ops = [blob(f"w{n}", [size // 4 - n], 64 * (n + 1)) for n in range(count)]
    source = save(spec([1], ops, [f"w{n}" for n in range(1, count)]), tmp_path / "in.mlpackage")
    with (source / WEIGHTS).open("ab") as file:
        file.writelines(weight_record(size - 4 * n, 64 * (count + 1)) for n in range(count))
        file.write(bytes(size))
    assert "damaged" in refusal("fix", source, "-o", tmp_path / "out.mlpackage")


def twins(second_offset, **place):
    ops = [blob("a", [512], 64), blob("b", [512], second_offset, **place)]
    ops += [op("add", "c", [512], x="x", y="a"), op("mul", "y", [512], x="c", y="b")]
    data = np.arange(512, dtype=np.float32).tobytes()
    return spec([512], ops), {64: data, second_offset: data}


def test_a_weight_file_with_two_names_is_kept(fixed, tmp_path):
    model, blobs = twins(4096, file="weights/../weights/weight.bin")
    ops_in(model).append(blob("dead", [512], 4096))
    assert passes_of(fixed(model, blobs=blobs)) == {"dead-ops": 1}
    old, new = (tmp_path / name / WEIGHTS for name in ("in.mlpackage", "out.mlpackage"))
    assert new.read_bytes() == old.read_bytes()


def sparse_zip(package, path):
    """Stores the package with its weights first, and with holes where those have them."""
    with path.open("w+b") as file, zipfile.ZipFile(file, "w") as archive:
        entry = zipfile.ZipInfo(WEIGHTS)
        entry.header_offset, entry.CRC = 0, 0
        entry.file_size = entry.compress_size = (package / WEIGHTS).stat().st_size
        file.seek(len(entry.FileHeader(zip64=True)))
        zeros = bytes(2**24)
        with (package / WEIGHTS).open("rb") as weights:
            while chunk := weights.read(len(zeros)):
                entry.CRC = zlib.crc32(chunk, entry.CRC)
                file.seek(len(chunk), os.SEEK_CUR) if chunk == zeros else file.write(chunk)
        archive.start_dir = file.tell()
        file.seek(0)
        file.write(entry.FileHeader(zip64=True))
        archive.filelist.append(entry)
        for name in ("Manifest.json", SPEC):
            archive.write(package / name, name)
    return path


@pytest.mark.parametrize("is_zipped", [False, True])
def test_weights_beyond_4_gb_are_read(modelwhy, tmp_path, is_zipped):
    model, blobs = twins(4 * GB + 4096)
    source = save(model, tmp_path / "in.mlpackage", blobs)
    if is_zipped:
        source = sparse_zip(source, tmp_path / "in.zip")
    output = tmp_path / "out.mlpackage"
    # A mapped file counts as address space, but not as data.
    result = modelwhy("fix", source, "-o", output, "--json", **capped(resource.RLIMIT_DATA))
    report = json.loads(result.stdout)
    assert (passes_of(report), report["notes"]) == ({"duplicates": 1}, [])
    assert report["before"]["file_bytes"] > 4 * GB
    assert (output / WEIGHTS).read_bytes()[128:] == blobs[64]
