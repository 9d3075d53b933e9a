"""Each format, as its own tool writes it, and as it arrives damaged."""

import random
import re
import subprocess
import zipfile
from collections import Counter
from xml.etree import ElementTree

import pytest

SVG = "{http://www.w3.org/2000/svg}"


def folded(stacks):
    return "".join(f"{stack} {count}\n" for stack, count in stacks.items())


def random_stacks(count):
    chance = random.Random(1)
    stacks = Counter()
    for _ in range(count):
        depth = chance.randint(1, 7)
        stack = ";".join(chance.choice(["a", "b & c", "d::e", "f", "g"]) for _ in range(depth))
        stacks[stack] += chance.choice([1, 1, 2, 30])
    return dict(stacks)


@pytest.mark.parametrize("name", ["release", "flat"])
def test_perf_script_agrees_with_perf_report(stacks_in, recorded, name):
    lines = (recorded / f"{name}.tally").read_text().splitlines()
    tally = {symbol: int(count) for count, _, symbol in (line.split() for line in lines)}
    leaves = Counter()
    for stack, count in stacks_in(recorded / f"{name}.perf").items():
        assert stack.startswith("release;")
        leaves[stack.split(";")[-1]] += count
    assert leaves == tally


def test_periods_give_times_and_only_they_do(modelwhy, stacks_in, recorded):
    periods = re.findall(r"(\d+) cpu-clock", (recorded / "release.perf").read_text())
    source = modelwhy.json(recorded / "release.perf")["stacks"]
    assert source["time_ms"] == pytest.approx(sum(map(int, periods)) / 1e6)
    assert modelwhy.json(recorded / "no-periods.perf")["stacks"]["time_ms"] is None
    assert stacks_in(recorded / "no-periods.perf") == stacks_in(recorded / "release.perf")


def test_samples_of_cycles_weigh_by_period_and_other_events_are_left(modelwhy, saved):
    def sample(period, event, symbol):
        return f"Web Content 2 7/9 [003] 1.5: {period} {event}:u: \n\t4a {symbol}+0x1 (/a b/c)\n\n"

    text = sample(300, "cycles", "f") + sample(100, "cycles", "g(int, char)")
    result = modelwhy.json("ops", saved(text + sample(900, "cache-misses", "h")))
    assert [(op["name"], op["share"], op["time_ms"], op["library"]) for op in result["ops"]] == [
        ("f", 0.75, None, "c"),
        ("g", 0.25, None, "c"),
    ]
    assert "1 sample of the event 'cache-misses'" in result["stacks"]["warnings"][0]


@pytest.mark.parametrize("options", [[], ["--inverted"], ["--width", "700"]])
def test_flamegraph_pl_gives_back_its_input(stacks_in, saved, flamegraph_pl, options):
    stacks = random_stacks(600)  # its narrowest frames are within rounding of their neighbours
    assert stacks_in(saved(flamegraph_pl(folded(stacks), *options))) == stacks


def test_reversed_graph_is_turned_round(stacks_in, saved, flamegraph_pl, recorded):
    stacks = {stack: int(n) for stack, n in stacks_in(recorded / "release.perf").items()}
    read = stacks_in(saved(flamegraph_pl(folded(stacks), "--reverse")))
    assert {stack.replace("(float)", "<float>"): n for stack, n in read.items()} == stacks


def test_a_graph_that_counts_milliseconds_gives_times(modelwhy, saved, flamegraph_pl):
    graph = saved(flamegraph_pl("a;b 1500\na;c 500\n", "--countname", "ms"))
    assert [op["time_ms"] for op in modelwhy.json("ops", graph)["ops"]] == [1500, 500]


def test_py_spy_graph_keeps_every_frames_count(stacks_in, recorded):
    drawn = Counter()
    for title in ElementTree.parse(recorded / "py-spy.svg").iter(SVG + "title"):
        name, count = re.fullmatch(r"(.*) \((\d+) samples, .*", title.text).groups()
        drawn[name] += int(count)
    stacks = stacks_in(recorded / "py-spy.svg")
    assert sum(stacks.values()) == drawn.pop("all")
    assert any(s.startswith("<module> (work.py:4);long (work.py:3);short") for s in stacks)
    for name, count in drawn.items():
        assert sum(n * s.split(";").count(name or "[unknown]") for s, n in stacks.items()) == count


