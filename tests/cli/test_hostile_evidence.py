"""No size, count or depth in evidence, a budget or an .npz is taken on trust."""

import json
import resource
import struct
import zipfile

import pytest

DEEP = "[" * 300_000 + "]" * 300_000
TABLE = "event_name,p50 (ms)\n"


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def boxes(rows, more=0):
    def box(y, x=0):
        return f'<g><title>f (1 samples, 1%)</title><rect x="{x}" y="{y}" width="1"/></g>'

    ladder = "".join(box(y) for y in range(rows))
    leaves = "".join(box(rows // 2, x) for x in range(more))
    return f"<svg>{ladder}{leaves}</svg>"


TEXTS = {
    "deep plan": (
        lambda: f'{{"infos": [{{"path": {{"components": []}}, "deviceUsage": {DEEP}}}]}}',
        "nest",
    ),
    "deep report": (lambda: f'{{"deviceInfo": {DEEP}, "deviceResults": 1}}', "nest"),
    "deep profile": (lambda: f'{{"schema": {DEEP}, "traced_call_ms": "ExecuTorch"}}', "nest"),
    "deep XML": (lambda: "<svg>" + "<g>" * 1_000_000, "before its first frame"),
    "deep folded": (lambda: "a;b 1\n" * 9 + "f;" * 1_000_000 + "g 1\n", "more than 4000 frames"),
    "deep perf": (lambda: "a 1 1.5: 1 cycles:\n" + "\t4a f (a)\n" * 100_000, "more than 4000"),
    "deep graph": (lambda: boxes(20_000), "more than 4000 frames"),
    "deep and wide graph": (lambda: boxes(3900, 20_000), "frames in its stacks"),
    "endless count": (lambda: f"a;b {'9' * 30}\n", "not a model"),
    "endless header": (lambda: "event_name" * 300_000, "not a model"),
    "negative time": (lambda: TABLE + "Method::execute,-1\n", "no row"),
    "endless time": (lambda: TABLE + "Method::execute,1e308\n", "no row"),
    "many routes": (lambda: TABLE + "Method::execute,1\n" * 100_000, "different sequences"),
    "NaN cost": (lambda: "operation a, device <MLCPUComputeDevice>, cost nan%\n" * 2, "a cost"),
    "endless cost": (lambda: "operation a, device <MLCPUComputeDevice>, cost 1e308%\n", "a cost"),
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_is_refused(refusal, tmp_path, name):
    text, cause = TEXTS[name]
    (tmp_path / "file").write_text(text())
    line = refusal("file", cwd=tmp_path, preexec_fn=cap)
    assert line.startswith("modelwhy: file: ") and cause in line and len(line) < 200


def test_the_deepest_stack_is_read_and_drawn(modelwhy, tmp_path):
    (tmp_path / "file").write_text("f;" * 3999 + "g 7\n")
    reports = [f"--report=out.{kind}" for kind in ("svg", "html", "trace.json", "folded")]
    modelwhy("file", *reports, cwd=tmp_path, preexec_fn=cap)
    assert (tmp_path / "out.folded").read_text() == (tmp_path / "file").read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a." * 400_000 + "a = 1", "dots"),
        ("[" + "a." * 400_000 + "a]", "dots"),
        ("a = " + DEEP, "nest"),
        ("#" * 2_000_000, "too many for a budget"),
    ],
    ids=["key", "section", "list", "size"],
)
def test_a_budget_is_refused(refusal, vocoder, tmp_path, text, cause):
    (tmp_path / "budget").write_text(text)
    assert cause in refusal("check", vocoder, "--budget", tmp_path / "budget", preexec_fn=cap)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("load_ms", -1),
        ("total_ms", 1e308),
        ("calls", -1),
        ("calls", 1e300),
        ("threads", 2**40),
        ("call_ms median", -1),
        ("model file_bytes", -5),
        ("ops 0 time_ms", -1),
        ("ops 0 flops", 1e308),
        ("ops 0 instruction", 2**31 - 1),
    ],
)
def test_a_saved_profile_with_an_impossible_number(refusal, pytestconfig, tmp_path, place, value):
    saved = pytestconfig.rootpath / "tests/executorch/saved/profile-1.json"
    fields = inner = json.loads(saved.read_text())
    *steps, key = place.split()
    for step in steps:
        inner = inner[int(step) if step.isdigit() else step]
    inner[key] = value
    (tmp_path / "file").write_text(json.dumps(fields))
    assert f"file: {key}: " in refusal(tmp_path / "file")


def zip_that_states(size, path, members):
    """The last member's stated size is `size`."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
        archive.infolist()[-1].file_size = size
    return path


@pytest.mark.parametrize(
    "members",
    [
        {"ETRECORD_V0": "", "debug_handle_map": " " * 2_000_000},
        {"stacks": "a;b 1\n" * 400_000},
        {"table": TABLE + " " * 2_000_000},
    ],
    ids=["ETRecord", "stacks", "table"],
)
def test_a_zip_bomb_is_refused_by_its_stated_size(refusal, tmp_path, members):
    bomb = zip_that_states(3 << 30, tmp_path / "bomb", members)
    assert "unzips to more than 34 MB" in refusal(bomb, preexec_fn=cap)


def npy(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({shape}), }}".encode()
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header


@pytest.mark.parametrize(
    ("array", "size", "cause"),
    [
        (npy("1,"), 3 << 30, "unzips to more than"),
        (npy("1,") + bytes(1_000_000), 100, "cannot be unzipped"),
        (npy("1," * 100_000), None, "axes"),
        (npy("4000000000, 4000000000"), None, "impossible shape"),
        (npy("-1,"), None, "impossible shape"),
        (npy("1, 40, 200"), None, "truncated"),
    ],
    ids=["bomb", "hidden bomb", "rank", "overflow", "negative", "short"],
)
def test_inputs_are_refused(refusal, vocoder, tmp_path, array, size, cause):
    inputs = zip_that_states(size or len(array), tmp_path / "in.npz", {"x.npy": array})
    line = refusal("profile", vocoder, "--inputs", inputs, preexec_fn=cap)
    assert "in.npz: x.npy: " in line and cause in line
