"""What `fix` keeps of a Core ML model, and how its output appears."""

import json
import os
import resource
import shutil
import signal
import subprocess
import time

import coremltools as ct
import pytest
import repairable
from executorch.backends.apple.coreml import executorchcoreml
from executorch.exir._serialize._program import deserialize_pte_binary
from repairing import assert_close, files_in, passes_of
from torch_mil import Package

SPEC = "Data/com.apple.CoreML/model.mlmodel"
WEIGHTS = "Data/com.apple.CoreML/weights/weight.bin"


def unknown_field(text):
    return b"\xfa\xf0\x04" + bytes([len(text)]) + text


def spec_of(path):
    return ct.proto.Model_pb2.Model.FromString((path / SPEC).read_bytes())


def body_of(spec):
    function = spec.mlProgram.functions["main"]
    return function.block_specializations[function.opset]


@pytest.fixture
def copy_of(package, tmp_path):
    return lambda name: shutil.copytree(package(name), tmp_path / "in.mlpackage")


def test_what_is_not_changed_is_kept(modelwhy, copy_of, tmp_path):
    source, output = copy_of("classifier"), tmp_path / "out.mlpackage"
    spec = spec_of(source)
    body = body_of(spec)
    relu = next(op for op in body.operations if op.type == "relu")
    relu.type = "an_op_of_tomorrow"
    relu.attributes["hint"].CopyFrom(relu.attributes["name"])
    function = spec.mlProgram.functions["main"]
    marked = [spec, spec.description, spec.mlProgram, function, function.inputs[0], body]
    for message in [*marked, relu, relu.outputs[0].type, relu.inputs["x"].arguments[0]]:
        message.MergeFromString(unknown_field(b"kept"))
    (source / SPEC).write_bytes(spec.SerializeToString())
    (source / "notes.txt").write_text("mine")
    assert passes_of(modelwhy.json("fix", source, "-o", output)) == {"max-pools": 1}

    new = spec_of(output)
    assert (output / SPEC).read_bytes().count(b"kept") == 9
    changed = [op for op in body.operations if op not in body_of(new).operations]
    assert all(op.outputs[0].name.startswith("max_pool") for op in changed)
    for side in (spec, new):
        body_of(side).ClearField("operations")
    assert new == spec
    for name in ("Manifest.json", WEIGHTS, "notes.txt"):
        assert (output / name).read_bytes() == (source / name).read_bytes()


def test_blobs_stay_put_if_an_unknown_field_may_refer_to_them(modelwhy, copy_of, tmp_path):
    source, output = copy_of("wide_layer"), tmp_path / "out.mlpackage"
    with (source / SPEC).open("ab") as file:
        file.write(unknown_field(b"@model_path/weights/weight.bin"))
    assert modelwhy.json("fix", source, "-o", output, "--allow", "unmeasured")["changed"]
    assert (output / WEIGHTS).read_bytes() == (source / WEIGHTS).read_bytes()
    inputs = Package(source).example()
    assert_close(Package(source).run(inputs), Package(output).run(inputs))


def test_a_zip_gives_the_same_package(modelwhy, copy_of, tmp_path):
    source = copy_of("cancelling")
    archive = shutil.make_archive(tmp_path / "model", "zip", tmp_path, source.name)
    modelwhy("fix", source, "-o", tmp_path / "a.mlpackage")
    modelwhy("fix", archive, "-o", f"{tmp_path}/b.mlpackage/")
    assert files_in(tmp_path / "a.mlpackage") == files_in(tmp_path / "b.mlpackage")


def test_the_report_claims_no_gain(modelwhy, copy_of, tmp_path):
    copy_of("pools")
    text = modelwhy("fix", "in.mlpackage", "-o", "my model.mlpackage", cwd=tmp_path).stdout
    assert "fast" not in text
    assert "ane-compile-risk: medium -> none" in text
    assert text.endswith(
        "  modelwhy profile in.mlpackage --json > before.json\n"
        "  modelwhy profile 'my model.mlpackage' --json > after.json\n"
        "  modelwhy compare before.json after.json\n"
    )


def test_an_old_output_is_replaced_whole(modelwhy, package, tmp_path):
    output = shutil.copytree(package("pools"), tmp_path / "out.mlpackage")
    (output / "stale").touch()
    modelwhy("fix", package("near_misses"), "-o", output)
    assert files_in(output) == files_in(package("near_misses"))
    assert list(tmp_path.iterdir()) == [output]


def test_nothing_else_is_replaced(refusal, copy_of, tmp_path):
    source = copy_of("cancelling")
    (tmp_path / "site").mkdir()
    (tmp_path / "site/Manifest.json").write_text("{}")
    (tmp_path / "file").touch()
    (tmp_path / "link").symlink_to(source)
    shell = tmp_path / "shell.mlpackage"
    shutil.copytree(source, shell, copy_function=os.symlink)
    before = files_in(tmp_path)
    for model, output, words in [
        (source, "site", "is not a package"),
        (source, "file", "is not a package"),
        (source, "in.mlpackage/", "overlaps the input"),
        (source, "link", "overlaps the input"),
        (source, "link/Data/new.mlpackage", "overlaps the input"),
        (source, tmp_path, "overlaps the input"),
        (source / SPEC, source, "overlaps the input"),
        (shell, source, "overlaps the input"),
        (source, "no/such.mlpackage", "cannot be written"),
    ]:
        assert words in refusal("fix", model, "-o", output, cwd=tmp_path)
    assert "another --split" in refusal("fix", source, "-o", "site", "--split", 2, cwd=tmp_path)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("flags", [(), ("--skip", "all"), ("--split", 2)])
