import json
import random
import re
import shutil
import subprocess
import zipfile

import coremltools as ct
import pytest

SPEC = "Data/com.apple.CoreML/model.mlmodel"


def writable_copy(source, folder):
    copy = folder / source.name
    for file in source.rglob("*"):
        if file.is_file():
            (copy / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy / file.relative_to(source))
    return copy


def replace_in(path, old, new):
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new, 1))


@pytest.fixture
def package(data, tmp_path):
    return writable_copy(data / "samples/silero-vad/unified_palette_4bit.mlpackage", tmp_path)


@pytest.fixture
def compiled(data, tmp_path):
    return writable_copy(data / "samples/silero-vad/unified_palette_4bit.mlmodelc", tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b'"itemInfoEntries":', b'"itemInfoEntries"', "line 3, column"),
        (b"rootModelIdentifier", b"root", "'rootModelIdentifier' not found"),
        (b'Identifier": "', b'Identifier": "0', "is not in itemInfoEntries"),
    ],
)
def test_a_broken_manifest(refusal, package, old, new, words):
    replace_in(package / "Manifest.json", old, new)
    line = refusal(package)
    assert line.startswith(f"modelwhy: {package}: Manifest.json: ")
    assert words in line


@pytest.mark.parametrize("name", ["Manifest.json", SPEC])
def test_a_package_without_one_of_its_files(refusal, package, name):
    (package / name).unlink()
    assert refusal(package) == f"modelwhy: {package}: {name}: No such file or directory"


def test_a_protobuf_that_is_cut_off(refusal, package):
    (package / SPEC).write_bytes((package / SPEC).read_bytes()[:5000])
    assert f"{package}: {SPEC}: cut off at byte 5000, in Model.mlProgram" in refusal(package)


def test_a_damaged_protobuf(refusal, package):
    content = (package / SPEC).read_bytes()
    start = content.index(b"sigmoid")
    replace_in(package / SPEC, b"sigmoid", b"\xff" * 7)
    place = re.search(rf"{SPEC}: damaged at byte (\d+), in Model.*operations\[", refusal(package))
    assert start - 4 <= int(place[1]) <= start


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b" = sigmoid(", b" = sigmoid[", "expected"),
        (b"= sqrt(x = ", b"= sqrt(x = lost_", "reads 'lost_"),
        (b"tensor<fp16", b"tensor<fp17", "unknown type 'fp17'"),
    ],
)
def test_broken_mil_text(refusal, compiled, old, new, words):
    content = (compiled / "model.mil").read_bytes()
    number = content[: content.index(old)].count(b"\n") + 1
    replace_in(compiled / "model.mil", old, new)
    line = refusal(compiled)
    assert re.match(rf"modelwhy: {compiled}: model.mil: line {number}\b", line)
    assert words in line


@pytest.mark.parametrize("path", ["../../model.mlmodel", "a/../../model.mlmodel", "{absolute}"])
def test_a_manifest_cannot_lead_outside(refusal, package, path):
    outside = shutil.copy(package / SPEC, package.parent)
    shutil.copy(package / SPEC, package)
    path = path.format(absolute=outside)
    replace_in(package / "Manifest.json", b"com.apple.CoreML/model.mlmodel", path.encode())
    assert refusal(package).endswith(f"the path '{path}' leads outside the package")


def test_a_weight_path_cannot_lead_outside(refusal, package, compiled):
    replace_in(compiled / "model.mil", b"/weights/weight.bin", b"/../../../other.bin")
    replace_in(package / SPEC, b"/weights/weight.bin", b"/../../../other.bin")
    for path in (compiled, package):
        assert refusal(path).endswith("the path '../../../other.bin' leads outside the package")


def test_a_zip_entry_cannot_lead_outside(refusal, package, tmp_path):
    archive = shutil.make_archive(tmp_path / "model", "zip", package)
    with zipfile.ZipFile(archive, "a") as file:
        file.writestr("../note.txt", "")
    assert refusal(archive).endswith("the path '../note.txt' leads outside the package")


def test_a_zip_that_is_cut_off(refusal, package, tmp_path):
    archive = tmp_path / shutil.make_archive(tmp_path / "model", "zip", package)
    archive.write_bytes(archive.read_bytes()[:3000])
    assert "truncated or damaged" in refusal(archive)


def test_a_git_lfs_pointer_is_named(modelwhy, refusal, package):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1000\n"
    next(package.rglob("weight.bin")).write_text(pointer)
    assert "Git LFS pointer" in modelwhy.json(package)["model"]["remarks"][0]
    (package / SPEC).write_text(pointer)
    assert f"{SPEC}: is a Git LFS pointer" in refusal(package)


def test_an_impossible_argument_names_the_file(refusal, data, tmp_path):
    path = shutil.copyfile(data / "placement-m4/analytics/alone-conv3x3_d2.mil", tmp_path / "a.mil")
    replace_in(path, b"([2, 2])", b"([2147483647, 2147483647])")
    assert refusal(path).startswith(f"modelwhy: {path}: impossible shape")


def test_text_from_a_model_stays_text(modelwhy, data, tmp_path):
    name = 'x\x1b[2J"\n'
    spec = ct.utils.load_spec(str(data / "samples/image2image/Image2Image.mlmodel"))
    spec.description.input[0].name = spec.neuralNetwork.layers[0].input[0] = name
    spec.neuralNetwork.layers[0].name = name
    path = tmp_path / "model.mlmodel"
    path.write_bytes(spec.SerializeToString())
    assert modelwhy.json("ops", path)["ops"][0]["name"] == name
    error = modelwhy(path, "--shape", "y=1", status=2).stderr
    assert error.endswith('it has x\\x1b[2J"\\x0a\n')


@pytest.mark.parametrize(
    "sample",
    [
        f"samples/silero-vad/unified_int8.mlpackage/{SPEC}",
        "samples/silero-vad/unified_int8.mlmodelc/model.mil",
        "placement-m4/analytics/in-context-band_part.mil",
        "profiles/without_compute_plan_2.csv",
    ],
)
def test_changed_bytes_give_a_report_or_one_line(modelwhy, data, tmp_path, sample):
    chance = random.Random(0)
    path = tmp_path / sample.rpartition("/")[2]
    statuses = set()
    for _ in range(150):
        content = bytearray((data / sample).read_bytes())
        content[chance.randrange(len(content))] = chance.choice(b"\x00\x01\x7f\xff09-,]")
        path.write_bytes(content)
        result = subprocess.run([modelwhy.path, path, "--json"], capture_output=True, check=False)
        statuses.add(result.returncode)
        if result.returncode == 0:
            assert json.loads(result.stdout)["summary"]
        else:
            (line,) = result.stderr.splitlines()
            assert line.startswith(f"modelwhy: {path}: ".encode())
    assert statuses == {0, 2}
