"""The advice of every finding is followed with the real coremltools, and the finding then goes."""

import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import coreml_remedies as remedies
import coremltools as ct
import pytest
import repairable
import symptoms
import torch
from coreml_remedies import Remedy
from export_cache import code_in, code_of, made_once
from masks import Function
from test_coreml_findings import SYMPTOMS

MAC = Path(__file__).with_name("mac")
RULE_OF = {name: rule for name, rule, *_ in SYMPTOMS}
SPLIT_BY_FIX = ["attention_stack", "conv_chain", "elementwise_chain", "many_einsums"]
MORE_CAUSES = {
    "quantized_activations": "quantized-load-cost",
    "average_window_within_an_image": "ane-compile-risk",
    "stride_along_one_axis": "ane-compile-risk",
    "stride_of_large_patches": "ane-compile-risk",
    "masked_long_attention": "long-attention",
    "decoder_step": "steady-input",
    "wide_depthwise_kernel": "ane-refused-op",
    "lstm": "ane-refused-op",
    "gru": "ane-refused-op",
    "looped_gru": "recurrent-loop",
    "long_product": "ane-refused-op",
    "mask_over_fp16": "ane-refused-op",
    "part_in_fp32": "ane-refused-op",
    "sort_in_the_middle": "ane-refused-op",
    "random_numbers": "ane-refused-op",
    "long_table": "ane-refused-op",
    "moving_slice": "ane-refused-op",
    "mask_in_each_layer": "ane-refused-op",
}
# The rules whose remedies have tests of their own, by file.
ELSEWHERE = {
    "fp16-overflow": (MAC.with_name("test_coreml_precision.py"), "test_fp16_spares_what_overflows"),
    "first-load-cache": (Path(__file__), "test_a_compiled_model_at_one_path_finds_the_cache"),
    "nan-from-infinity": (MAC.with_name("test_coreml_masks.py"), "test_a_finite_constant_cures_it"),
}


def package_of(make, *arguments, remedy=None):
    """What `make` gives, converted once for each version of it and of the remedy."""

    def write(folder):
        with contextlib.chdir(folder):
            made = make(remedy, *arguments) if remedy else make(*arguments)
            made.save(str(folder / "model.mlpackage"))
        assert not remedy or remedy.was_run

    words = remedy and (remedy.advice, remedy.code)
    return made_once("coreml", code_of(make) + repr((arguments, words)), write) / "model.mlpackage"


@pytest.fixture(scope="module")
def findings_of(modelwhy):
    return lambda *files: {found["id"]: found for found in modelwhy.json(*files)["findings"]}


@pytest.fixture(scope="module")
def remedy_for(findings_of):
    def remedy(path, rule, *flags):
        found = findings_of(path, *flags)[rule]
        return Remedy(found["advice"], found["code"], str(path))

    return remedy


@pytest.fixture(scope="module")
def sick(built):
    return lambda name: built(symptoms.write, name, True) / "model.mlpackage"


def test_every_rule_has_a_remedy_that_is_followed(modelwhy):
    rules = {rule["id"] for rule in modelwhy.json("rules")["rules"] if rule["format"] == "Core ML"}
    assert rules == {*RULE_OF.values(), *MORE_CAUSES.values(), *ELSEWHERE}
    assert all(name in SPLIT_BY_FIX or hasattr(remedies, name) for name in RULE_OF)
    assert all(f"def {test}(" in code_in(path) for path, test in ELSEWHERE.values())


@pytest.mark.parametrize("name", [name for name in RULE_OF if name not in SPLIT_BY_FIX])
def test_a_remedy_works(findings_of, remedy_for, sick, name):
    remedy = remedy_for(sick(name), RULE_OF[name])
    after = findings_of(package_of(getattr(remedies, name), remedy=remedy))
    assert RULE_OF[name] not in after
    assert [rule for rule, found in after.items() if found["severity"] in ("high", "medium")] == []


