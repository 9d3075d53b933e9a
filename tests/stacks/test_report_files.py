"""The files of --report, read back by other programs."""

import csv
import json
from xml.etree import ElementTree

import pytest

SVG = "{http://www.w3.org/2000/svg}"
MARKUP = "</script><img src=x onerror=alert(1)>"


def frames_in(path):
    """The tooltip and the rectangle of each frame."""
    groups = ElementTree.parse(path).iter(SVG + "g")
    return [(group.find(SVG + "title").text, group.find(SVG + "rect").attrib) for group in groups]


def test_every_kind_of_report_on_a_model_agrees_with_its_json(modelwhy, vocoder, tmp_path):
    paths = [tmp_path / f"ops.{kind}" for kind in ("svg", "folded", "trace.json", "csv")]
    listing = modelwhy.json("ops", vocoder, *(f"--report={path}" for path in paths))
    svg, folded, trace, table = paths
    ops = listing["ops"]

    widths = {tip.split(" (")[0]: float(rect["width"]) for tip, rect in frames_in(svg)}
    top = max(ops, key=lambda op: op["share"])
    top_name = f"#{top['index']} {top['type']}"
    assert widths[top_name] / widths["all"] == pytest.approx(top["share"], rel=1e-4)

    lines = dict(line.rsplit(" ", 1) for line in folded.read_text().splitlines())
    assert sum(map(int, lines.values())) / 1e6 == pytest.approx(listing["total_ms"], rel=1e-5)
    assert f"forward;{top['device']};{top['type']};{top_name}" in lines

    rows = list(csv.DictReader(table.open(newline="")))
    assert [(row["type"], float(row["time_ms"]), int(row["flops"])) for row in rows] == [
        (op["type"], op["time_ms"], op["flops"]) for op in ops
    ]

    events = [e for e in json.loads(trace.read_text())["traceEvents"] if e["ph"] == "X"]
    slices = [e for e in events if e["args"]["name"].startswith("#")]
    calls = {e["name"]: e for e in events if "call, instruction" in e["name"]}
    assert calls
    end = 0
    for op, event in zip(ops, slices, strict=True):
        assert event["ts"] == pytest.approx(end)
        assert event["dur"] == pytest.approx(op["time_ms"] * 1e3, abs=2e-3)
        end = event["ts"] + event["dur"]
        if op["node"] is not None:
            call = calls[f"xnnpack call, instruction {op['instruction']}"]
            assert call["ts"] <= event["ts"] and end <= call["ts"] + call["dur"] + 1e-6


def test_flamegraph_pl_takes_the_folded_export(modelwhy, flamegraph_pl, recorded, tmp_path):
    source = modelwhy.json(recorded / "debug.perf", "--report", tmp_path / "a.folded")["stacks"]
    graph = flamegraph_pl((tmp_path / "a.folded").read_text())
    assert f"all ({source['total']:.0f} samples" in graph


def test_own_graph_reads_back_and_has_a_legend(modelwhy, stacks_in, recorded, tmp_path):
    graph = tmp_path / "a.svg"
    classes = modelwhy.json(recorded / "debug.perf", "--report", graph)["classes"]
    assert stacks_in(graph) == stacks_in(recorded / "debug.perf")
    legend = [text.text for text in ElementTree.parse(graph).getroot().findall(SVG + "text")]
    assert all(f"{row['name']} {row['share']:.0%}" in legend for row in classes)


def test_differential_graph_shows_what_vanished(modelwhy, refusal, saved, tmp_path):
    a, b = saved("m;old 5\nm;kept 5\n", "a"), saved("m;fresh 50\nm;kept 50\n", "b")
    modelwhy("compare", a, b, "--report", tmp_path / "d.svg")
    changes = {
        tip.split(" (")[0]: (tip.splitlines()[1].split(":")[0], rect["fill"], float(rect["width"]))
        for tip, rect in frames_in(tmp_path / "d.svg")
    }
    three = [changes[name] for name in ("old", "kept", "fresh")]
    assert [change for change, _, _ in three] == ["vanished", "within 10%", "new"]
    assert len({colour for _, colour, _ in three}) == 3
    assert changes["old"][2] == changes["all"][2] / 2
    assert "two flame graphs" in refusal(tmp_path / "d.svg")


def test_a_model_against_itself_shows_no_change(modelwhy, vocoder, tmp_path):
    modelwhy("compare", vocoder, vocoder, "--no-run", "--report", tmp_path / "d.svg")
    tips = [tip for tip, _ in frames_in(tmp_path / "d.svg")]
    assert tips and all("within 10%" in tip for tip in tips)


def test_names_stay_text(modelwhy, saved, tmp_path):
    text = f"m;{MARKUP} 5\nm;=cmd 4\nm;\x1b[2J 3\nm;\uffff 2\n".encode() + b"m;\xff 1\n"
    paths = [tmp_path / f"a.{kind}" for kind in ("svg", "csv", "trace.json", "folded")]
    result = modelwhy("ops", saved(text), *(f"--report={p}" for p in paths), errors="replace")
    assert "\x1b" not in result.stdout
    assert all(b"\x1b" not in path.read_bytes() for path in paths)
    assert any(tip.startswith(MARKUP) for tip, _ in frames_in(paths[0]))
    tags = {element.tag.removeprefix(SVG) for element in ElementTree.parse(paths[0]).iter()}
    assert tags == {"svg", "g", "rect", "text", "title"}
    assert "'=cmd" in [row["name"] for row in csv.DictReader(paths[1].open(errors="replace"))]
    json.loads(paths[2].read_text())


def test_a_wrong_report_is_refused_before_any_work(refusal, tmp_path):
    missing, good = tmp_path / "missing.pte", tmp_path / "good.svg"
    assert ".svg, .folded" in refusal(missing, "--report", good, "--report", tmp_path / "a.png")
    assert "compare writes" in refusal("compare", missing, missing, "--report", tmp_path / "a.csv")
    assert "cannot be written" in refusal(missing, "--report", tmp_path / "nowhere/a.svg")
    assert "missing.pte" in refusal(missing, "--report", good)
    assert list(tmp_path.iterdir()) == []


def test_an_input_is_never_overwritten(refusal, saved, tmp_path):
    a, b = saved("m;f 1\n", "a.svg"), saved("m;g 1\n", "b.svg")
    (tmp_path / "link.svg").symlink_to(a)
    assert "is an input" in refusal(a, "--report", tmp_path / "link.svg")
    assert "is an input" in refusal("compare", a, b, "--report", b)
    assert (a.read_text(), b.read_text()) == ("m;f 1\n", "m;g 1\n")
