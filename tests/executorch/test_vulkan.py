"""Vulkan's payloads, judged by ExecuTorch's own reader and by what its partitioner logs."""

import json
import math
import re
import struct
from collections import Counter

import on_vulkan
import pytest
import torch
from executorch.exir._serialize._program import deserialize_pte_binary
from on_vulkan import graphs_in, path_of

DTYPES = {"BOOL": "bool", "UINT8": "u8", "INT8": "i8", "INT32": "i32", "INT64": "i64"}
DTYPES |= {"FLOAT16": "f16", "FLOAT32": "f32", "FLOAT64": "f64"}
MODELS = ["mobilenet", "minilm", "int8_convolutions", "int4_weights", "any_length"]
MODELS += ["half_precision", "with_state", "refused_forms"]


@pytest.fixture
def rows(modelwhy):
    def of(name, device=None, *flags):
        listed = modelwhy.json("ops", path_of(name), *flags)["ops"]
        return [row for row in listed if device in (None, row["device"])]

    return of


def types_in(graph, ids):
    """Of the tensors and sizes among these values, as `ops` spells them."""
    types = []
    for value in (graph.values[index].value for index in ids):
        kind = type(value).__name__
        if kind == "ValueList":
            types += types_in(graph, value.items)
        elif kind == "SymInt":
            types.append("i64")
        elif kind == "VkTensor":
            types.append(f"{DTYPES[value.datatype.name]}[{','.join(map(str, value.dims))}]")
    return types


def at_bounds(types):
    return [one.replace("<=", "") for one in types]


@pytest.mark.parametrize("name", MODELS)
def test_nodes_are_those_of_executorchs_reader(rows, name):
    expected = [
        (call, place, node.name, types_in(graph, node.args[:-1]), types_in(graph, node.args[-1:]))
        for call, graph in graphs_in(path_of(name)).items()
        for place, node in enumerate(graph.chain)
    ]
    assert expected == [
        (
            row["instruction"],
            row["node"],
            row["name"],
            at_bounds(row["inputs"]),
            at_bounds(row["outputs"]),
        )
        for row in rows(name, "VulkanBackend")
    ]


@pytest.mark.parametrize("name", MODELS)
def test_each_tensor_at_the_edge_of_a_call_is_a_copy(rows, name):
    expected = [
        (call, way, one)
        for call, graph in graphs_in(path_of(name)).items()
        for way, ids in [("copy_to_gpu", graph.input_ids), ("copy_to_cpu", graph.output_ids)]
        for one in types_in(graph, ids)
        if "[" in one
    ]
    on_gpu = {"copy_to_gpu": "outputs", "copy_to_cpu": "inputs"}
    assert expected == [
        (row["instruction"], row["type"], *at_bounds(row[on_gpu[row["type"]]]))
        for row in rows(name, "transfer")
    ]


def test_the_header_counts_copies_and_changes_of_layout(modelwhy, rows):
    (graph,) = graphs_in(path_of("mobilenet")).values()

    def layout(index):
        return graph.values[index].value.storage_type, graph.values[index].value.memory_layout

    clones = [node for node in graph.chain if node.name == "aten.clone.default"]
    changes = sum(layout(node.args[0]) != layout(node.args[-1]) for node in clones)
    text = " ".join(modelwhy("explain", path_of("mobilenet"), "--no-run").stdout.split())
    assert f"runs {len(graph.chain)} nodes on the GPU, in 1 delegate call" in text
    assert "copies 1 tensor (602 kB) to the GPU and 1 tensor (4.0 kB) back" in text
    assert changes > 0 and f"changes the layout of {changes} tensors" in text
    assert sum("->" in (row["layout"] or "") for row in rows("mobilenet")) == changes
    assert [row["bytes"] for row in rows("mobilenet", "transfer")] == [4 * 3 * 224 * 224, 4000]


