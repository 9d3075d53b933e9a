"""A repaired file is not slower, much larger or hungrier than the old one, in any method."""

import json
import os
import subprocess

import preloading
import pytest
import stock
import torch
import torch.nn.functional as F
from executorch.exir._serialize._program import deserialize_pte_binary
from exporting import quantized, write_program, written_by
from test_kinds_of_file import write_with_other_delegate
from test_weight_cache import program_of, scaled_in_one_method
from torch import nn


def error_of(old, new, *shape, method="forward"):
    methods = (stock.load(path, method) for path in (old, new))
    return stock.largest_error(*methods, [[torch.randn(shape)]])


def repaired(modelwhy, write, folder, *flags):
    old, new = written_by(write), folder / "fixed.pte"
    return old, new, modelwhy.json("fix", old, "-o", new, "--no-time", *flags)


def steps_of(*shape):
    return torch.randint(-128, 128, shape, dtype=torch.int8)


def write_layer(path, function, **members):
    write_program(program_of(function, (torch.ones(4, 512),), **members), path)


def scaled_afterwards(path):
    def layer(m, x):
        return (F.linear(x, m.w.to(x.dtype)) * m.scales).relu()

    write_layer(path, layer, w=steps_of(256, 512), scales=torch.rand(256) / 100)


def scaled_by_row_with_a_bias(path):
    def layer(m, x):
        return F.linear(x, m.w.float() * m.scales, m.bias).relu()

    scales = torch.rand(256, 1) / 100
    write_layer(path, layer, w=steps_of(256, 512), scales=scales, bias=torch.randn(256))


def with_a_zero_point_on_the_right(path):
    steps = torch.randint(256, (512, 256), dtype=torch.uint8)
    write_layer(path, lambda m, x: x @ ((m.w.float() - 128) * 0.003), w=steps)


def between_a_scale_and_a_shift(path):
    def layer(m, x):
        return F.linear(x * m.before, m.w.float()) + m.after

    write_layer(path, layer, w=steps_of(256, 512), before=torch.rand(512), after=torch.randn(256))


NARROW_WEIGHTS = [
    scaled_afterwards,
    scaled_by_row_with_a_bias,
    with_a_zero_point_on_the_right,
    between_a_scale_and_a_shift,
]


@pytest.mark.parametrize("write", NARROW_WEIGHTS)
def test_narrow_weights_stay_narrow(modelwhy, tmp_path, write):
    old, new, _ = repaired(modelwhy, write, tmp_path)
    assert not stock.contents(new).kernels
    assert new.stat().st_size < 1.05 * old.stat().st_size
    assert error_of(old, new, 4, 512) < 1e-5

    again = tmp_path / "again.pte"
    assert modelwhy.json("fix", new, "-o", again, "--no-time", "--force")["left_out"] == []
    assert error_of(old, again, 4, 512) < 1e-5


def scaled_by_group(path):
    def layer(m, x):
        return F.linear(x, (m.w.float() * m.scales).flatten(1))

    write_layer(path, layer, w=steps_of(4096, 16, 32), scales=torch.rand(4096, 16, 1) / 100)


def test_weights_that_would_swell_are_stored_only_on_request(modelwhy, tmp_path):
    old, new, report = repaired(modelwhy, scaled_by_group, tmp_path)
    assert new.stat().st_size < 1.05 * old.stat().st_size
    assert any("1 layer" in note and "--max-growth" in note for note in report["notes"])
    for amount in "400%", "9 MB":
        old, new, report = repaired(modelwhy, scaled_by_group, tmp_path, "--max-growth", amount)
        assert new.stat().st_size > 3 * old.stat().st_size and not stock.contents(new).kernels
        assert error_of(old, new, 4, 512) < 1e-5


def cast_from_halves(path):
    def layer(m, x):
        return F.linear(x, m.w.float()) ** 3

    write_layer(path, layer, w=torch.randn(8192, 512).half())


def cast_from_an_int8_table(path):
    def layer(m, x):
        return (x + m.w.float().index_select(0, x.argmax(1))) ** 3

    write_layer(path, layer, w=steps_of(8192, 512))


