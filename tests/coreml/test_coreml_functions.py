"""A package of several functions. test_coreml_mac.py profiles one."""

import json
import shutil

import functions
import pytest
from repairing import assert_close, repair
from test_coreml_records import as_plan_json, as_xcode_report
from torch_mil import Package


@pytest.fixture(scope="module")
def path(built):
    return built(functions.write) / "model.mlpackage"


def by_function(listing):
    return {part["model"]["method"]: part for part in [listing, *listing["other_methods"]]}


def test_each_function_has_the_findings_of_a_package_of_its_own(modelwhy, path):
    def causes(findings):
        return [(found["id"], found["share"]) for found in findings if found["ops"]]

    result = modelwhy.json(path)
    assert [method["name"] for method in result["methods"]] == ["long", "short"]
    for name in "long", "short":
        alone = modelwhy.json(path.with_name(f"{name}.mlpackage"))["findings"]
        assert causes(f for f in result["findings"] if f["method"] == name) == causes(alone) != []


def test_shared_weights_are_named_once(modelwhy, path):
    assert functions.SHARED_BYTES < modelwhy.json(path)["model"]["file_bytes"] < 2.2e6
    assert modelwhy(path).stdout.count("The functions share 2.1 MB of weights") == 1


def test_a_function_that_cannot_be_read_is_a_warning(modelwhy, refusal, path, tmp_path):
    damaged = shutil.copytree(path, tmp_path / "damaged.mlpackage")
    package = Package(damaged)
    function = package.program.functions["long"]
    function.block_specializations[function.opset].outputs[0] = "nothing"
    package.spec_path.write_bytes(package.spec.SerializeToString())
    result = modelwhy(damaged, "--json")
    (warning,) = json.loads(result.stdout)["model"]["warnings"]
    assert "function 'long' was left out" in warning and "'nothing'" in warning
    assert "function 'long' was left out" in result.stderr
    assert "'nothing'" in refusal(damaged, "--method", "long")


def test_fix_repairs_and_reports_every_function(modelwhy, path, tmp_path):
    result = repair(modelwhy, path, tmp_path, "--allow", "fp16", "--skip", "running-sums")
    for name in "short", "long":
        inputs = result.old.example(name)
        assert_close(result.old.run(inputs, name), result.new.run(inputs, name), 1e-2)
    assert result.report["after"]["file_bytes"] < 0.55 * functions.SHARED_BYTES
    facts = result.report["coreml"]
    assert [part["method"] for part in [facts, *facts["other_methods"]]] == ["short", "long"]
    for part in [facts, *facts["other_methods"]]:
        before, after = (
            [found["id"] for found in part[side]["findings"]] for side in ("before", "after")
        )
        assert "fp32-compute" in before and "fp32-compute" not in after
    text = modelwhy("fix", path, "-o", tmp_path / "again.mlpackage", "--allow", "fp16").stdout
    assert "in short, fp32-compute: low -> none" in text and "in long, fp32-compute: " in text


def rows_on(device, ops):
    return [(op["type"], op["name"], device, ["CPU", device], 1 / len(ops)) for op in ops]


def plan_of(rows):
    texts = (as_plan_json(own).replace('"main"', f'"{name}"') for name, own in rows.items())
    return {"infos": [info for text in texts for info in json.loads(text)["infos"]]}


def xcode_report_of(rows):
    def functions_in(report):
        return report["deviceResults"]["modelStructure"]["program"]["_0"]["functions"]

    report = json.loads(as_xcode_report([]))
    functions_in(report).clear()
    for name, own in rows.items():
        functions_in(report)[name] = functions_in(json.loads(as_xcode_report(own)))["main"]
    return report


@pytest.mark.parametrize("write", [plan_of, xcode_report_of])
def test_a_record_serves_each_function_that_it_holds(modelwhy, path, tmp_path, write):
    ops = {name: part["ops"] for name, part in by_function(modelwhy.json("ops", path)).items()}
    rows = {"long": rows_on("GPU", ops["long"]), "short": rows_on("ANE", ops["short"])}
    record = tmp_path / "record.json"
    record.write_text(json.dumps(write(rows)))
    for files in [[record], [path, record]]:
        parts = by_function(modelwhy.json("ops", *files))
        placed = {
            name: {(op["device"], op["basis"]) for op in parts[name]["ops"]} for name in parts
        }
        assert placed == {"long": {("gpu", "planned")}, "short": {("ane", "planned")}}
        assert sum(bool(part["model"]["device_times"]) for part in parts.values()) <= 1

    record.write_text(json.dumps(write({"long": rows["long"], "short": []})))
    parts = by_function(modelwhy.json("ops", path, record))
    assert (parts["long"]["basis"], parts["short"]["basis"]) == ("planned", "predicted")


def test_a_dump_serves_each_function_that_it_holds(modelwhy, data, tmp_path):
    one = data / "placement-m4/analytics/in-context-band_part.mil"
    text = one.read_text()
    start, end = text.index("func main"), text.rindex("}")
    both = tmp_path / "analytics.mil"
    both.write_text(text[:end] + text[start:end].replace("func main", "func other") + "}")
    parts = by_function(modelwhy.json("ops", both))
    assert parts["main"]["ops"] == parts["other"]["ops"] == modelwhy.json("ops", one)["ops"]