def flops_of_products(listed):
    return sum(row["flops"] for row in listed if re.search("conv|linear|mm$", row["type"]))


def test_flops_are_those_that_pytorch_counts(rows):
    import torchvision
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False) as counter:
        torchvision.models.mobilenet_v3_small().eval()(torch.randn(1, 3, 224, 224))
    assert flops_of_products(rows("mobilenet")) == counter.get_total_flops()


def test_flops_of_packed_weights_are_those_of_the_layers(rows):
    assert flops_of_products(rows("int8_convolutions")) == 2 * 24 * 24 * (16 * 32 * 9 + 32 * 16)
    assert flops_of_products(rows("int4_weights")) == 2 * 8 * (64 * 128 + 128 * 32)


def test_nodes_follow_the_users_size(rows):
    assert flops_of_products(rows("any_length")) == 2 * 24 * 12288 + 2 * 2 * 4 * 24 * 24 * 32
    sized = rows("any_length", None, "--shape", "0=1x5x64")
    assert flops_of_products(sized) == 2 * 5 * (64 * 128 + 128 * 32) + 2 * 2 * 4 * 5 * 5 * 32
    assert not [row for row in sized if "<=" in "".join(row["inputs"] + row["outputs"])]


@pytest.mark.parametrize("name", ["mobilenet", "minilm", "int4_weights", "half_precision"])
def test_size_counts_the_weights_on_disk_and_on_the_gpu(modelwhy, name):
    report = modelwhy.json("size", path_of(name), "--no-run")
    constants = [one for graph in graphs_in(path_of(name)).values() for one in graph.constants]
    stored = sum({one.named_key: one.length for one in constants}.values())
    on_disk = Counter()
    for part in report["parts"]:
        on_disk[part["kind"]] += part["bytes"]
    assert on_disk["weights"] == stored and on_disk["delegate"] == 0
    memory = {part["name"]: part["bytes"] for part in report["memory"]["parts"]}
    assert memory["weights on the GPU"] == sum(one.length for one in constants)
    assert "weights as stored" not in memory


def test_tensors_on_the_gpu_share_memory_as_planned(modelwhy):
    (graph,) = graphs_in(path_of("half_precision")).values()
    objects = Counter()
    for index, tensor in enumerate(value.value for value in graph.values):
        if type(tensor).__name__ == "VkTensor" and tensor.constant_id < 0:
            owner = tensor.mem_obj_id if tensor.mem_obj_id >= 0 else -1 - index
            objects[owner] = max(objects[owner], 2 * math.prod(tensor.dims))
    parts = modelwhy.json("size", path_of("half_precision"), "--no-run")["memory"]["parts"]
    memory = {part["name"]: part["bytes"] for part in parts}
    assert memory["tensors on the GPU"] == objects.total()
    assert memory["staging buffers of the GPU"] == 4 * 8 * (64 + 32)


def test_weights_in_a_data_file_are_found_or_asked_for(modelwhy):
    path = path_of("external_weights")
    (data,) = path.parent.glob("*.ptd")
    assert "4 weights in a .ptd" in modelwhy("size", path, "--no-run").stdout
    parts = modelwhy.json("size", path, "--data", data, "--no-run")["parts"]
    assert sum(p["bytes"] for p in parts if p["kind"] == "weights") == 4 * (65 * 128 + 129 * 32)


# What the partitioner logs, and what we say for it.
REASONS = {
    "no operator implementation": "^Vulkan has no",
    "with downcast_64_bit disabled": "downcast_64_bit",
    "dtype": "^it works on",
    "high dim": "more than 4 axes",
    "no valid representations": "does not fit",
    "no dynamic shape support": "require_dynamic_shapes",
    "contains bool tensor": "skip_bool_tensors",
    "op args not supported": "over |drops the axes|its batch|4 axes|indices|bilinear|transposed",
}