@pytest.mark.parametrize("write", [cast_from_halves, cast_from_an_int8_table])
def test_a_cast_that_would_swell_costs_no_pass(modelwhy, tmp_path, write):
    old, new, report = repaired(modelwhy, write, tmp_path, "--force")
    assert report["left_out"] == [] and "pow" not in stock.contents(new).kernels
    assert new.stat().st_size < 1.05 * old.stat().st_size
    assert error_of(old, new, 4, 512) < 1e-5


def test_an_amount_needs_its_unit(refusal, vocoder, tmp_path):
    assert "like 300%" in refusal("fix", vocoder, "-o", tmp_path / "x", "--max-growth", "3")


def upsampled(path):
    def layer(m, x):
        return m.f(F.interpolate(x, scale_factor=4))

    write_program(
        program_of(layer, (torch.ones(1, 320, 2, 2),), f=nn.Conv2d(320, 320, 3, 1, 1)), path
    )


def test_a_pass_that_swells_the_file_is_left_out(modelwhy, tmp_path):
    old, new, report = repaired(modelwhy, upsampled, tmp_path, "--force")
    assert [(entry["name"], entry["reason"]) for entry in report["left_out"]] == [
        ("upsampling", "size")
    ]
    assert new.stat().st_size < old.stat().st_size + 4e6
    assert error_of(old, new, 1, 320, 2, 2) < 1e-5
    flag = report["left_out"][0]["cause"].split("see ")[1].rstrip(")").split()
    report = repaired(modelwhy, upsampled, tmp_path, "--force", *flag)[2]
    assert "upsampling" in [entry["name"] for entry in report["passes"]]


def shared_behind_batch_norms(path):
    f, inputs = nn.Conv2d(64, 64, 3), (torch.ones(1, 64, 8, 8),)
    norms = {"whole": nn.BatchNorm2d(64), "eighth": nn.BatchNorm2d(64)}
    norms["eighth"].running_var.fill_(64)
    programs = {
        name: program_of(lambda m, x: m.norm(m.f(x)), inputs, f=f, norm=norm)
        for name, norm in norms.items()
    }
    write_program(programs, path, delegate=False)


@pytest.mark.parametrize(
    ("write", "shape"),
    [(scaled_in_one_method, (8, 256)), (shared_behind_batch_norms, (1, 64, 8, 8))],
)
def test_a_shared_weight_is_stored_once(modelwhy, tmp_path, write, shape):
    old, new, _ = repaired(modelwhy, write, tmp_path, "--force")
    assert new.stat().st_size < 1.05 * old.stat().st_size
    for method in "whole", "eighth":
        assert error_of(old, new, *shape, method=method) < 1e-5


def many_layers_and_a_head(path):
    layers = [part for _ in range(24) for part in (nn.Linear(512, 512), nn.Tanh())]
    model = nn.Sequential(*layers, nn.Linear(512, 4096))
    write_program(torch.export.export(model, (torch.ones(1, 512),)), path, delegate=False)


def weights_by_delegate(path):
    """In the order in which they load."""
    named = deserialize_pte_binary(path.read_bytes()).named_data
    sizes = {key: len(named.buffers[entry.buffer_index]) for key, entry in named.pte_data.items()}
    return [
        sum(size for key, size in sizes.items() if key.encode() + b"\0" in blob)
        for blob, _ in stock.payloads(path, "XnnpackBackend")
    ]


def test_loading_takes_little_more_than_the_packed_weights(modelwhy, tmp_path):
    old, new, _ = repaired(modelwhy, many_layers_and_a_head, tmp_path)
    held = weights_by_delegate(new)
    assert sum(held) > 33e6 and len(held) < 12
    assert max(sum(held[: i + 1]) + held[i] for i in range(len(held))) < sum(held) + 1.1e6
    assert error_of(old, new, 1, 512) < 1e-5
    assert modelwhy.json("explain", new, "--no-run")["findings"] == []


def write_convolutions(path, count, side):
    layers = [part for _ in range(count) for part in (nn.Conv2d(8, 8, 3, 1, 1), nn.ReLU())]
    program = torch.export.export(nn.Sequential(*layers), (torch.ones(1, 8, side, side),))
    write_program(program, path, delegate=False)