@pytest.mark.parametrize(("name", "rule"), MORE_CAUSES.items())
def test_a_remedy_for_another_form_works(findings_of, remedy_for, name, rule):
    make = getattr(remedies, name)
    assert rule not in findings_of(package_of(make, remedy=remedy_for(package_of(make), rule)))


@pytest.mark.parametrize("name", remedies.REFUSED)
def test_a_refused_op_has_an_accepted_form(modelwhy, remedy_for, name):
    remedy = remedy_for(package_of(remedies.refused, name), "ane-refused-op")
    ops = modelwhy.json("ops", package_of(remedies.accepted, name, remedy=remedy))["ops"]
    assert [op["type"] for op in ops if "ane" not in op["supported"]] == []


@pytest.mark.parametrize("name", [*SPLIT_BY_FIX, "ranged_input", "dynamic_reshape", "fp32"])
def test_the_command_in_a_remedy_works(modelwhy, findings_of, remedy_for, sick, tmp_path, name):
    findings = modelwhy.json("explain", sick(name))["findings"]
    flags = next(one for one in findings if one["id"] == RULE_OF[name])["fix_flags"].split()
    report = modelwhy.json("fix", sick(name), "-o", tmp_path / "new.mlpackage", *flags)
    for path in [part["path"] for part in report["coreml"]["parts"]] or [report["output"]]:
        assert RULE_OF[name] not in findings_of(path)


@pytest.mark.parametrize("name", ["pool_stride", "split_graph", "long_axis", "many_keys"])
def test_leaving_out_the_neural_engine_works(findings_of, remedy_for, sick, name):
    loaded = remedy_for(sick(name), RULE_OF[name]).run(x=torch.zeros(1, 1, 8, 8))["model"]
    assert loaded.compute_unit == ct.ComputeUnit.CPU_AND_GPU
    assert RULE_OF[name] not in findings_of(sick(name), "--compute-units", "cpu-gpu")


def test_fixed_shapes_are_given_for_every_input_in_its_order(
    findings_of, remedy_for, package, tmp_path
):
    remedy = remedy_for(package("transformer"), "flexible-shapes")
    assert [one.name for one in remedy.run()["inputs"]] == ["tokens", "mask"]
    words = torch.nn.Embedding(8, 32)
    module = Function(lambda tokens, mask: words(tokens) * mask[..., None], words)
    remedies.at_fixed_shapes(remedy, module).save(str(tmp_path / "new.mlpackage"))
    assert "flexible-shapes" not in findings_of(tmp_path / "new.mlpackage")


def test_the_hint_for_a_range_has_the_names_of_coremltools(remedy_for, sick):
    advice = remedy_for(sick("ranged_input"), "flexible-shapes").advice
    key, value = re.search(r"optimizationHints\.(\w+) = \.(\w+)", advice).groups()
    assert (
        ct.ReshapeFrequency[value.title()]
        and f'"{key}"' in Path(ct.models.model.__file__).read_text()
    )


def test_fused_slices_go_with_the_pass_of_coremltools(
    modelwhy, findings_of, remedy_for, sick, tmp_path
):
    modelwhy("fix", sick("many_queries"), "-o", tmp_path / "new.mlpackage", "--allow", "unmeasured")
    name = re.search(
        r"pass (\w+)", remedy_for(tmp_path / "new.mlpackage", "long-attention").advice
    )[1]
    remedy = remedy_for(sick("many_queries"), "long-attention")
    assert f'"common::{name}"' in remedy.code
    assert "long-attention" not in findings_of(package_of(remedies.many_queries, remedy=remedy))


