import pytest
import symptoms

ALARMS = ("high", "medium")
TESTED_ELSEWHERE = {
    "fp16-overflow",
    "recurrent-loop",
    "first-load-cache",
    "nan-from-infinity",
    "steady-input",
}

# The model, its finding, words of the message, and whether it must be an alarm.
SYMPTOMS = [
    ("long_axis", "ane-refused-op", "an axis of 480000", True),
    ("wider_than_an_m2", "ane-refused-op", "an M2 does not", True),
    ("conv_stride", "ane-compile-risk", "stride 7", True),
    ("conv_kernel", "ane-compile-risk", "16x16", True),
    ("huge_activations", "ane-compile-risk", "992 MB", True),
    ("pool_stride", "ane-compile-risk", "window 8x8, stride 8", True),
    ("wide_stride", "ane-compile-risk", "transposed convolution (window 16x1, stride 16)", True),
    ("tiled_scale", "needless-tile", "4 tiles", True),
    ("many_keys", "long-attention", "32768 keys", True),
    ("wide_output", "ane-refused-op", "an axis of 128000", True),
    ("average_window", "ane-compile-risk", "window 28x28", True),
    ("attention_stack", "ane-compile-risk", "4 attention ops", True),
    ("conv_chain", "ane-compile-risk", "400 convolutions", True),
    ("elementwise_chain", "ane-compile-risk", "256 elementwise", True),
    ("many_einsums", "ane-compile-risk", "1001 ops", True),
    ("heavy_weights", "ane-compile-risk", "648 MB of weights", True),
    ("ranged_input", "flexible-shapes", "1x64x(32..256)x(32..256)", True),
    ("enumerated_input", "flexible-shapes", "1x512x512 or 3x512x512", False),
    ("dynamic_reshape", "flexible-shapes", "1 reshape, 1 shape", True),
    ("int32_gather", "ane-refused-op", "int32 tensors (1 gather_along_axis)", True),
    ("recurrent_layer", "ane-refused-op", "rnn", True),
    ("decoding_head", "ane-refused-op", "int32 tensors", True),
    ("split_graph", "device-switch", "to the CPU at #4 cumsum", False),
    ("many_queries", "long-attention", "1280 queries", True),
    ("stock_transformer", "transformer-layout", "8 linear ops", True),
    ("tiled_keys", "transformer-layout", "2 tile", True),
    ("wide_linear", "transformer-layout", "2048 to 8192", False),
    ("channels_last", "transformer-layout", "2 transposes", True),
    ("slow_weight_size", "transformer-layout", "multiple of 1 MiB", False),
    ("state_width", "state-layout", "f16[1,64,32,270]", True),
    ("moving_cache", "state-layout", "1 slice_update", True),
    ("inline_weights", "inline-weights", "2.1 MB", True),
    ("block_quantization", "unsuitable-compression", "4 linear", True),
    ("old_compression", "quantized-load-cost", "iOS 16", True),
    ("fp32", "fp32-compute", "4 conv", True),
    ("requantize", "redundant-requantize", "#5 then #6", False),
    ("large_cache", "large-inputs", "34 MB", False),
]


@pytest.fixture(scope="module")
def path_of(built):
    return lambda *arguments: built(symptoms.write, *arguments) / "model.mlpackage"


@pytest.fixture(scope="module")
def findings_of(modelwhy):
    return lambda *arguments: {
        found["id"]: found for found in modelwhy.json(*arguments)["findings"]
    }


def alarms_in(findings):
    return [name for name, found in findings.items() if found["severity"] in ALARMS]


@pytest.mark.parametrize(
    ("name", "rule", "words", "is_alarm"), SYMPTOMS, ids=[row[0] for row in SYMPTOMS]
)
def test_a_cause_is_found_and_its_twin_is_sound(findings_of, path_of, name, rule, words, is_alarm):
    findings = findings_of(path_of(name, True))
    found = findings[rule]
    assert words in found["message"]
    assert found["ops"] and found["advice"] and found["evidence"] and found["certainty"]
    if is_alarm:
        assert alarms_in(findings) == [rule]

    twin = findings_of(path_of(name, False))
    assert rule not in twin
    assert alarms_in(twin) == []


@pytest.mark.parametrize("name", ["short_cpu_tail", "tiny_model", "embedding_first"])
def test_what_is_no_fault_raises_no_alarm(modelwhy, findings_of, path_of, name):
    assert any(
        "refuses" in (op["reason"] or "") for op in modelwhy.json("ops", path_of(name))["ops"]
    )
    assert alarms_in(findings_of(path_of(name))) == []


@pytest.mark.parametrize(
    "name", ["pool_stride", "fp32", "split_graph", "ranged_input", "state_width"]
)
def test_without_the_neural_engine_its_troubles_raise_no_alarm(findings_of, path_of, name):
    assert alarms_in(findings_of(path_of(name, True), "--compute-units", "cpu-gpu")) == []


def test_a_range_loses_the_neural_engine_away_from_its_default(modelwhy, path_of):
    path = path_of("ranged_input", True)
    assert {op["device"] for op in modelwhy.json("ops", path)["ops"]} == {"ane"}
    moved = modelwhy.json("ops", path, "--shape", "x0=1x64x128x128")["ops"]
    assert all(op["device"] != "ane" and "ranged input" in op["reason"] for op in moved)


def test_flexible_shapes_do_not_hide_a_refusal(findings_of, path_of):
    assert alarms_in(findings_of(path_of("enumerated_wide_output"))) == ["ane-refused-op"]


def test_only_a_package_is_told_to_compile_once(findings_of, path_of, data):
    compiled = data / "samples/minilm-enumerated/all-MiniLM-L6-v2.mlmodelc"
    assert "compile_model" in findings_of(path_of("fp32", False))["first-load-cache"]["code"]
    assert "compile_model" not in findings_of(compiled)["first-load-cache"]["code"]


def test_every_rule_has_a_model(modelwhy):
    rules = {rule["id"] for rule in modelwhy.json("rules")["rules"] if rule["format"] == "Core ML"}
    assert rules == {row[1] for row in SYMPTOMS} | TESTED_ELSEWHERE