def many_convolutions(path):
    write_convolutions(path, 24, 64)


def test_pointer_tables_are_rebuilt_where_they_would_raise_the_peak(modelwhy, tmp_path):
    old, new, report = repaired(modelwhy, many_convolutions, tmp_path, "--force")
    assert report["changed"] and report["left_out"] == [] and not stock.contents(new).kernels
    assert any("pointer tables" in note for note in report["notes"])
    assert error_of(old, new, 1, 8, 64, 64) < 1e-5
    report = repaired(modelwhy, many_convolutions, tmp_path, "--max-growth", "20MB")[2]
    assert not any("pointer tables" in note for note in report["notes"])


def large_norm(path):
    write_program(torch.export.export(nn.GroupNorm(4, 512), (torch.ones(4, 512, 1024),)), path)


def test_a_pass_that_raises_the_peak_is_left_out(modelwhy, tmp_path):
    old, new, report = repaired(modelwhy, large_norm, tmp_path, "--skip", "bands")
    (entry,) = report["left_out"]
    assert (entry["name"], entry["method"], entry["reason"]) == ("norms", "forward", "memory")
    assert new.read_bytes() == old.read_bytes()
    flag = entry["cause"].split("see ")[1].rstrip(")").split()
    report = repaired(modelwhy, large_norm, tmp_path, "--skip", "bands", *flag)[2]
    assert report["changed"] and report["left_out"] == []
    report = repaired(modelwhy, large_norm, tmp_path)[2]
    assert {"norms", "bands"} <= {one["name"] for one in report["passes"]}


def padded_to_the_same_length(path):
    layers = [p for a in (8, 32, 32) for p in (nn.Conv1d(a, 32, 16, padding="same"), nn.ReLU())]
    inputs = (torch.randn(1, 8, 512),)
    write_program(
        torch.export.export(quantized(nn.Sequential(*layers), inputs, False), inputs), path
    )


def test_a_rewrite_without_a_clear_gain_is_not_written(modelwhy, tmp_path):
    # Of the passes that apply, only `pads` gains clearly.
    old, new, report = repaired(modelwhy, padded_to_the_same_length, tmp_path, "--skip", "pads")
    assert not report["changed"] and new.read_bytes() == old.read_bytes()


def large_and_tiny(path):
    programs = {
        "forward": program_of(lambda m, x: m.f(x), (torch.ones(64, 256),), f=nn.Linear(256, 256)),
        "tiny": program_of(lambda m, x: x * x, (torch.ones(4),)),
    }
    write_program(programs, path, delegate=False)


def test_a_method_that_would_not_gain_keeps_its_kernels(modelwhy, tmp_path):
    _, new, _ = repaired(modelwhy, large_and_tiny, tmp_path)
    assert not stock.contents(new).kernels
    assert stock.contents(new, "tiny").kernels == {"mul": 1}


def test_every_method_is_measured_and_a_new_backend_is_said_first(modelwhy, tmp_path):
    old, page = written_by(large_and_tiny), tmp_path / "report.html"
    flags = ["-o", tmp_path / "fixed.pte", "--force"]
    report = modelwhy.json("fix", old, *flags, "--report", page)
    assert [method["name"] for method in report["methods"]] == ["forward", "tiny"]
    for method in report["methods"]:
        assert method["speedup"] > 0 and method["after"]["peak_bytes"] > 0
    assert report["after"]["peak_bytes"] == report["methods"][0]["after"]["peak_bytes"]
    assert page.read_text().count('"name":"peak memory"') == 2
    first_lines, table = modelwhy("fix", old, *flags).stdout.split("\n\n")[:2]
    assert "tiny" in first_lines and "must link" in " ".join(first_lines.split())
    assert "peak memory" in table


def with_fault(modelwhy, fault, *arguments):
    command = [f"{modelwhy.path}-faulty", "fix", *arguments, "--json"]
    variables = os.environ | {"MODELWHY_FAULT": fault}
    return json.loads(
        subprocess.run(command, capture_output=True, check=True, env=variables).stdout
    )


