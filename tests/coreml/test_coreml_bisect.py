"""`bisect` and `fix --tune` on a package, against the stand-in for coremltools."""

import json
import subprocess
import sys

import functions
import numpy as np
import pytest
import symptoms
from converting import conv, linear, mb, model, tensor, weights
from mac_stand_in import Mac
from torch_mil import Package

SECRET = np.float16(0.4321)


def write_chain(folder, planted):
    """1,000 ops with skip connections, and the planted types at their places."""

    def body(x):
        earlier = x
        for place in range(1000):
            if place in dict(planted):
                x = getattr(mb, dict(planted)[place])(x=x)
            elif place % 10 == 0:
                x = earlier = mb.conv(x=x, weight=np.full((4, 4, 3, 3), SECRET), pad_type="same")
            else:
                x = mb.add(x=x, y=earlier) if place % 10 == 7 else mb.relu(x=x)
        return x

    model(body, tensor(1, 4, 8, 8)).save(str(folder / "model.mlpackage"))


@pytest.fixture
def mac(modelwhy, tmp_path):
    return Mac(modelwhy, tmp_path / "mac")


def on_mac(mac, command, source, output, *flags, **script):
    mac.prepare(source, **script)
    return json.loads(
        mac.modelwhy(
            command, source, "-o", output, "--json", "--with-text", *flags, env=mac.env
        ).stdout
    )


@pytest.mark.parametrize(
    ("planted", "fault"),
    [
        (((613, "erf"),), "crash"),
        (((41, "erf"), (877, "atan")), "fail"),
        (((998, "erf"), (999, "atan")), "fail"),
    ],
)
def test_planted_culprits_are_found_among_a_thousand_ops(mac, built, tmp_path, planted, fault):
    source, output = built(write_chain, planted) / "model.mlpackage", tmp_path / "small.mlpackage"
    types = [op_type for _, op_type in planted]
    result = on_mac(mac, "bisect", source, output, faults={"load ALL": fault}, culprits=types)
    assert [(one["op"], one["type"]) for one in result["culprits"]] == [
        (f"#{at}", kind) for at, kind in planted
    ]
    assert result["ops"] == 1000 and result["loads"] == len(mac.events("load")) <= 30
    small = Package(output)
    assert [op.op_type for op in small.ops()] == types and small.run(small.example())


def test_a_hang_starts_from_the_suspects_and_no_weight_is_given_away(mac, tmp_path):
    def body(x):
        x = mb.conv(x=mb.relu(x=conv(x, 4)), weight=np.full((4, 4, 3, 3), SECRET), strides=[7, 7])
        return symptoms.repeated(lambda x: mb.relu(x=conv(x, 4)), 20)(x)

    source, output = tmp_path / "in.mlpackage", tmp_path / "small.mlpackage"
    model(body, tensor(1, 4, 64, 64)).save(str(source))
    result = on_mac(
        mac,
        "bisect",
        source,
        output,
        "--timeout",
        "2",
        faults={"load ALL": "hang"},
        culprits=["conv"],
    )
    assert result["hangs"] and result["loads"] == 3 and result["made_up_weights"]
    assert [one["op"] for one in result["culprits"]] == ["#2"]
    assert not any(
        SECRET.tobytes() * 4 in file.read_bytes() for file in output.rglob("*") if file.is_file()
    )


def test_each_function_is_tried_and_only_one_is_written(mac, built, tmp_path):
    source, output = built(functions.write) / "model.mlpackage", tmp_path / "small.mlpackage"
    faults = {"load ALL long": "fail", "load ALL None": "fail"}  # a lone function has no name
    result = on_mac(mac, "bisect", source, output, faults=faults, culprits=["cumsum"])
    assert result["method"] == "long" and [one["type"] for one in result["culprits"]] == ["cumsum"]
    assert list(Package(output).functions) == ["long"]
    assert sum(file.stat().st_size for file in output.rglob("*")) < 0.05 * functions.SHARED_BYTES
    well = on_mac(mac, "bisect", source, tmp_path / "never.mlpackage")
    assert (
        well["symptom"] is None
        and well["loads"] == 2
        and not (tmp_path / "never.mlpackage").exists()
    )


def test_without_a_mac_it_writes_parts_and_a_script_that_loads_them(modelwhy, mac, built, tmp_path):
    source = built(write_chain, ((613, "erf"),)) / "model.mlpackage"
    for _ in range(2):  # the second replaces the first
        result = modelwhy.json("bisect", source, "-o", tmp_path / "parts.mlpackage")
    assert result["symptom"] is None and result["output"] == str(tmp_path / "parts")
    parts = [
        Package(tmp_path / "parts" / f"part-{n + 1}.mlpackage") for n in range(len(result["parts"]))
    ]
    assert sum(len(part.ops()) for part in parts[-8:]) == 1000
    mac.prepare(source, faults={"load ALL": "hang"}, culprits=["erf"])
    command = [sys.executable, tmp_path / "parts/load_parts.py", "2"]
    lines = subprocess.run(
        command, env=mac.env, capture_output=True, text=True, check=False
    ).stdout.splitlines()
    assert ["did not load in 2 s" in line for line in lines[:-1]] == [
        "erf" in part.census() for part in parts
    ]


@pytest.fixture
def transformer(tmp_path):
    made = model(
        lambda x: mb.add(x=linear(symptoms.stock_block(x, 2), 16), y=weights(16)), tensor(1, 8, 16)
    )
    made.save(str(tmp_path / "in.mlpackage"))
    return tmp_path / "in.mlpackage"


@pytest.mark.parametrize(
    ("script", "kept"),
    [
        ({"faster_with": {"einsum": 4}}, ["channels-first"]),
        ({"faster_with": {"einsum": 0.25}}, []),
        (
            {"faster_with": {"einsum": 4}, "faults": {"load ALL": "fail"}, "culprits": ["einsum"]},
            [],
        ),
    ],
)
def test_tuning_keeps_a_form_only_if_the_mac_runs_it_faster(
    mac, transformer, tmp_path, script, kept
):
    result = on_mac(
        mac,
        "fix",
        transformer,
        tmp_path / "out.mlpackage",
        "--tune",
        "--compute-units",
        "all",
        **script,
    )
    trials = result["coreml"]["trials"]
    assert [one["passes"] for one in trials] == [[], ["channels-first"]]
    assert [one["passes"] for one in trials if one["kept"]] == [kept]
    assert ("einsum" in Package(tmp_path / "out.mlpackage").census()) == bool(kept)


def test_tuning_avoids_compute_units_that_fail(mac, transformer, tmp_path):
    faults = {f"load {units}": "fail" for units in ("ALL", "CPU_AND_NE", "CPU_ONLY")}
    result = on_mac(mac, "fix", transformer, tmp_path / "out.mlpackage", "--tune", faults=faults)
    assert [one["compute_units"] for one in result["coreml"]["trials"] if one["kept"]] == [
        "cpu-gpu"
    ]
    assert "failed in its first-load" in result["text"]


def test_tuning_needs_a_mac(refusal, transformer, tmp_path):
    assert "needs a Mac" in refusal("fix", transformer, "-o", tmp_path / "out.mlpackage", "--tune")


def test_flexible_inputs_are_cut_at_their_default_shape(mac, pytestconfig, tmp_path):
    source, output = pytestconfig.rootpath / "examples/upscaler.mlpackage", tmp_path / "s.mlpackage"
    on_mac(mac, "bisect", source, output, faults={"load ALL": "fail"}, culprits=["max_pool"])
    (pool,) = Package(output).ops()
    assert pool.op_type == "max_pool" and pool.x.shape == (1, 24, 512, 512)