def test_a_full_disk_leaves_the_old_output(modelwhy, refusal, copy_of, package, tmp_path, flags):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    source, output = copy_of("inline"), tmp_path / "out"
    modelwhy("fix", package("cancelling"), "-o", output, *flags)
    before = files_in(tmp_path)
    line = refusal("fix", source, "-o", output, *flags, preexec_fn=limit_file_size)
    assert line == f"modelwhy: {output}: cannot be written: File too large"
    assert files_in(tmp_path) == before
    assert set(tmp_path.iterdir()) == {source, output}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_nothing(modelwhy, cases, tmp_path, number):
    source = cases / "esrgan-fixed.mlpackage"
    before = files_in(source)
    call = [modelwhy.path, "fix", source, "-o", tmp_path / "parts", "--split", "100"]
    with subprocess.Popen(call) as process:
        while not list(tmp_path.glob("*/new/*")) and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(number)
    assert process.returncode == -number
    assert not (tmp_path / "parts").exists()
    for _ in range(3000 if number == signal.SIGKILL else 0):  # another process tidies up
        if not list(tmp_path.iterdir()):
            break
        time.sleep(0.01)
    assert not list(tmp_path.iterdir())
    assert files_in(source) == before


def test_other_forms_and_flags_get_one_line(refusal, package, data, pytestconfig, tmp_path):
    pte = pytestconfig.rootpath / "examples/vocoder.pte"
    for model, flags, words in [
        (data / "samples/add/add_model.mlmodelc", (), "the .mlpackage that it was compiled from"),
        (data / "samples/cardscan/SSDOcr.mlmodel", (), 'convert_to="mlprogram"'),
        (package("pools"), ("--allow", "fp16-weights"), "--allow fp16-weights is for a .pte"),
        (package("pools"), ("--allow", "embed-data"), "--allow embed-data is for a .pte"),
        (package("pools"), ("--runtime", "1.6"), "--runtime is for a .pte"),
        (pte, ("--split", "2"), "--split is for a Core ML package"),
    ]:
        line = refusal("fix", model, "-o", tmp_path / "out", *flags)
        assert words in line
        assert model.name in line
    assert not list(tmp_path.iterdir())


def unpacked(path, folder):
    """The folders of a .pte's Core ML models, as ExecuTorch's own code reads them."""
    file = deserialize_pte_binary(path.read_bytes())
    plans = file.program.execution_plan
    calls = [call for plan in plans for call in plan.delegates if call.id == "CoreMLBackend"]
    folders = []
    for call in calls:
        data = file.program.backend_delegate_data[call.processed.index].data
        if data.startswith(b"CMJR"):
            entry = file.named_data.pte_data[json.loads(data[4:])["key"]]
            data = file.named_data.buffers[entry.buffer_index]
        folders.append(folder / str(len(folders)))
        folders[-1].mkdir(parents=True)
        assert executorchcoreml.unflatten_directory_contents(bytes(data), str(folders[-1]))
    return [next(path.iterdir()) for path in folders]


@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ("split", ()),
        ("shared", ()),
        ("mixed", ("--allow", "backends")),
        ("split", ("--allow", "fp16")),
    ],
)
def test_a_package_in_a_pte_is_repaired_in_place(modelwhy, built, tmp_path, kind, flags):
    source = built(repairable.write_pte, kind) / "model.pte"
    output, again, twice = (tmp_path / f"{name}.pte" for name in ("out", "again", "twice"))
    report = modelwhy.json("fix", source, "-o", output, "--no-time", *flags)
    assert passes_of(report)["max-pools"] == (4 if kind == "shared" else 2)
    assert ("products" in passes_of(report)) == (kind == "mixed")
    modelwhy("fix", source, "-o", again, "--no-time", *flags)
    modelwhy("fix", output, "-o", twice, "--no-time", *flags)
    assert again.read_bytes() == twice.read_bytes() == output.read_bytes()
    olds, news = unpacked(source, tmp_path / "old"), unpacked(output, tmp_path / "new")
    assert len(olds) >= 2
    identifiers = set()
    for folders in zip(olds, news, strict=True):
        before, after = (json.loads((side / "metadata.json").read_text()) for side in folders)
        identifiers |= {before.pop("identifier"), after.pop("identifier")}
        assert before == after
        assert files_in(folders[0]).keys() == files_in(folders[1]).keys()
        old, new = (Package(side / "model.mlpackage") for side in folders)
        for name in old.functions:
            inputs = old.example(name)
            assert_close(
                old.run(inputs, name), new.run(inputs, name), 5e-3 if "fp16" in flags else 0
            )
    assert len(identifiers) == 4


def test_a_payload_that_cannot_be_read_is_carried_through(modelwhy, built, tmp_path):
    data = (built(repairable.write_pte, "split") / "model.pte").read_bytes()
    (tmp_path / "in.pte").write_bytes(data.replace(b'"sedon"', b'"rehto"'))
    report = modelwhy.json("fix", tmp_path / "in.pte", "-o", tmp_path / "out.pte")
    assert any("cannot be read" in note for note in report["notes"])
    assert (tmp_path / "out.pte").read_bytes() == (tmp_path / "in.pte").read_bytes()
