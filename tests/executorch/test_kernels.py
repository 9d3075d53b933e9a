"""`kernels` against gen_oplist, the tool that ExecuTorch's own build runs."""

import re
import shlex
from pathlib import Path

import causes
import presets
import pytest
import yaml
from executorch.codegen.tools import gen_oplist
from executorch.exir._serialize import _program
from executorch.exir.schema import ScalarType
from exporting import Recipe, exported

DTYPES = {
    ScalarType.CHAR: "i8",
    ScalarType.LONG: "i64",
    ScalarType.FLOAT: "f32",
    ScalarType.DOUBLE: "f64",
    ScalarType.BOOL: "bool",
    ScalarType.BFLOAT16: "bf16",
}


@pytest.fixture
def selection(tmp_path):
    """What gen_oplist writes when the build gives it `option`."""

    def select(option, value):
        gen_oplist.main([f"--output_path={tmp_path}", f"--{option}={value}"])
        return yaml.safe_load((tmp_path / "selected_operators.yaml").read_text())

    return select


@pytest.fixture
def model():
    return lambda name: causes.path_of(name)


@pytest.mark.parametrize(
    "name",
    [
        "stock_attention",
        "custom_attention",
        "bound_128",
        "bfloat16_mlp",
        "dynamic_per_tensor",
        "mlp",
    ],
)
def test_operators_and_dtypes_agree_with_gen_oplist(modelwhy, model, selection, name):
    expected = selection("model_file_path", model(name))
    report = modelwhy.json("kernels", model(name))
    assert report["operators"] == sorted(expected["operators"])
    for kernel in report["kernels"]:
        keys = " ".join(expected["et_kernel_metadata"][kernel["name"]])
        assert set(kernel["dtypes"]) == {DTYPES[int(code)] for code in re.findall(r"(\d+);", keys)}


@pytest.mark.parametrize("name", ["ssm-mm", "minilm-dynamic", "mobilenet-undelegated", "lstm"])
def test_real_models_agree_with_gen_oplist(modelwhy, corpus, selection, name):
    expected = selection("model_file_path", corpus(name))["operators"]
    assert modelwhy.json("kernels", corpus(name))["operators"] == sorted(expected)


def test_build_accepts_each_form_of_the_list(modelwhy, model, selection, tmp_path):
    paths = [model("stock_attention"), model("bound_128"), model("vulkan_with_blocked_op")]
    needed = {name for path in paths for name in selection("model_file_path", path)["operators"]}
    prims = {name for name in needed if re.match("executorch_prim::|aten::sym_size", name)}
    assert prims

    text = modelwhy("kernels", *paths).stdout
    flags = shlex.split(" ".join(re.findall(r"^  (-D\S+)", text, re.MULTILINE)))
    options = dict(flag.removeprefix("-DEXECUTORCH_").split("=") for flag in flags)
    assert options["BUILD_XNNPACK"] == options["BUILD_VULKAN"] == "ON"
    (tmp_path / "ops.yaml").write_text(modelwhy("kernels", *paths, "--yaml").stdout)
    for option, value in [
        ("root_ops", options["SELECT_OPS_LIST"]),
        ("root_ops", re.search(r'gen_selected_ops\(.*\s+ROOT_OPS "(.*)"\)', text)[1]),
        ("ops_schema_yaml_path", tmp_path / "ops.yaml"),
    ]:
        assert set(selection(option, value)["operators"]) == needed - prims


BACKENDS = "CoreML Cuda Enn EthosU MLX MPS Metal Neuropilot Neutron Openvino Qnn Vgf Vulkan Xnnpack"


