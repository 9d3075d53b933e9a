import csv
import io
import json
from collections import Counter

import pytest
from coremltools.models.ml_program.experimental.model_structure_path import ModelStructurePath
from coremltools.models.ml_program.experimental.remote_device import ComputePlan

CLASSES = {"ANE": "NeuralEngine", "GPU": "GPU", "CPU": "CPU"}
XCODE_DEVICES = {"ANE": "neuralEngine", "GPU": "gpu", "CPU": "cpu"}
PRIVATE = {"serialNumber": "SERIAL0123", "deviceID": "0000-DEVICE", "displayName": "Owner's phone"}


def recorded(data, name):
    """The type, name, device, supported devices and share of each op, as an M4 planned them."""
    with (data / "placement-m4/in-context.tsv").open() as file:
        rows = [row[2:] for row in csv.reader(file, delimiter="\t") if row[0] == name]
    return [(*row[:3], row[3].split(","), float(row[4])) for row in rows]


def as_log(rows):
    start = "2024-06-13 16:59:10.785 coreml_profiling[67391:1771143]"
    lines = [f"{start} the mlmodelc directory: file:///tmp/model.mlmodelc/"]
    lines += [
        f"{start} operation {op}, device <ML{CLASSES[device]}ComputeDevice: 0x6000036ec0e0>, "
        f"cost {share * 100:.4f}%"
        for op, _, device, _, share in rows
    ]
    return "\n".join(lines) + "\n"


def as_plan_json(rows):
    program = ModelStructurePath.Program
    devices = {
        "ANE": ComputePlan.NeuralEngineDevice(16),
        "GPU": ComputePlan.GPUDevice(),
        "CPU": ComputePlan.CPUDevice(),
    }
    infos = [
        ComputePlan.OperationOrLayerInfo(
            ComputePlan.DeviceUsage(devices[device], [devices[other] for other in supported]),
            share,
            ModelStructurePath(
                (program(), program.Function("main"), program.Block(-1), program.Operation(name))
            ),
        ).to_dict()
        for _, name, device, supported, share in rows
    ]
    assert len(ComputePlan.from_dict({"infos": infos}).infos) == len(rows)
    return json.dumps({"infos": infos})


def as_xcode_report(rows, call_s=0.012):
    def device_of(name):
        return {"deviceType": {XCODE_DEVICES[name]: {}}}

    operations = [{"operatorName": "const", "outputs": [{"name": "weight"}], "blocks": []}]
    operations += [
        {
            "operatorName": op,
            "outputs": [{"name": name, "type": {}}],
            "blocks": [],
            "cost": {"weight": share},
            "deviceUsage": {"preferred": device_of(device), "supported": [*map(device_of, others)]},
        }
        for op, name, device, others, share in rows
    ]
    functions = {"main": {"block": {"operations": operations}}}
    info = {"modelName": "iPhone 16 Pro", "osNameAndVersionWithoutBuildNumber": "iOS 26.5"}
    results = {
        "compile": {"samples": [0.07]},
        "load": {"samples": [2.1, 0.02, 0.02, 1.8, 0.02, 0.02, 1.9, 0.02, 0.02]},
        "predict": {"samples": [call_s * (1 + i / 1000) for i in range(-10, 11)]},
        "perfRunConfig": {"loadCount": 3},
        "modelStructure": {"program": {"_0": {"functions": functions}}},
    }
    return json.dumps({"deviceInfo": info | PRIVATE, "computeUnit": 3, "deviceResults": results})


WRITERS = [as_log, as_plan_json, as_xcode_report]


@pytest.fixture
def band_part(data):
    """The one model whose recorded plan the planner's rule does not give."""
    return data / "placement-m4/in-context/band_part.mlpackage", recorded(data, "band_part")


