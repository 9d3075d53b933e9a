"""`compare` and `fix` on files with several methods."""

import re

import pytest
import torch
from exporting import Net, write_program, written_by
from two_methods import two_methods

NUMBER = r"(\d+\.?\d*)"


@pytest.fixture(scope="module")
def pair():
    return two_methods(), two_methods(1024)


def words(text):
    return " ".join(text.split())


def rounds_to(value, text):
    return f"{value:.{len(text.partition('.')[2])}f}" == text


def test_a_slower_method_comes_first_and_the_default_keeps_the_top_fields(modelwhy, pair):
    result = modelwhy.json("compare", *pair, "--no-run")
    encode, forward = result["methods"]
    assert (encode["name"], forward["name"]) == ("encode", "forward")
    assert encode["ratio"] == pytest.approx(8, rel=0.05) and forward["ratio"] == 1
    alone = modelwhy.json("compare", *pair, "--no-run", "--method", "forward")
    assert [method["name"] for method in alone["methods"]] == ["forward"]
    for field in ("models", "summary", "ratio", "significant", "rows", "total"):
        assert result[field] == alone[field]
    (other,) = result["other_methods"]
    narrowed = modelwhy.json("compare", *pair, "--no-run", "--method", "encode")
    assert other["rows"] == narrowed["rows"]
    assert result["findings"]["kept"] == narrowed["findings"]["kept"] != []
    text = words(modelwhy("compare", *pair, "--no-run").stdout)
    assert f"In {pair[1].name}, encode takes" in text and "Each method counts once" in text


def test_the_total_is_that_of_the_workload(modelwhy, refusal, pair):
    def total(path):
        ms = {one["name"]: one["call_ms"] for one in modelwhy.json("ops", path)["methods"]}
        return ms["encode"] + 20 * ms["forward"]

    result = modelwhy.json("compare", *pair, "--no-run", "--calls", "encode=1,forward=20")
    assert result["workload"]["source"] == "given"
    assert result["workload"]["ratio"] == pytest.approx(total(pair[1]) / total(pair[0]))
    assert "has no method 'decode'" in refusal("compare", *pair, "--calls", "decode=2")


def test_methods_that_only_one_has_are_named(modelwhy, pair):
    files = pair[0], two_methods(second="embed")
    result = modelwhy.json("compare", *files, "--no-run")
    assert [method["name"] for method in result["methods"]] == ["forward"]
    assert result["unshared_methods"] == {"before": ["encode"], "after": ["embed"]}
    assert "only B has it: embed" in words(modelwhy("compare", *files, "--no-run").stdout)


def test_each_method_is_in_the_report_files(modelwhy, pair, tmp_path):
    paths = [tmp_path / f"report.{kind}" for kind in ("md", "svg", "html")]
    modelwhy("compare", *pair, "--no-run", *(f"--report={path}" for path in paths))
    assert re.findall("#### (.*)", paths[0].read_text()) == ["encode", "forward"]
    assert all("cumsum" in path.read_text() for path in paths)
    assert all("FullyConnected" in path.read_text() for path in paths)


def test_the_times_of_a_comparison_divide_to_its_ratios(modelwhy, pair):
    flags = "--calls", "encode=1,forward=20", "--threads", "1", "--with-text"
    result = modelwhy.json("compare", *pair, *flags)
    total = result["workload"]
    timed = [(one, one["call_ms"]) for one in result["methods"]] + [(total, total["total_ms"])]
    for one, ms in timed:
        assert ms["after"] / ms["before"] == pytest.approx(one["ratio"], rel=1e-9)
        assert one["interval"]["low"] <= one["ratio"] <= one["interval"]["high"]
    for side in ("before", "after"):
        parts = (one["calls"] * one["call_ms"][side] for one in result["methods"])
        assert total["total_ms"][side] == pytest.approx(sum(parts))
    text = words(result["text"])
    shown = re.findall(rf"takes? {NUMBER} ms against {NUMBER} ms, or {NUMBER} times", text)
    faster = re.findall(
        rf"{NUMBER} times as fast [^:]*: [a-z ]* {NUMBER} ms against {NUMBER} ms", text
    )
    assert len(shown + faster) == 3
    for after, before, ratio in shown:
        assert rounds_to(float(after) / float(before), ratio)
    for gain, after, before in faster:
        assert rounds_to(float(before) / float(after), gain)


def write_undelegated_methods(path):
    def program(rows):
        layer = {"f": lambda: torch.nn.Conv1d(16, 16, 3)}
        return torch.export.export(Net(lambda m, x: m.f(x), layer, {}), (torch.ones(1, 16, rows),))

    write_program({"forward": program(32), "prefill": program(1024)}, path, delegate=False)


def test_a_repair_gives_each_methods_gain_and_the_total(modelwhy, tmp_path):
    old, page = written_by(write_undelegated_methods), tmp_path / "report.md"
    flags = "--calls", "prefill=1,forward=2", "--threads", "1", "--force", "--with-text"
    result = modelwhy.json("fix", old, "-o", tmp_path / "new.pte", "--report", page, *flags)
    methods = {method["name"]: method for method in result["methods"]}
    costs = [one["calls"] * one["before"]["call_ms"] for one in result["methods"]]
    assert costs == sorted(costs, reverse=True)
    assert result["speedup"] == methods["forward"]["speedup"]
    for one in methods.values():
        assert one["before"]["call_ms"] / one["after"]["call_ms"] == pytest.approx(one["speedup"])
        assert one["interval"]["low"] <= one["speedup"] <= one["interval"]["high"]
    after = sum(one["calls"] * one["after"]["call_ms"] for one in methods.values())
    assert result["workload"]["speedup"] == pytest.approx(sum(costs) / after)

    assert re.findall("#### (.*)", page.read_text()) == list(methods)
    for text in (words(result["text"]), page.read_text().replace("\\", "").replace("→", "->")):
        (total,) = re.findall(rf"your calls are {NUMBER}x", text)
        rows = text.partition("interval")[2]
        shown = re.findall(rf"{NUMBER}x[^x]*? {NUMBER} ms -> {NUMBER} ms", rows)
        shown.append(
            (
                total,
                *re.search(rf"your calls.*? {NUMBER} ms -> {NUMBER} ms", rows, re.DOTALL).groups(),
            )
        )
        assert len(shown) == 3
        assert all(rounds_to(float(before) / float(after), gain) for gain, before, after in shown)


def test_a_repair_is_narrowed_only_in_its_report(modelwhy, refusal, tmp_path):
    old, page = written_by(write_undelegated_methods), tmp_path / "report.md"
    whole, narrowed = tmp_path / "whole.pte", tmp_path / "narrowed.pte"
    modelwhy("fix", old, "-o", whole, "--no-time")
    modelwhy("fix", old, "-o", narrowed, "--no-time", "--method", "prefill", "--report", page)
    assert whole.read_bytes() == narrowed.read_bytes()
    assert "prefill(" in page.read_text() and "forward(" not in page.read_text()
    assert "has no method 'decode'" in refusal("fix", old, "-o", whole, "--calls", "decode=2")
