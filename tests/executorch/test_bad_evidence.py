"""Evidence that cannot be used costs a reader one warning, and stops a gate."""

import json

import pytest

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
TABLE = "event_name\tp50 (ms)\nMethod::execute\t1.5\n"


@pytest.fixture(scope="module")
def bad_files(stack, stack_dump, tmp_path_factory):
    """For each, the cause that its warning must name."""
    folder = tmp_path_factory.mktemp("bad")
    cases = {
        "empty.etdump": (b"", "is empty"),
        "cut.bin": (stack_dump.read_bytes()[:500], "cut off"),
        "pointer.etrecord": (LFS_POINTER, "Git LFS"),
        "cut.record": (stack.with_suffix(".etrecord").read_bytes()[:5000], "truncated"),
        "wide.tsv": (TABLE.encode("utf-16"), "UTF-16"),
        "cut.json": (b'{"schema": 1, "model": {"pa', "cut off"),
        "plan.csv": (b"OpType, est_time_0\n", "expected the columns"),
        "perf.data": (b"PERFILE2" + bytes(100), "perf script"),
    }
    for name, (data, _) in cases.items():
        (folder / name).write_bytes(data)
    return {folder / name: cause for name, (_, cause) in cases.items()}


def test_the_report_is_that_of_the_model_alone(modelwhy, left_out, stack, bad_files):
    alone = modelwhy.json(stack, "--no-run")
    for path, cause in bad_files.items():
        warning = left_out(path, stack)
        assert warning.startswith(f"{path}: ") and cause in warning
        explained = modelwhy.json(stack, path, "--no-run")
        assert explained["model"]["warnings"] == [warning] and explained["model"]["records"] == []
        assert explained["findings"] == alone["findings"]


def test_good_evidence_stays(modelwhy, stack, stack_dump, bad_files, tmp_path):
    for good in [stack_dump], [stack, stack_dump, stack.with_suffix(".etrecord")]:
        page = tmp_path / "report.md"
        result = modelwhy("ops", *bad_files, *good, "--json", "--report", page)
        listing = json.loads(result.stdout)
        assert listing["ops"] == modelwhy.json("ops", *good)["ops"]
        assert len(listing["model"]["warnings"]) == len(bad_files)
        assert "Git LFS" in page.read_text()


def test_stacks_are_enough_to_report_on(modelwhy, bad_files, tmp_path):
    (tmp_path / "stacks").write_text("main;work 10\nmain;rest 5\n")
    result = modelwhy(next(iter(bad_files)), tmp_path / "stacks")
    assert "is empty" in result.stderr and "work" in result.stdout


def test_with_nothing_else_it_is_an_error(refusal, stack, bad_files):
    for path, cause in bad_files.items():
        assert cause in refusal(path)
    assert "is empty" in refusal(next(iter(bad_files)), stack.with_suffix(".etrecord"))


def test_a_wrong_call_is_still_an_error(refusal, stack, stack_dump, bad_files, tmp_path):
    assert "No such file" in refusal(stack, tmp_path / "mistyped.etdump")
    assert "both hold timings" in refusal(stack, stack_dump, stack_dump)
    (tmp_path / "empty.pte").touch()
    assert "is empty" in refusal(tmp_path / "empty.pte", stack_dump)
    (tmp_path / "empty.md").touch()
    assert "is an input" in refusal(stack, tmp_path / "empty.md", "--report", tmp_path / "empty.md")


def test_a_gate_refuses(modelwhy, refusal, vocoder, stack, stack_dump, bad_files, tmp_path):
    modelwhy("check", stack, "--init", "--no-run", "--budget", tmp_path / "budget.toml")
    for path, cause in bad_files.items():
        assert cause in refusal("check", stack, path, "--budget", tmp_path / "budget.toml")
        assert str(path) in refusal("compare", stack_dump, path)
    line = refusal("check", vocoder, stack_dump, "--budget", tmp_path / "budget.toml")
    assert "is not a recording of" in line