@pytest.mark.parametrize("name", ["refused_forms", "refused_by_options", "before_advice", "minilm"])
def test_reasons_are_those_that_the_partitioner_logs(rows, name):
    kernels = [row for row in rows(name, "kernel") if "bookkeeping" not in row["reason"]]
    for op, logged in on_vulkan.logged_refusals(path_of(name)):
        ours = next(pattern for sign, pattern in REASONS.items() if sign in logged)
        matching = [row for row in kernels if row["type"] == op and re.search(ours, row["reason"])]
        assert matching, (op, logged, kernels)
        kernels.remove(matching[0])
    assert kernels == []


def test_no_reason_is_made_up_for_an_op_that_vulkan_takes(rows):
    taken = {row["type"] for row in rows("all_kept_back", "kernel")}
    assert len(taken) > 40
    for row in rows("all_kept_back", "kernel"):
        assert re.search("could take it|bookkeeping", row["reason"]), row
    assert rows("none_kept_back", "kernel") == rows("without_options", "kernel") == []


def test_each_advised_form_is_taken_and_computes_the_same(rows):
    assert len({row["reason"] for row in rows("before_advice", "kernel")}) >= 16
    assert rows("after_advice", "kernel") == []
    before, after = (on_vulkan.advised(followed) for followed in (False, True))
    inputs = before.make_inputs()
    torch.testing.assert_close(
        after.program().module()(*inputs), before.program().module()(*inputs), check_dtype=False
    )


def test_a_report_file_shows_the_nodes(modelwhy, tmp_path):
    modelwhy("explain", path_of("int8_convolutions"), "--no-run", "--report", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "q8ta_conv2d_pw" in page and "copy_to_gpu" in page


def damaged(contents, how):
    start = contents.index(b"VH00") - 4
    (graph,) = struct.unpack_from("<I", contents, start + 10)
    place, patch = {
        "header": (4, b"VH01"),
        "graph": (graph + 4, b"VK07"),
        "size": (14, b"\xff\xff\xff\x7f"),
        "root": (graph, b"\xff\xff\xff\x7f"),
    }[how]
    return contents[: start + place] + patch + contents[start + place + len(patch) :]


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("header", "newer format VH01"),
        ("graph", "newer format VK07"),
        ("size", "its graph"),
        ("root", "damaged"),
    ],
)
def test_a_payload_that_cannot_be_read_stays_one_call(modelwhy, tmp_path, how, cause):
    path = tmp_path / "m.pte"
    path.write_bytes(damaged(path_of("any_length").read_bytes(), how))
    report = modelwhy.json("ops", path)
    calls = [row["type"] for row in report["ops"] if row["device"] == "VulkanBackend"]
    assert calls.count("delegate") == 1 and "bmm" in calls
    assert re.search(
        f'Vulkan call at instruction . of forward is not read: [^"]*{cause}', json.dumps(report)
    )
    modelwhy("explain", path, "--no-run")
    modelwhy("size", path, "--no-run")


def test_a_call_that_the_runtime_would_refuse_is_named(modelwhy):
    text = " ".join(modelwhy("ops", path_of("cache_without_alias")).stdout.split())
    assert "takes 4 arguments and is given 3" in text and "alias_buffer_mutations" in text


def test_fix_keeps_a_size_that_passes_from_one_call_to_the_next(modelwhy, tmp_path):
    def shared_sizes(path):
        (plan,) = deserialize_pte_binary(path.read_bytes()).program.execution_plan
        arguments = [one.instr_args for one in plan.chains[0].instructions]
        first, second = (one.args for one in arguments if hasattr(one, "delegate_index"))
        return [
            (first.index(index), second.index(index))
            for index in set(first) & set(second)
            if type(plan.values[index].val).__name__ == "Int"
        ]

    old, new = path_of("any_length"), tmp_path / "new.pte"
    modelwhy("fix", old, "-o", new, "--force", "--no-time")
    assert shared_sizes(new) == shared_sizes(old) != []
