import json
import shutil
from collections import Counter

import coremltools as ct
import pytest

import formats

SUFFIXES = (".mlpackage", ".mlmodelc", ".mlmodel")


def models_in(folder):
    for path in sorted(folder.iterdir()):
        if path.suffix in SUFFIXES:
            yield path
        elif path.is_dir():
            yield from models_in(path)


def structure(listing):
    return [(op["type"], op["inputs"], op["outputs"], op["flops"]) for op in listing["ops"]]


def spec_in(package):
    """Not with load_spec, which writes the manifest of each package that it opens."""
    content = (package / "Data/com.apple.CoreML/model.mlmodel").read_bytes()
    return ct.proto.Model_pb2.Model.FromString(content)


def types_in_spec(package):
    function = spec_in(package).mlProgram.functions["main"]
    operations = function.block_specializations[function.opset].operations
    return [op.type for op in operations if op.type != "const"]


@pytest.fixture(scope="module")
def made(built):
    return lambda name: next(built(formats.write, name).glob("model.*"))


@pytest.fixture(scope="module")
def pte(built):
    return lambda kind: built(formats.write_pte, kind) / "model.pte"


def test_every_shared_model_opens(modelwhy, data):
    models = list(models_in(data))
    assert len(models) > 370
    for path in models:
        report = modelwhy.json(path)
        assert report["summary"]
        assert not any("do not fit" in remark for remark in report["model"]["remarks"]), path


def test_a_package_and_its_compiled_model_give_the_same_ops(modelwhy, data):
    compiled = sorted((data / "samples/silero-vad").glob("*.mlmodelc"))
    assert len(compiled) == 16
    for path in compiled:
        package = path.with_suffix(".mlpackage")
        ops = structure(modelwhy.json("ops", package))
        assert [op[0] for op in ops] == types_in_spec(package)
        assert "?" not in str(ops)
        assert structure(modelwhy.json("ops", path)) == ops, path


def test_op_counts_are_those_of_the_compilers_histogram(modelwhy, data):
    files = sorted((data / "samples").rglob("metadata.json"))
    assert len(files) == 18
    for file in files:
        histogram = json.loads(file.read_text())[0]["mlProgramOperationTypeHistogram"]
        expected = {name.split(".")[-1].lower(): count for name, count in histogram.items()}
        ops = modelwhy.json("ops", file.parent)["ops"]
        assert Counter(op["type"].replace("_", "") for op in ops) == expected, file


def test_a_network_has_a_row_for_each_layer_that_computes(modelwhy, data):
    path = data / "samples/cardscan/SSDOcr.mlmodel"
    spec = ct.utils.load_spec(str(path))
    layers = [x.name for x in spec.neuralNetwork.layers if "loadC" not in x.WhichOneof("layer")]
    ops = modelwhy.json("ops", path)["ops"]
    assert [op["name"] for op in ops] == layers
    assert all(op["flops"] is not None for op in ops)


def test_a_network_of_five_axes(modelwhy, made):
    ops = modelwhy.json("ops", made("old_network"))["ops"]
    sizes = ["8,9,9]", "8,3,3]", "72,1,1]", "5,1,1]"]
    assert all(op["outputs"][0].endswith(end) for op, end in zip(ops, sizes, strict=True))
    assert [ops[0]["flops"], ops[3]["flops"]] == [2 * 27 * 8 * 81, 2 * 72 * 5]


def test_a_function_is_chosen_by_name(modelwhy, refusal, data):
    path = data / "samples/tiny-compiled/flexible-multifunction.mlmodelc"
    assert modelwhy.json("ops", path)["model"]["methods"] == ["first", "second"]
    for name, shape in [("first", "f32[4]"), ("second", "f32[2]")]:
        assert modelwhy.json("ops", path, "--method", name)["ops"][0]["outputs"] == [shape]
    assert "has no function 'third'; it has first, second" in refusal(path, "--method", "third")

    package = data / "samples/multifunction/multifunction.mlpackage"
    description = spec_in(package).description
    model = modelwhy.json(package)["model"]
    assert model["methods"] == sorted(function.name for function in description.functions)
    assert model["method"] == description.defaultFunctionName


