"""`size` on .pte files, against ExecuTorch's deserializer and sizes that are known by hand."""

from collections import Counter
from functools import partial

import causes
import pytest
import stock
from executorch.exir._serialize._program import _get_extended_header, deserialize_pte_binary
from exporting import Recipe, exported
from torch import nn

ROW = 256 * 4


@pytest.fixture
def size(modelwhy):
    return lambda name, *flags: modelwhy.json("size", causes.path_of(name), "--no-run", *flags)


def parts_of(report):
    return {part["name"]: part["bytes"] for part in report["parts"]}


def check_sums(report, paths):
    assert [file["bytes"] for file in report["files"]] == [path.stat().st_size for path in paths]
    assert sum(parts_of(report).values()) == report["file_bytes"]
    ranged = Counter()
    for file in report["files"]:
        end = 0
        for stretch in file["ranges"]:
            assert stretch["offset"] == end
            end += stretch["bytes"]
            ranged[stretch["part"]] += stretch["bytes"]
        assert end == file["bytes"]
    assert ranged == parts_of(report)


@pytest.mark.parametrize("name", causes.MODELS)
def test_every_byte_and_op_is_accounted_for(modelwhy, size, name):
    path, report = causes.path_of(name), size(name)
    check_sums(report, [path])
    assert "other" not in parts_of(report)
    memory, rows = report["memory"], modelwhy.json("ops", path)["ops"]
    assert [point["type"] for point in memory["live"]] == [row["type"] for row in rows]
    assert memory["live"][memory["peak_op"]]["bytes"] == memory["live_peak_bytes"]
    assert sum(tensor["bytes"] for tensor in memory["peak_tensors"]) == memory["live_peak_bytes"]
    assert memory["live_peak_bytes"] <= memory["planned_bytes"]


@pytest.mark.parametrize("name", ["vocoder", "lstm", "resnet18-int8", "minilm-int8", "safmn"])
def test_real_models_agree_with_the_deserializer(modelwhy, corpus, name):
    data = corpus(name).read_bytes()
    pte = deserialize_pte_binary(data)
    report = modelwhy.json("size", corpus(name), "--no-run")
    check_sums(report, [corpus(name)])
    parts = parts_of(report)
    assert parts["graph"] == _get_extended_header(data).program_size
    assert parts["XNNPACK graphs"] == sum(len(b.data) for b in pte.program.backend_delegate_data)
    named = sum(map(len, pte.named_data.buffers)) if pte.named_data else 0
    constants = [len(buffer.storage) for buffer in pte.program.constant_buffer]
    stored = sum(p["bytes"] for p in report["parts"] if p["kind"] in ("weights", "duplicates"))
    # The deserializer gives each constant with the padding after it.
    assert 0 <= named + sum(constants) - stored <= 16 * len(constants)
    assert report["memory"]["planned_bytes"] == stock.contents(corpus(name)).planned_bytes


def test_weights_by_dtype(size):
    parts = parts_of(size("int8_beside_float_table"))
    assert parts["weights f32"] == 4000 * ROW + ROW
    assert (parts["weights i8"], parts["weight scales"]) == (256 * 256, ROW)


def test_a_tied_table_is_a_duplicate_until_it_is_fixed(modelwhy, size, tmp_path):
    report = size("tied_table")
    assert parts_of(report)["duplicates"] == parts_of(report)["weights f32"] == 4000 * ROW
    assert report["weights"] == [
        {
            "name": "#0 embedding",
            "dtype": "f32",
            "shape": [4000, 256],
            "bytes": 4000 * ROW,
            "copies": 2,
        }
    ]
    fixed = tmp_path / "fixed.pte"
    modelwhy("fix", causes.path_of("tied_table"), "-o", fixed, "--no-time")
    after = modelwhy.json("size", fixed, "--no-run")
    check_sums(after, [fixed])
    assert "duplicates" not in parts_of(after)


def test_live_peak_of_a_chain_is_two_tensors(size):
    tensor = 512 * 512 * 4
    naive, greedy = size("naive_plan")["memory"], size("greedy_plan")["memory"]
    assert naive["live_peak_bytes"] == greedy["live_peak_bytes"] == 2 * tensor
    assert (naive["planned_bytes"], greedy["planned_bytes"]) == (17 * tensor, 2 * tensor)


def test_state_workspace_and_packing(size):
    assert size("stock_attention")["memory"]["state_bytes"] == 2 * 1024 * ROW
    mlp = size("mlp")["memory"]
    assert (mlp["live_peak_bytes"], mlp["workspace_bytes"]) == (2 * 128 * ROW, 128 * ROW)
    recurrent = size("recurrent_layer")["memory"]
    assert recurrent["packed_once_bytes"] == 1025 * 1024 * 4
    assert recurrent["packed_bytes"] == 12 * recurrent["packed_once_bytes"]


def test_a_run_is_measured_unless_it_is_refused(modelwhy, size):
    path = causes.path_of("recurrent_layer")
    memory = modelwhy.json("size", path)["memory"]
    assert memory["measured_peak_bytes"] > memory["runtime_bytes"] > 0
    assert size("recurrent_layer")["memory"]["measured_peak_bytes"] is None
    unrunnable = modelwhy("size", causes.path_of("vulkan_whole"))
    assert "VulkanBackend" in unrunnable.stderr and "is predicted" in unrunnable.stdout


def weights_in_a_data_file(m, x):
    return m.norm(m.f(x))


def test_data_files_count(modelwhy):
    layers = {"f": partial(nn.Linear, 256, 256), "norm": partial(nn.LayerNorm, 256)}
    path = exported(Recipe(weights_in_a_data_file, ((8, 256),), layers, external=True))
    data = path.with_suffix(".ptd")
    whole = modelwhy.json("size", path, "--data", data)
    check_sums(whole, [path, data])
    assert parts_of(whole)["weights f32"] == (256 + 3) * ROW
    alone = modelwhy.json("size", path, "--no-run")
    assert "weights f32" not in parts_of(alone) and "--data" in alone["model"]["remarks"][0]
    assert alone["memory"]["parts"] == whole["memory"]["parts"]


def test_bytes_after_the_program_are_the_rest(modelwhy, refusal, vocoder, tmp_path):
    path = tmp_path / "signed.pte"
    path.write_bytes(vocoder.read_bytes() + b"signature")
    assert parts_of(modelwhy.json("size", path, "--no-run"))["other"] == 9
    path.write_bytes(vocoder.read_bytes()[:-9])
    assert "signed.pte" in refusal("size", path)
