"""Stalls inside ops are not time between them, and do not hide the model's own faults."""

import statistics

import pytest
import recording

STALL_MS = 40


def ids_in(explained):
    return [finding["id"] for finding in explained["findings"]]


def own_ms(event):
    return 0.5 if "cumsum" in (event.name or "") else 0.25


@pytest.fixture(scope="module")
def dumps(stack_dump, tmp_path_factory):
    """The same calls on a quiet device, and with a stall in another op of each later call."""
    folder, seen = tmp_path_factory.mktemp("busy"), []

    def stalling(event, call):
        seen.append(call)
        return own_ms(event) + (STALL_MS if call and seen.count(call) == 2 * call else 0)

    quiet = recording.retimed(stack_dump, folder / "quiet", lambda event, call: own_ms(event))
    return quiet, recording.retimed(stack_dump, folder / "busy", stalling)


def test_a_real_busy_recording(modelwhy, shared, corpus, tmp_path):
    dump = shared / "corpus/busy.etdump"
    between = []
    for block in recording.read(dump).run_data[1:]:
        *nodes, _, call = (e.end_time - e.start_time for e in recording.timed_events(block))
        between.append((call - sum(nodes)) / 1e6)
    for files in [dump], [corpus("resnet18"), dump]:
        listing = modelwhy.json("ops", *files)
        assert listing["between_ops_ms"] == pytest.approx(statistics.median(between[1:]))
        parts = [row["time_ms"] for row in listing["ops"]]
        parts += [listing["between_ops_ms"], listing["stall_ms"]]
        assert sum(parts) == pytest.approx(listing["measurement"]["call_ms"]["median"])
        explained = modelwhy.json(*files)
        assert ids_in(explained) == ["busy-device"] and "was busy" in explained["summary"]
    for form, text in recording.tables(dump).items():
        (tmp_path / form).write_text(text)
        listing = modelwhy.json("ops", tmp_path / form)
        # Only the data frame has each call. The others have means, with the first call's set-up.
        expected = statistics.median(between[1:]) if form == "csv" else statistics.mean(between)
        assert listing["between_ops_ms"] == pytest.approx(expected, rel=1e-3)
        assert listing["stall_ms"] > 0.5 * listing["total_ms"]


def test_findings_go_by_the_ops_own_time(modelwhy, stack, dumps):
    for model in [], [stack]:
        quiet, busy = (modelwhy.json(*model, dump) for dump in dumps)
        assert "undelegated-op" in ids_in(quiet) and "busy" not in quiet["summary"]
        assert ids_in(busy) == [*ids_in(quiet), "busy-device"]
        assert busy["findings"][-1]["time_ms"] == pytest.approx(STALL_MS)
        for ours, theirs in zip(quiet["findings"], busy["findings"], strict=False):
            assert ours["severity"] == theirs["severity"]
            assert ours["share"] == pytest.approx(theirs["share"])


def test_stalls_have_a_row(modelwhy, dumps):
    quiet, busy = (modelwhy("ops", dump, "--by", "type").stdout for dump in dumps)
    assert "(stalls inside ops)" in busy and "(stalls inside ops)" not in quiet
    changes = {row["name"]: row for row in modelwhy.json("compare", *dumps)["ops"]}
    assert changes["(stalls inside ops)"]["after"]["time_ms"] == pytest.approx(STALL_MS)
    assert modelwhy.json("compare", *dumps)["significant"] is None


@pytest.mark.parametrize(
    "factor",
    [lambda call: 1 + call, lambda call: 50 if call == 3 else 1],
    ids=["calls of several sizes", "one slow call"],
)
def test_uneven_calls_are_not_a_busy_device(modelwhy, stack_dump, tmp_path, factor):
    def duration(event, call):
        return own_ms(event) * factor(call or 0)

    dump = recording.retimed(stack_dump, tmp_path / "dump", duration)
    assert modelwhy.json("ops", dump)["stall_ms"] == 0
    assert "busy-device" not in ids_in(modelwhy.json(dump))