def test_python_frames_alone_get_advice(modelwhy, recorded):
    result = modelwhy.json(recorded / "py-spy.folded")
    lines = (recorded / "py-spy.folded").read_text().splitlines()
    assert result["stacks"]["total"] == sum(int(line.split()[-1]) for line in lines)
    assert any("--native" in note for note in result["notes"])


@pytest.mark.parametrize("name", ["release.perf", "py-spy.folded", "py-spy.svg"])
def test_windows_text_and_mac_zips_read_the_same(stacks_in, saved, recorded, tmp_path, name):
    clean = (recorded / name).read_bytes()
    windows = saved(b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n") + b"\r\n", "model.pte")
    with zipfile.ZipFile(tmp_path / "zipped", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("run/notes.txt", "recorded on a phone")
        archive.writestr("run/profile", clean)
        archive.writestr("__MACOSX/run/._profile", b"\0\5\26\7")
    assert stacks_in(windows) == stacks_in(tmp_path / "zipped") == stacks_in(recorded / name)


def test_malformed_lines_are_skipped_and_named(modelwhy, saved):
    path = saved("a;b 3\na;c -1\n\n# remark\na;d 1\na;f 2\na;\x1b[2Je")
    result = modelwhy(path.name, cwd=path.parent)  # a long path would move the line's break
    assert result.stderr == (
        f"modelwhy: {path.name}: skipped 2 lines without a count at the end "
        "(first at line 2: 'a;c -1')\n"
    )
    assert "6 samples" in result.stdout


def test_perf_script_with_a_stray_line_and_a_cut_end(modelwhy, saved, recorded):
    samples = (recorded / "release.perf").read_text().split("\n\n")
    text = "\n\n".join([samples[0], "Warning: 3 chunks lost", samples[1], samples[2][:-30]])
    source = modelwhy.json(saved(text))["stacks"]
    assert source["total"] == 3
    assert "line 8: 'Warning: 3 chunks lost'" in source["warnings"][0]
    assert "cut off" in source["warnings"][1]


def test_cut_off_graph_gives_what_is_there(modelwhy, saved, flamegraph_pl):
    stacks = random_stacks(50)
    graph = flamegraph_pl(folded(stacks))
    source = modelwhy.json(saved(graph[: len(graph) * 3 // 4]))["stacks"]
    assert 0 < source["total"] <= sum(stacks.values())
    assert "cut off" in source["warnings"][0]


@pytest.mark.parametrize("name", ["release.perf", "py-spy.folded", "py-spy.svg"])
def test_no_cut_ends_in_a_crash(modelwhy, saved, recorded, name):
    whole = (recorded / name).read_bytes()
    for end in range(1, len(whole), len(whole) // 40):
        result = subprocess.run([modelwhy.path, saved(whole[:end])], capture_output=True)
        assert result.returncode == 0 or (result.returncode, result.stderr.count(b"\n")) == (2, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a;b 0\n", "holds no samples"),
        ("a;b 1 2\na;c 3 4\n", "two counts a line"),
        (b"PERFILE2\x68\0\0\0", "perf script"),
        ('<svg xmlns="http://www.w3.org/2000/svg"><circle r="1"/></svg>', "no frames"),
        ("<svg><g><title>f (1 sam", "cut off"),
    ],
)
def test_refusals_name_file_and_cause(refusal, saved, content, cause):
    path = saved(content)
    line = refusal(path)
    assert str(path) in line and cause in line


def test_zip_of_two_profiles_names_both(refusal, tmp_path):
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("a", "a;b 1\n")
        archive.writestr("b", "a;c 1\n")
    assert "2 profiles (a, b)" in refusal(tmp_path / "two.zip")
