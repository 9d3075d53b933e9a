"""The findings of a file for Vulkan. Each remedy is followed on the real partitioner."""

import pytest
from on_vulkan import path_of

CUTS, FALLBACK, LAYOUT = "split-graph", "undelegated-op", "gpu-layout-changes"
# A model; its finding's id, severity, and words of the message and the advice; the advice followed.
CASES = [
    ("cut_by_maximum", CUTS, "high", "5 maximum: Vulkan has no", "-torch.minimum", "with_minimum"),
    ("cut_by_xnnpack", CUTS, "high", "Vulkan has no maximum", "-torch.minimum", "with_minimum"),
    ("cut_by_floor", CUTS, "high", "Vulkan has no floor", "the end of the model", "ends_on_cpu"),
    ("cache_on_cpu", CUTS, "medium", "no index_put", "alias_buffer_mutations", "cache_on_gpu"),
    ("mask_on_each_call", FALLBACK, "low", "no input", "constant_prop_pass", "mask_folded"),
    ("cache_on_cpu", FALLBACK, "low", "mutable buffer", "alias_buffer_mutations", "cache_on_gpu"),
    ("batch_of_two", FALLBACK, "high", "its batch is 2", "batch of 1", "batch_of_one"),
    ("batch_of_two", FALLBACK, "high", "its batch is 2", "XnnpackPartitioner", "batch_on_xnnpack"),
    ("all_scores", "gpu-copies", "low", "6.3 MB back", "argmax", "best_class"),
    ("table_as_input", "gpu-copies", "low", "8.4 MB to the GPU", "constant", "table_as_constant"),
    ("repeated_keys", LAYOUT, "low", "layout", "repeat the keys", "grouped_queries"),
    ("linear_over_channels", LAYOUT, "low", "layout", "1x1", "pointwise_convolution"),
    ("keys_at_each_step", "unchanged-input", "high", "cross-attention", "once", "keys_as_inputs"),
]


@pytest.fixture
def findings(modelwhy):
    def of(name):
        report = modelwhy.json("explain", path_of(name), "--no-run")
        return {finding["id"]: finding for finding in report["findings"]}

    return of


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0]}-{case[-1]}")
def test_a_finding_goes_when_its_remedy_is_followed(findings, case):
    faulty, name, severity, cause, remedy, followed = case
    found = findings(faulty)[name]
    assert found["severity"] == severity and not found["fixable"]
    assert cause in found["message"] and remedy in found["advice"]
    assert name not in findings(followed)


@pytest.mark.parametrize(
    "name", ["mobilenet", "minilm", "with_minimum", "ends_on_cpu", "with_state"]
)
def test_sound_models_get_no_alarm_and_no_advice_for_xnnpack(findings, name):
    for finding in findings(name).values():
        assert finding["severity"] == "low" and "XNNPACK" not in finding["message"]


def test_cuts_count_the_copies_that_they_cause(findings):
    message = findings("cut_by_maximum")["split-graph"]["message"]
    assert "6 calls of Vulkan" in message
    assert f"15 copies move {15 * 128 * 256 * 4 / 1e6:.1f} MB" in message