def test_a_bare_mil_file_with_a_state(modelwhy, data):
    ops = modelwhy.json("ops", data / "samples/tiny-compiled/stateful-fp16.mlmodelc/model.mil")
    assert [op["type"] for op in ops["ops"]] == ["read_state", "add", "add", "write_state"]


def test_ops_in_blocks_follow_their_loop_or_branch(modelwhy, made):
    ops = {op["type"]: op for op in modelwhy.json("ops", made("blocks"))["ops"]}
    depths = {"while_loop": 0, "cond": 1, "conv": 2, "tanh": 2, "relu": 0}
    assert {name: ops[name]["depth"] for name in depths} == depths
    assert ops["conv"]["flops"] == 2 * 9 * 64**4
    assert ops["while_loop"]["device"] == "cpu"


def test_an_image_input_has_its_sizes(modelwhy, made):
    for flags, shape in [((), "32,48"), (("--shape", "x0=1x3x64x96"), "64,96")]:
        ops = modelwhy.json("ops", made("image_input"), *flags)["ops"]
        assert ops[-1]["outputs"] == [f"f32[1,64,{shape}]"]


@pytest.mark.parametrize(("name", "share"), [("palette", 4 / 16), ("sparse", 1 / 4 + 1 / 16)])
def test_compressed_weights_count_as_stored_and_work_as_dense(modelwhy, made, name, share):
    dense, packed = (modelwhy.json("ops", made(kind)) for kind in ("dense", name))
    assert dense["plan"]["weight_bytes"] == pytest.approx(4 * 2 * 9 * 64**2, rel=0.01)
    assert packed["plan"]["weight_bytes"] == pytest.approx(4 * 2 * 9 * 64**2 * share, rel=0.02)
    assert [op for op in structure(packed) if not op[0].startswith("constexpr")] == structure(dense)


def test_the_peak_is_the_input_and_output_of_one_op_in_a_chain(modelwhy, made):
    assert modelwhy.json(made("dense"))["plan"]["peak_activation_bytes"] == 2 * 2 * 64**3


def test_a_pipeline_lists_its_stages_in_order(modelwhy, made, data):
    listing = modelwhy.json("ops", made("pipeline"))
    assert [op["type"] for op in listing["ops"]] == ["conv", "relu", "conv"]
    assert listing["ops"][-1]["outputs"] == ["f16[1,8,64,64]"]
    assert "pipeline" in listing["model"]["format"]
    built_in = modelwhy.json(data / "samples/pipeline-classifier/NSFW.mlmodel")
    assert "holds no layers for visionFeaturePrint" in built_in["model"]["remarks"][0]


def test_a_tree_is_not_a_neural_network(refusal, made):
    assert refusal(made("tree")).endswith("is not a neural network: it holds treeEnsembleRegressor")


def test_a_missing_weight_file_is_a_remark(modelwhy, made, tmp_path):
    whole = modelwhy.json("ops", made("dense"))
    copy = shutil.copytree(made("dense"), tmp_path / "copy.mlpackage")
    next(copy.rglob("weight.bin")).unlink()
    without = modelwhy.json("ops", copy)
    assert whole["model"]["remarks"] == []
    assert "weights/weight.bin is missing" in without["model"]["remarks"][0]
    assert without["ops"] == whole["ops"]


@pytest.mark.parametrize("holds_folder", [True, False])
@pytest.mark.parametrize("suffix", [".mlpackage", ".mlmodelc"])
def test_a_zip_reads_as_its_model(modelwhy, data, tmp_path, suffix, holds_folder):
    path = data / f"samples/silero-vad/unified_palette_4bit{suffix}"
    where = (path.parent, path.name) if holds_folder else (path,)
    archive = shutil.make_archive(tmp_path / "model", "zip", *where)
    zipped = modelwhy.json("ops", archive)
    assert zipped["ops"] == modelwhy.json("ops", path)["ops"]
    assert zipped["model"]["remarks"] == []