def test_a_slower_method_gives_an_unchanged_copy(modelwhy, tmp_path):
    old, new = written_by(large_and_tiny), tmp_path / "fixed.pte"
    report = with_fault(modelwhy, "slow-method", old, "-o", new, "--max-growth", "100MB")
    assert "tiny ran at" in report["unchanged_because"]
    assert new.read_bytes() == old.read_bytes()


def spelled_gelu(path):
    def layers(m, x):
        y = m.f(x) ** 3
        return m.g(y * 0.5 * (1 + torch.erf(y / 2**0.5)))

    program = program_of(layers, (torch.ones(64, 64),), f=nn.Linear(64, 64), g=nn.Linear(64, 8))
    write_program(program, path, delegate=False)


def test_a_pass_that_fails_the_check_is_found_and_left_out(modelwhy, tmp_path):
    old, new = written_by(spelled_gelu), tmp_path / "fixed.pte"
    report = with_fault(modelwhy, "wrong-fusion", old, "-o", new, "--no-time")
    (entry,) = report["left_out"]
    assert (entry["name"], entry["reason"]) == ("activations", "check")
    assert any("activations was left out" in note for note in report["notes"])
    assert set(stock.contents(new).kernels) == {"erf"}
    assert error_of(old, new, 64, 64) < 1e-5


def spelled_gelu_and_hardswish(path):
    def layers(m, x):
        y = m.f(x)
        y = m.f(y * F.relu6(y + 3) / 6)
        return m.g(y * 0.5 * (1 + torch.erf(y / 2**0.5)))

    program = program_of(layers, (torch.ones(64, 64),), f=nn.Linear(64, 64), g=nn.Linear(64, 8))
    write_program(program, path, delegate=False)


def test_a_pass_is_kept_only_from_the_op_where_it_fails(modelwhy, tmp_path):
    old, new = written_by(spelled_gelu_and_hardswish), tmp_path / "fixed.pte"
    report = with_fault(modelwhy, "wrong-fusion", old, "-o", new, "--no-time")
    (entry,) = report["left_out"]
    (op,) = entry["ops"]
    assert entry["name"] == "activations" and op.startswith("mul at instruction")
    assert any(f"activations was left out for {op}." in note for note in report["notes"])
    contents = stock.contents(new)
    assert (contents.count("Hardswish"), contents.count("erf")) == (1, 1)
    assert error_of(old, new, 64, 64) < 1e-5


def filter_from_input(path):
    def layer(m, x):
        return F.conv2d(x, x[:, :, :9, :9].repeat(16, 1, 1, 1)).relu()

    write_program(program_of(layer, (torch.ones(1, 8, 48, 48),)), path)


def test_a_costly_op_that_stays_has_its_reason(modelwhy, tmp_path):
    old, _, report = repaired(modelwhy, filter_from_input, tmp_path)
    reason = "its weight is not stored in the file"
    (entry,) = report["declined"]
    assert entry.pop("share") > 0.5
    names = {"method": "forward", "op": "convolution", "name": "convolutions"}
    assert entry == names | {"count": 1, "reason": reason}
    assert any(reason in note for note in report["notes"])
    finding = modelwhy.json("explain", old, "--no-run")["findings"][0]
    assert finding["message"].endswith(f"`fix` leaves convolution (1 op), because {reason}.")


def test_another_backends_file_gains_xnnpack_only_on_request(modelwhy, tmp_path):
    _, new, report = repaired(modelwhy, write_with_other_delegate, tmp_path, "--force")
    assert report["needs"]["backends"] == [] and not stock.payloads(new, "XnnpackBackend")
    assert any("--allow backends" in note for note in report["notes"])
    flags = "--force", "--allow", "backends"
    _, new, report = repaired(modelwhy, write_with_other_delegate, tmp_path, *flags)
    assert report["needs"]["backends"] == ["XnnpackBackend"]
    assert stock.payloads(new, "XnnpackBackend")


def test_a_repair_says_when_it_ran_without_a_sandbox(modelwhy, vocoder, tmp_path):
    command = "fix", vocoder, "-o", tmp_path / "fixed.pte", "--no-time"
    report = modelwhy.json(*command, env=os.environ | preloading.without_sandbox())
    assert report["unconfined"] and any(report["unconfined"] in note for note in report["notes"])
    assert modelwhy.json(*command)["unconfined"] is None
