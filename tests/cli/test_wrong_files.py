"""A file that is not what it should be is named as what it is, whatever it is called."""

import gzip
import io
import json
import struct
import tarfile
import zipfile

import pytest

PAGE = b"<html><style>\n" + b"a { margin: 0; padding: 0\n" * 9 + b"</style></html>"
DOWNLOADS = {
    "pointer": (
        b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9\n",
        "Git LFS",
    ),
    "page like stacks": (b"\xef\xbb\xbf\n\n<!DOCTYPE HTML>\n" + PAGE, "web page"),
    "page of a plan": (b'<!-- x --><html lang="en">"infos" est_time_0 event_name p50', "web page"),
    "refusal in xml": (b'<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code>', "web page"),
    "utf-16": ("a;b 1\n".encode("utf-16"), "UTF-16"),
    "gzip": (gzip.compress(b"a;b 1\n"), "gzip"),
}
PLACES = [
    "explain FILE",
    "size FILE",
    "kernels FILE",
    "profile FILE",
    "fix FILE -o OUT",
    "compare MODEL FILE",
    "compare STACKS FILE",
    "ops MODEL FILE",
    "ops MODEL --data FILE",
    "size MODEL --data FILE",
    "profile MODEL --inputs FILE",
    "check MODEL --budget FILE",
]


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return file.getvalue()


def by_the_finder(name, contents):
    notes = b"\0\5\26\7\0\2\0\0Mac OS X"
    shadows = {"run/.DS_Store": b"\0\0\0\1Bud1", f"__MACOSX/run/._{name}": notes}
    return zipped({"run/": b"", f"run/{name}": contents} | shadows)


def tarred():
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.pte"))
    return file.getvalue()


@pytest.mark.parametrize("place", PLACES)
def test_a_failed_download_in_any_place(refusal, vocoder, pytestconfig, tmp_path, place):
    file = tmp_path / "file"
    stacks = pytestconfig.rootpath / "tests/stacks/recorded/py-spy.folded"
    paths = {"FILE": file, "MODEL": vocoder, "OUT": tmp_path / "out", "STACKS": stacks}
    for contents, cause in DOWNLOADS.values():
        file.write_bytes(contents)
        line = refusal(*(paths.get(word, word) for word in place.split()))
        assert line.startswith(f"modelwhy: {file}: is ") and cause in line


HEADER = json.dumps({"w": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}}).encode()
OTHERS = {
    "ONNX of PyTorch": (b"\x08\x0a\x12\x07pytorch\x1a\x032.9\x3a\x80\x80\x01\x0a\x00", "ONNX"),
    "ONNX of tf2onnx": (b"\x08\x07\x12\x07tf2onnx\x28\x00\x3a\x02\x0a\x00", "ONNX"),
    "ONNX of no producer": (b"\x08\x0b\x3a\x02\x0a\x00\x42\x02\x10\x15", "ONNX"),
    "TFLite": (b"\x1c\0\0\0TFL3" + bytes(64), "TensorFlow Lite"),
    "GGUF": (b"GGUF" + struct.pack("<IQQ", 3, 0, 0), "GGUF"),
    "safetensors": (struct.pack("<Q", len(HEADER)) + HEADER + b"\1", "safetensors"),
    "zipped TFLite": (zipped({"m": b"\x1c\0\0\0TFL3"}), "zip of m, which is a TensorFlow Lite"),
    "inputs": (zipped({"arr_0.npy": b"\x93NUMPY"}), "--inputs"),
    "tar": (tarred(), "tar archive"),
    "shadow": (b"\0\5\26\7\0\2\0\0Mac OS X", "'._'"),
    "refusal": (b"Entry not found", "'Entry not found'"),
    "cut JSON": (b'{"model": {"pa', "cut off"),
    "JSON like safetensors": (b'{"abcd":{"e": 1}}', "not a model"),
    "empty zip": (zipped({}), "empty zip"),
    "cut zip": (zipped({"model.pte": bytes(range(256))})[:-30], "truncated"),
}


@pytest.mark.parametrize("other", OTHERS)
def test_another_kind_is_named(refusal, tmp_path, other):
    contents, kind = OTHERS[other]
    for name in ("model.pte", "model.mlmodel", "model"):
        (tmp_path / name).write_bytes(contents)
        line = refusal(name, cwd=tmp_path)
        assert line.startswith(f"modelwhy: {name}: ") and kind in line


@pytest.mark.parametrize("command", ["explain", "size", "kernels"])
def test_a_zipped_pte_is_named(refusal, vocoder, tmp_path, command):
    (tmp_path / "a.zip").write_bytes(by_the_finder("m.pte", vocoder.read_bytes()))
    assert "is a zip of the model run/m.pte; unzip it" in refusal(command, tmp_path / "a.zip")


@pytest.mark.parametrize(
    "sample",
    [
        "executorch/saved/profile-1.json",
        "coreml/saved/mac-profile-0.1.json",
        "stacks/recorded/py-spy.svg",
    ],
)
def test_zipped_evidence_is_read(modelwhy, pytestconfig, tmp_path, sample):
    clean = pytestconfig.rootpath / "tests" / sample
    (tmp_path / "a.zip").write_bytes(by_the_finder(clean.name, clean.read_bytes()))
    assert modelwhy.json("ops", tmp_path / "a.zip")["ops"] == modelwhy.json("ops", clean)["ops"]


def test_frames_that_look_like_tags_are_frames(modelwhy, tmp_path):
    (tmp_path / "stacks").write_text("<module>;parse<html >;<head> 3\n")
    assert modelwhy.json(tmp_path / "stacks")["stacks"]["total"] == 3