@pytest.mark.parametrize("backend", BACKENDS.split())
def test_flags_have_all_that_the_build_requires(modelwhy, model, tmp_path, backend):
    pte = _program.deserialize_pte_binary(model("vulkan_with_blocked_op").read_bytes())
    if backend == "Xnnpack":
        pte = _program.deserialize_pte_binary(model("custom_attention").read_bytes())
    for delegate in pte.program.execution_plan[0].delegates:
        delegate.id = f"{backend}Backend"
    (tmp_path / "model.pte").write_bytes(bytes(_program.serialize_pte_binary(pte)))
    report = modelwhy.json("kernels", tmp_path / "model.pte")
    assert report["backends"] == [f"{backend}Backend"]
    assert not any("No CMake option" in note for note in report["notes"])
    assert presets.is_accepted(report["cmake_flags"])


def test_all_methods_count(modelwhy, model):
    (kernel,) = modelwhy.json("kernels", model("prefill_and_decode"))["kernels"]
    assert (kernel["name"], kernel["calls"]) == ("aten::embedding.out", 2)


def test_a_wholly_delegated_model_needs_no_kernel(modelwhy, model, selection, tmp_path):
    report = modelwhy.json("kernels", model("mlp"))
    assert (report["operators"], report["backends"]) == ([], ["XnnpackBackend"])
    assert report["cmake_flags"] == ["-DEXECUTORCH_BUILD_XNNPACK=ON"]
    assert "Delegated ops need no kernel" in report["notes"][0]
    (tmp_path / "ops.yaml").write_text(modelwhy("kernels", model("mlp"), "--yaml").stdout)
    assert selection("ops_schema_yaml_path", tmp_path / "ops.yaml")["operators"] == {}


@pytest.mark.parametrize(
    ("name", "operator", "library", "option"),
    [
        ("custom_attention", "llama::sdpa_with_kv_cache.out", "llm", "LLM"),
        ("custom_attention", "aten::_local_scalar_dense", "prim", "OPTIMIZED"),
        (
            "dynamic_per_tensor",
            "quantized_decomposed::choose_qparams.Tensor_out",
            "quantized",
            "QUANTIZED",
        ),
        ("kept_linear", "aten::linear.out", "optimized", "OPTIMIZED"),
    ],
)
def test_other_libraries_are_named(modelwhy, model, name, operator, library, option):
    report = modelwhy.json("kernels", model(name))
    assert {kernel["name"]: kernel["library"] for kernel in report["kernels"]}[operator] == library
    assert f"-DEXECUTORCH_BUILD_KERNELS_{option}=ON" in report["cmake_flags"]
    assert any(operator in note for note in report["notes"])


def test_portable_means_listed_in_the_portable_library(modelwhy, model, selection):
    listing = Path(gen_oplist.__file__).parents[2] / "kernels/portable/functions.yaml"
    portable = selection("ops_schema_yaml_path", listing)["operators"]
    for kernel in modelwhy.json("kernels", *(model(name) for name in causes.MODELS))["kernels"]:
        assert (kernel["library"] == "portable") == (kernel["name"] in portable), kernel


def clamped(m, x):
    return x.clamp(0, 6).sinh()


def test_a_name_that_is_code_stays_out_of_what_is_pasted(modelwhy, tmp_path):
    data = exported(Recipe(clamped, ((4,),), delegate=False)).read_bytes()
    (tmp_path / "odd.pte").write_bytes(data.replace(b"aten::sinh", b'a::"$(id)\x1b'))
    report = modelwhy.json("kernels", tmp_path / "odd.pte")
    assert len(report["operators"]) == 2 and report["selected"] == ["aten::clamp.out"]
    assert "$(id)" not in report["cmake_code"] + " ".join(report["cmake_flags"])
    assert "\x1b" not in modelwhy("kernels", tmp_path / "odd.pte").stdout


def test_wrong_calls(refusal, shared, vocoder):
    assert "only for a .pte" in refusal("kernels", shared / "coreml/samples/add/add_model.mlmodelc")
    assert "excludes" in refusal("kernels", vocoder, "--json", "--yaml")
    assert "gone.pte" in refusal("kernels", vocoder, "gone.pte")