def saved(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize("with_model", [False, True])
@pytest.mark.parametrize("write", WRITERS)
def test_a_record_gives_its_devices_and_shares(modelwhy, band_part, tmp_path, write, with_model):
    model, rows = band_part
    record = saved(tmp_path / "record", write(rows))
    listing = modelwhy.json("ops", record, *[model] * with_model)
    ops = listing["ops"]
    assert [op["device"] for op in ops] == [row[2].lower() for row in rows]
    assert [op["share"] for op in ops] == pytest.approx([row[4] for row in rows])
    assert {op["basis"] for op in ops} == {"planned"}
    assert listing["plan"]["switches"] == [
        {"index": 4, "from": "ane", "to": "cpu"},
        {"index": 5, "from": "cpu", "to": "ane"},
    ]
    says_why = with_model or write is as_xcode_report
    assert ("refuses band_part" if says_why else "the record does not say") in ops[4]["reason"]
    assert ops[0]["outputs"] == ["f16[1,128,128]"] * with_model


@pytest.mark.parametrize("write", WRITERS)
def test_a_disagreement_is_shown(modelwhy, data, tmp_path, write):
    model = data / "placement-m4/in-context/conv3x3.mlpackage"
    rows = recorded(data, "conv3x3")
    assert rows[0][2] == "ANE"
    rows[0] = (*rows[0][:2], "CPU", *rows[0][3:])
    record = saved(tmp_path / "record", write(rows))
    first, second = modelwhy.json("ops", model, record)["ops"][:2]
    assert (first["device"], first["disagreement"]) == ("cpu", "predicted on ane")
    assert second["disagreement"] is None
    assert "(predicted on ane)" in modelwhy("ops", model, record).stdout


@pytest.mark.parametrize("write", WRITERS)
def test_the_record_of_another_model_is_left_out(left_out, data, band_part, tmp_path, write):
    record = saved(tmp_path / "record", write(band_part[1]))
    other = data / "placement-m4/in-context/conv3x3.mlpackage"
    assert f"{record}: is not a record of {other}" in left_out(other, record)


@pytest.mark.parametrize(
    ("write", "rule"), [(as_log, "device-switch"), (as_xcode_report, "ane-refused-op")]
)
def test_a_split_in_a_record_alone_raises_one_alarm(modelwhy, band_part, tmp_path, write, rule):
    findings = modelwhy.json(saved(tmp_path / "record", write(band_part[1])))["findings"]
    assert [found["id"] for found in findings if found["severity"] in ("high", "medium")] == [rule]


def test_an_xcode_report_gives_times_and_nothing_private(modelwhy, band_part, tmp_path):
    report = saved(tmp_path / "run.mlperf/report.json", as_xcode_report(band_part[1])).parent
    times = modelwhy.json(report)["model"]["device_times"]
    assert times["machine"] == "iPhone 16 Pro, iOS 26.5"
    found = [times[key] for key in ("compile_ms", "first_load_ms", "cached_load_ms")]
    assert [*found, times["call_ms"]["median"]] == pytest.approx([70, 1900, 20, 12])
    for call in (["explain"], ["ops"], ["compare", report]):
        shown = modelwhy(*call, report).stdout + modelwhy(*call, report, "--json").stdout
        assert not any(secret in shown for secret in PRIVATE.values())


def test_a_broken_xcode_report_gives_nothing_private(refusal, band_part, tmp_path):
    text = as_xcode_report(band_part[1])
    line = refusal(saved(tmp_path / "report.json", text[: text.index("SERIAL") + 9]))
    assert "line 1, column" in line and "SERIAL" not in line


@pytest.mark.parametrize(("call_s", "significant"), [(0.006, True), (0.01201, False)])
def test_two_xcode_reports_compare_by_the_clock(modelwhy, band_part, tmp_path, call_s, significant):
    a = saved(tmp_path / "a.json", as_xcode_report(band_part[1]))
    b = saved(tmp_path / "b.json", as_xcode_report(band_part[1], call_s))
    result = modelwhy.json("compare", a, b)
    assert result["ratio"] == pytest.approx(call_s / 0.012)
    assert (result["basis"], result["significant"]) == ("measured", significant)


def test_the_table_gives_what_its_columns_hold(modelwhy, data):
    path = data / "profiles/without_compute_plan_2.csv"
    with path.open() as file:
        rows = list(csv.reader(file, skipinitialspace=True))[1:]
    ops = modelwhy.json("ops", path)["ops"]
    assert Counter(op["device"] for op in ops) == {"ane": 114, "cpu": 5}
    for op, row in zip(ops, rows, strict=True):
        assert row[1].endswith(op["type"])
        assert op["time_ms"] == pytest.approx(float(row[7 + row[3:7].index(row[2])]))
        assert ("ane" in op["supported"]) == (row[3] == "ane")
        assert row[11] in (op["reason"] or "")


def test_a_table_saved_on_windows_with_a_column_of_notes(modelwhy, data, tmp_path):
    path = data / "profiles/without_compute_plan_2.csv"
    text = "\ufeff" + "".join(f"{line}, note\r\n" for line in path.read_text().splitlines())
    edited = saved(tmp_path / "plan.csv", text)
    assert modelwhy.json("ops", edited)["ops"] == modelwhy.json("ops", path)["ops"]


def resaved_plan(data, delimiter, number):
    """As a spreadsheet saves it, with quotes doubled and all rows as wide as the widest."""
    lines = (data / "profiles/without_compute_plan_2.csv").read_text().splitlines()
    rows = [line.split(",") for line in lines]
    for row in rows[1:]:
        row[7:11] = [number(float(cell)) if cell.strip() else "" for cell in row[7:11]]
    text, width = io.StringIO(), max(map(len, rows)) + 2
    csv.writer(text, delimiter=delimiter).writerows(row + [""] * (width - len(row)) for row in rows)
    return f"\ufeffsep={delimiter}\r\n{text.getvalue()}"


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("mark", ".,")
def test_a_table_that_a_spreadsheet_saved(modelwhy, data, tmp_path, delimiter, mark):
    text = resaved_plan(data, delimiter, lambda ms: repr(ms).replace(".", mark))
    listing = modelwhy.json("ops", saved(tmp_path / "plan.csv", text))
    clean = modelwhy.json("ops", data / "profiles/without_compute_plan_2.csv")
    assert (listing["ops"], listing["model"]["warnings"]) == (clean["ops"], [])


def test_a_table_that_a_spreadsheet_spoiled(modelwhy, refusal, data, tmp_path):
    rounded = saved(tmp_path / "a.csv", resaved_plan(data, ";", "{:.2f}".format))
    assert "rounded to 0.01 ms" in modelwhy("ops", rounded).stderr
    text = resaved_plan(data, ",", lambda ms: repr(ms).replace(".", ","))
    assert "lost their quotes" in refusal(saved(tmp_path / "b.csv", text.replace('"', "")))


def test_a_log_with_a_no_break_space_loses_no_line_silently(refusal, data, band_part, tmp_path):
    detailed = (data / "profiles/without_compute_plan_output.txt").read_text()
    for text, old, line in [(as_log(band_part[1]), " device", 2), (detailed, " = 1;", 4)]:
        edited = saved(tmp_path / "log", text.replace(old, "\u00a0" + old[1:], 1))
        assert f"log: line {line}: expected" in refusal(edited)


def test_the_detailed_log_is_put_in_order(modelwhy, data):
    log, table = (
        modelwhy.json("ops", data / "profiles" / name)["ops"]
        for name in ("without_compute_plan_output.txt", "without_compute_plan_2.csv")
    )
    assert [(op["type"], op["device"]) for op in log] == [(x["type"], x["device"]) for x in table]
    assert log[102]["time_ms"] == pytest.approx(0.003661746555695056)


def test_each_planner_dump_gives_the_devices_of_its_text(modelwhy, data):
    dumps = sorted((data / "placement-m4/analytics").glob("*.mil"))
    assert len(dumps) == 39
    for path in dumps:
        lines = [line for line in path.read_text().splitlines() if "SelectedBackend" in line]
        lines = [line for line in lines if "tensor_buffer" not in line]
        expected = ["ane" if 'SelectedBackend = string("ane")' in x else "cpu" for x in lines]
        assert [op["device"] for op in modelwhy.json("ops", path)["ops"]] == expected, path


def test_a_dump_beside_its_model_gives_the_refusal_and_the_shares(modelwhy, data, band_part):
    model, rows = band_part
    ops = modelwhy.json("ops", data / "placement-m4/analytics/in-context-band_part.mil", model)
    assert 'Unsupported MIL operation "band_part"' in ops["ops"][4]["reason"]
    assert [op["share"] for op in ops["ops"]] == pytest.approx([x[4] for x in rows], abs=1e-4)


def test_a_bad_cost_is_refused_with_its_line(refusal, band_part, tmp_path):
    record = saved(tmp_path / "log", as_log(band_part[1]).replace("3.3000%", "3,3000%"))
    assert refusal(record).endswith("log: line 6: '3,3000' is not a number such as 0.25")