def test_links_on_disk_are_followed(modelwhy, made, tmp_path):
    """As in a model hub's cache, where each file is a link to a blob elsewhere."""
    linked = tmp_path / "linked.mlpackage"
    shutil.copytree(made("dense"), linked, copy_function=lambda a, b: (tmp_path / b).symlink_to(a))
    listing = modelwhy.json("ops", linked)
    assert listing["ops"] == modelwhy.json("ops", made("dense"))["ops"]
    assert listing["model"]["remarks"] == []


def test_an_unknown_op_is_reported_and_kept(modelwhy, data, tmp_path):
    text = (data / "samples/add/add_model.mlmodelc/model.mil").read_text()
    (tmp_path / "model.mil").write_text(text.replace("= mul(", "= blend("))
    listing = modelwhy.json("ops", tmp_path / "model.mil")
    assert [(op["type"], op["bytes"]) for op in listing["ops"]] == [("blend", 60)]
    assert "'blend' is not known" in listing["model"]["remarks"][0]


def write_espresso(folder):
    window = {"Nx": 3, "Ny": 3, "n_groups": 1, "blob_weights": 1}
    pool = {"avg_or_max": 1, "size_x": 2, "size_y": 2, "stride_x": 2, "stride_y": 2}
    layers = [
        {"type": "convolution", "name": "c", "bottom": "x", "top": "y", "K": 3, "C": 8, **window},
        {"type": "pool", "name": "p", "bottom": "y", "top": "z", **pool},
    ]
    sizes = {"x": (3, 32), "y": (8, 32), "z": (8, 16)}
    shapes = {name: {"n": 1, "k": k, "h": side, "w": side} for name, (k, side) in sizes.items()}
    folder.mkdir(parents=True)
    (folder / "model.espresso.net").write_text(json.dumps({"layers": layers}))
    (folder / "model.espresso.shape").write_text(json.dumps({"layer_shapes": shapes}))


def test_a_compiled_pipeline_of_a_network_and_a_program(modelwhy, data, tmp_path):
    write_espresso(tmp_path / "both.mlmodelc/model0")
    shutil.copytree(
        data / "samples/tiny-compiled/flexible-multifunction.mlmodelc",
        tmp_path / "both.mlmodelc/model1",
    )
    conv, pool, relu = modelwhy.json("ops", tmp_path / "both.mlmodelc")["ops"]
    assert (conv["type"], conv["flops"]) == ("conv", 2 * 27 * 8 * 32 * 32)
    assert (pool["type"], pool["outputs"]) == ("max_pool", ["f16[1,8,16,16]"])
    assert relu["type"] == "relu"


def test_core_ml_ops_stand_among_the_instructions_of_a_pte(modelwhy, pte):
    ops = modelwhy.json("ops", pte("split"))["ops"]
    first, between, second = (op for op in ops if op["type"] != "cast")
    assert [first["type"], second["type"]] == ["conv", "conv"]
    assert "erf" in between["type"] and between["device"] == "kernel"
    assert first["instruction"] < between["instruction"] < second["instruction"]
    assert sum(op["share"] for op in ops) == pytest.approx(1)


def test_a_pte_in_several_core_ml_calls_is_told_so(modelwhy, pte):
    def switches(kind):
        findings = modelwhy.json(pte(kind))["findings"]
        return [found["message"] for found in findings if found["id"] == "device-switch"]

    assert "cut into 2 Core ML models" in switches("split")[0]
    assert switches("whole") == []


def test_a_pte_brings_its_compute_units(modelwhy, pte):
    def devices(*arguments):
        return {op["device"] for op in modelwhy.json("ops", *arguments)["ops"]}

    assert "ane" in devices(pte("whole"))
    assert devices(pte("cpu")) == {"cpu"}
    assert "ane" in devices(pte("cpu"), "--compute-units", "all")


@pytest.mark.parametrize("kind", ["methods", "shared"])
def test_each_method_of_a_pte_has_its_own_function(modelwhy, pte, kind):
    assert (b"CMJR" in pte(kind).read_bytes()) == (kind == "shared")
    for method, side in [("forward", 128), ("small", 16)]:
        ops = modelwhy.json("ops", pte(kind), "--method", method)["ops"]
        assert ops[-1]["outputs"] == [f"f16[1,8,{side},{side}]"]