def test_inline_weights_that_coremltools_would_mangle_are_left_to_fix(
    modelwhy, findings_of, remedy_for, tmp_path
):
    source = symptoms.enumerated(lambda x: symptoms.linear(x, 512), [(1, 512), (2, 512)])
    old, new = tmp_path / "old.mlpackage", tmp_path / "new.mlpackage"
    spec = repairable.with_inline_weights(source)
    ct.models.MLModel(spec, weights_dir=source.weights_dir, skip_model_load=True).save(str(old))
    remedy = remedy_for(old, "inline-weights")
    assert "modelwhy fix" in remedy.advice and not remedy.code
    modelwhy("fix", old, "-o", new)
    assert "inline-weights" not in findings_of(new)


def test_a_decoder_is_told_what_it_repeats(modelwhy):
    path = package_of(remedies.decoder_step)
    found = modelwhy.json(path)["findings"][0]
    assert (found["id"], found["certainty"]) == ("steady-input", "likely")
    assert (
        found["severity"] in ("high", "medium") and "2 cross-attention layers" in found["message"]
    )
    projections = [
        op
        for op in modelwhy.json("ops", path)["ops"]
        if op["type"] == "linear" and op["inputs"][0] == "f16[1,1500,384]"
    ]
    assert len(projections) == 4
    assert {op["index"] for op in found["ops"] if op["type"] == "linear"} == {
        op["index"] for op in projections
    }


def loads_on_a_mac(folder, path, *programs):
    """Runs each program against the stand-in, whose names test_coreml_mac.py checks."""
    (folder / "script.json").write_text(
        json.dumps({"call_s": 0, "faults": {}, "private": sys.executable})
    )
    env = os.environ | {"PYTHONPATH": f"{MAC}:{folder}", "HOME": str(folder)}
    for code in programs:
        program = f"import sys, coremltools as ct\npath = sys.argv[1]\n{code}"
        subprocess.run([sys.executable, "-c", program, path], cwd=folder, env=env, check=True)
    events = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
    return [event for event in events if event["step"].startswith("load")]


def test_a_compiled_model_at_one_path_finds_the_cache(remedy_for, sick, data, tmp_path):
    compiled = data / "samples/minilm-enumerated/all-MiniLM-L6-v2.mlmodelc"
    once, later = (remedy_for(path, "first-load-cache") for path in (sick("pool_stride"), compiled))
    loads = loads_on_a_mac(tmp_path, once.path, once.code, later.code)
    assert [load["cached"] for load in loads] == [False, True]


def test_a_compiled_model_is_loaded_as_one(findings_of, remedy_for, data, tmp_path):
    path = data / "samples/minilm-enumerated/all-MiniLM-L6-v2.mlmodelc"
    (load,) = loads_on_a_mac(tmp_path, path, remedy_for(path, "device-switch").code)
    assert load["step"] == "load CPU_AND_GPU"


def test_switches_without_the_neural_engine_go_on_the_cpu_alone(findings_of, remedy_for):
    path = package_of(remedies.refused, "sliding_windows")
    remedy = remedy_for(path, "device-switch", "--compute-units", "cpu-gpu")
    assert remedy.run()["model"].compute_unit == ct.ComputeUnit.CPU_ONLY
    assert "device-switch" not in findings_of(path, "--compute-units", "cpu")


# In a .pte, Core ML is steered by compile specs.


def exporter_names():
    from executorch.backends.apple.coreml.compiler import CoreMLBackend
    from executorch.backends.apple.coreml.partition import CoreMLPartitioner

    return {"CoreMLBackend": CoreMLBackend, "CoreMLPartitioner": CoreMLPartitioner, "ct": ct}


def write_pte(folder, middle, settings):
    """`middle` is code that stands between two layers, and `settings` makes the specs."""
    from executorch.exir import to_edge_transform_and_lower

    names = exporter_names() | {"shapes": None, "torch": torch}
    names["specs"] = names["CoreMLBackend"].generate_compile_specs(
        minimum_deployment_target=ct.target.iOS18
    )
    exec(settings, names)
    first, last = torch.nn.Linear(1024, 1024), torch.nn.Linear(1024, 1024)

    def body(x):
        x = first(x)
        parts = {"torch": torch, "F": torch.nn.functional, "x": x, "y": x, "head_size": 1024}
        exec(middle, parts := parts | dict.fromkeys("qkv", x))
        return last(parts["y"])

    example = torch.zeros(1, 1, 1280, 1024)
    program = torch.export.export(
        Function(body, first, last).eval(), (example,), dynamic_shapes=names["shapes"]
    )
    partitioner = names.get("partitioner") or names["CoreMLPartitioner"](
        compile_specs=names["specs"]
    )
    edge = to_edge_transform_and_lower(program, partitioner=[partitioner])
    (folder / "model.pte").write_bytes(edge.to_executorch().buffer)


def pte_of(middle="", settings=""):
    recipe = code_of(write_pte) + repr((middle, settings))
    return (
        made_once("coreml", recipe, lambda folder: write_pte(folder, middle, settings))
        / "model.pte"
    )


def specs_with(arguments):
    return f"specs = CoreMLBackend.generate_compile_specs({arguments})"


IN_BLOCKS = {"mode": "linear_symmetric", "dtype": "int4", "granularity": "per_block"}


@pytest.mark.parametrize(
    ("rule", "middle", "settings"),
    [
        ("fp32-compute", "", specs_with("compute_precision=ct.precision.FLOAT32")),
        ("ane-compile-risk", "y = x.repeat(1, 26, 1, 1).sin()", ""),
        (
            "unsuitable-compression",
            "",
            specs_with(
                f"op_linear_quantizer_config={IN_BLOCKS}, minimum_deployment_target=ct.target.iOS18"
            ),
        ),
    ],
)
def test_the_specs_of_a_remedy_work(findings_of, remedy_for, rule, middle, settings):
    remedy = remedy_for(pte_of(middle, settings), rule)
    assert set(findings_of(pte_of(middle, remedy.code))) == {"first-load-cache"}


def test_quantizing_only_the_weights_of_a_pte_works(modelwhy, findings_of, remedy_for, cases):
    path = pte_of("", remedy_for(cases / "resnet18-coreml-int8.pte", "quantized-load-cost").code)
    assert "quantized-load-cost" not in findings_of(path)
    assert any(op["type"].startswith("constexpr_") for op in modelwhy.json("ops", path)["ops"])


def test_long_attention_in_a_pte_is_sliced_in_the_source(findings_of, remedy_for):
    remedy = remedy_for(pte_of("y = F.scaled_dot_product_attention(q, k, v)"), "long-attention")
    assert "long-attention" not in findings_of(pte_of(remedy.code))


def test_a_pte_at_one_shape_is_not_flexible(findings_of, remedy_for):
    ranged = pte_of("", "shapes = (({2: torch.export.Dim('tokens', max=2048)},),)")
    assert "without dynamic_shapes" in remedy_for(ranged, "flexible-shapes").advice
    assert "flexible-shapes" not in findings_of(pte_of())


def test_a_method_in_pieces_becomes_one_call(findings_of, remedy_for):
    unsupported = "y = torch.add(x, x.sin(), alpha=2)"
    remedy = remedy_for(pte_of(unsupported), "device-switch")
    assert "x + 2 * y" in remedy.advice
    with pytest.raises(NotImplementedError, match=r"does not support the op aten\.add"):
        pte_of(unsupported, remedy.code)
    assert "device-switch" not in findings_of(pte_of("y = x + 2 * x.sin()", remedy.code))


@pytest.mark.skipif(sys.platform == "darwin", reason="a Mac can precompile")
def test_precompiling_off_a_mac_fails_as_the_remedy_says(remedy_for):
    remedy = remedy_for(pte_of(), "first-load-cache")
    with pytest.raises(Exception, match="Core ML Framework") as failure:
        pte_of("", remedy.code)
    assert str(failure.value) in remedy.advice
