"""The check can fail: a build of modelwhy that makes one mistake must refuse its own repair."""

import dataclasses
import json
import os
import subprocess
import sys

import pytest
import stock
import torch
import torch.nn.functional as F
from exporting import Net, Recipe, exported, write_program, written_by
from random_programs.memory import verify_plan

LAYER = {"w": (8, 8), "b": (8,)}
WIDE_LAYER = {"w": (8, 64), "b": (8,)}


def cube(m, x):
    y = F.linear(x.transpose(0, 1), m.w, m.b)
    return y.tanh(), y.sigmoid()


def layer(m, x):
    return F.linear(x, m.w, m.b)


def logarithm_first(m, x):
    return F.linear(x.log(), m.w, m.b)  # a row with a negative number becomes NaNs


def ring(m, x):
    """What is written now is read only eight calls later."""
    oldest = m.rows[0] * 2
    m.rows.copy_(torch.cat([m.rows[1:], x[None] * 3]))
    return oldest


def cache_read_at_its_position(m, row, position):
    m.rows[position] = row
    return m.rows[position] * 2


def attention(m, q, mask):
    return torch.ops.aten._safe_softmax(q @ q.T + mask, -1)


def unit_rows(m, x):
    return x * ((x * x).mean(-1, keepdim=True) + 1e-12).rsqrt()


def heads(m, x):
    return x.tanh().view(-1, 2, 4).sigmoid()


def plain(function, *inputs, **options):
    return Recipe(function, inputs, delegate=False, **options)


CUBE = plain(cube, (8, 8, 8), members=LAYER)
RING = plain(ring, (4,), buffers={"rows": (8, 4)})
CACHE = plain(
    cache_read_at_its_position, (1, 4), lambda _: torch.tensor([3]), buffers={"rows": (8, 4)}
)
FAULTS = [
    ("wrong-axis", CUBE, "differs by"),
    ("dropped-bias", plain(layer, (4, 64), members=WIDE_LAYER), "differs by"),
    ("dropped-bias", plain(logarithm_first, (1, 64), members=WIDE_LAYER), "differs"),
    ("swapped-outputs", CUBE, "differs by"),
    ("same-memory", CUBE, "overlap in memory"),
    ("overlapping-memory", CUBE, "overlap in memory"),
    ("outside-arena", CUBE, "outside its arena"),
    ("stale-state", RING, "does not write the same states"),
    ("wrong-state", RING, "with its states as further outputs"),
    ("stale-cache", CACHE, "does not write the same states"),
    ("unguarded-softmax", plain(attention, (6, 8), (6, 6)), "differs by inf"),
    ("dropped-epsilon", plain(unit_rows, (4, 16)), "(all zeros) differs by inf"),
    ("frozen-size", plain(heads, (0, 8), dynamic=((0,),)), "failed its check"),
]


@pytest.fixture
def faulty_fix(modelwhy, tmp_path):
    def fix(model, fault, *flags):
        command = [modelwhy.path.with_name("modelwhy-faulty"), "fix", model, "--no-time", "--force"]
        return subprocess.run(
            [*command, "-o", tmp_path / "fixed.pte", *flags],
            env=os.environ | ({"MODELWHY_FAULT": fault} if fault else {}),
            capture_output=True,
            text=True,
            check=False,
        )

    return fix


def assert_refused(faulty_fix, folder, model, fault, cause, *flags):
    result = faulty_fix(model, fault, *flags)
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    (line,) = result.stderr.splitlines()
    assert str(model) in line and cause in line
    assert not list(folder.iterdir())
    sound = faulty_fix(model, None, "--json")  # so the fault was the cause
    assert sound.returncode == 0 and json.loads(sound.stdout)["left_out"] == []


@pytest.mark.parametrize(
    ("fault", "recipe", "cause"), FAULTS, ids=[f"{f}-{r.function.__name__}" for f, r, _ in FAULTS]
)
def test_fault_is_refused(faulty_fix, tmp_path, fault, recipe, cause):
    assert_refused(faulty_fix, tmp_path, exported(recipe), fault, cause)


def beside_a_filler(outputs, _):
    return [F.pad(y, (0, 1), value=-1e9) for y in outputs]


def beside_a_quantized_output(outputs, extra):
    ops, steps = torch.ops.quantized_decomposed, (0.05, 0, -128, 127, torch.int8)
    return [*outputs, ops.dequantize_per_tensor(ops.quantize_per_tensor(extra, *steps), *steps)]


def only_at_size_1(outputs, extra):
    is_single = (extra == extra).sum() == 1
    return [torch.where(is_single, y, torch.zeros_like(y)) for y in outputs]


def hidden(name, disguise):
    """A recipe of FAULTS, with one more input, whose outputs pass through `disguise`."""
    recipe = next(r for _, r, _ in FAULTS if r.function.__name__ == name)

    def function(m, *inputs):
        outputs = recipe.function(m, *inputs[:-1])
        return tuple(disguise(outputs if isinstance(outputs, tuple) else [outputs], inputs[-1]))

    function.__name__ = function.__qualname__ = f"{name}_{disguise.__name__}"
    axes = recipe.dynamic or ((),) * len(recipe.inputs)
    return dataclasses.replace(
        recipe, function=function, inputs=(*recipe.inputs, (0,)), dynamic=(*axes, (0,))
    )


@pytest.mark.parametrize("disguise", [beside_a_filler, beside_a_quantized_output, only_at_size_1])
@pytest.mark.parametrize(
    ("fault", "name"),
    [*((f, r.function.__name__) for f, r, _ in FAULTS), ("shifted-bias", "layer")],
)
def test_hidden_fault_is_refused(faulty_fix, tmp_path, fault, name, disguise):
    model = exported(hidden(name, disguise))
    assert_refused(faulty_fix, tmp_path, model, fault, "failed its check")


def write_beside_a_quantized_method(path):
    quantized = Recipe(layer, ((4, 64),), WIDE_LAYER, quantize="static")
    methods = {
        "coarse": quantized.program(),
        "fine": plain(layer, (4, 64), members=WIDE_LAYER).program(),
    }
    write_program(methods, path)


def test_a_quantized_method_loosens_no_other(faulty_fix, tmp_path):
    model = written_by(write_beside_a_quantized_method)
    assert_refused(faulty_fix, tmp_path, model, "shifted-bias", "the limit is 0.0001")


def write_two_scales(path):
    """The two weights have the same int8 bytes, and other scales."""
    weight, example = torch.randn(512, 256), (torch.randn(64, 256),)
    programs = {}
    for name, factor in ("forward", 1), ("scaled", 0.125):
        linear = torch.nn.Linear(256, 512, bias=False)
        linear.weight.data = weight * factor
        programs[name] = torch.export.export(linear, example)
    write_program(programs, path)


def test_a_fault_that_needs_the_weight_cache_is_seen(faulty_fix, tmp_path):
    model, flags = written_by(write_two_scales), ("--allow", "int8", "--json")
    (left_out,) = json.loads(faulty_fix(model, "names-by-bytes", *flags).stdout)["left_out"]
    assert left_out["name"] == "int8" and "with the weight cache on" in left_out["cause"]
    assert json.loads(faulty_fix(model, None, *flags).stdout)["left_out"] == []


def beside_chaos(m, x, y):
    return torch.cat([F.linear(x, m.first, m.bias).flatten() / 8, chaotic(m, y).flatten()])


def test_a_noisy_part_of_an_output_excuses_no_other(faulty_fix, tmp_path):
    members = {"first": (8, 64), "bias": (8,), "w": (24, 24), "b": (24,)}
    model = exported(plain(beside_chaos, (16, 64), (4, 24), members=members))
    assert_refused(faulty_fix, tmp_path, model, "shifted-bias", "differs by")


def image(m, x):
    return (layer(m, x) * 20 + 128).clamp(0, 255).to(torch.uint8)


def test_an_image_may_be_a_step_off_and_no_more(faulty_fix, tmp_path):
    recipe = Recipe(image, ((256, 64),), WIDE_LAYER)
    model = exported(recipe)
    assert_refused(faulty_fix, tmp_path, model, "dropped-bias", "differs by")
    assert faulty_fix(model, "shifted-bias").returncode == 0
    old, new = (stock.load(path) for path in (model, tmp_path / "fixed.pte"))
    calls = [recipe.make_inputs() for _ in range(30)]  # each moves about one pixel
    assert max((old.execute(x)[0].int() - new.execute(x)[0].int()).abs().max() for x in calls) == 1


def near_twins(m, x):
    return x.tanh(), x.tanh() * 1.01


def test_a_fault_in_the_checks_own_programs_is_not_taken_for_noise(faulty_fix, tmp_path):
    model = exported(plain(near_twins, (4, 8)))
    assert_refused(faulty_fix, tmp_path, model, "always-swapped", "differs by 0.01")


def test_a_small_fault_is_not_taken_for_rounding(faulty_fix, tmp_path):
    model = exported(plain(layer, (4, 64), members=WIDE_LAYER))
    assert_refused(faulty_fix, tmp_path, model, "shifted-bias", "differs by 0.000")


def chaotic(m, x):
    for _ in range(5):  # each magnifies a difference over three times
        x = F.linear(x, m.w, m.b).sin()
    return x


def test_rounding_that_a_model_magnifies_is_no_fault(modelwhy, tmp_path):
    model = exported(plain(chaotic, (16, 24), members={"w": (24, 24), "b": (24,)}))
    call = "fix", model, "-o", tmp_path / "fixed.pte", "--no-time", "--force"
    strict = modelwhy.json(*call, "--tolerance", "1e-4", may_drop_pass=True)
    assert "the limit is 0.0001" in str(strict["left_out"])
    report = modelwhy.json(*call)
    assert report["left_out"] == []
    assert 1e-4 < report["max_error"] <= min(report["tolerance"], 1e-3)
    assert any("magnifies rounding" in note for note in report["notes"])


def test_no_tolerance_excuses_a_memory_plan(faulty_fix, tmp_path):
    model = exported(CUBE)
    assert_refused(faulty_fix, tmp_path, model, "same-memory", "overlap", "--tolerance", "1e6")


def write_shared_state(path):
    from executorch import exir
    from executorch.exir.passes import MemoryPlanningPass

    def store(m, x):
        m.kept.copy_(x.tanh())
        return x * 2

    methods = {"fetch": lambda m, x: m.kept * x, "store": store}
    programs = {
        name: torch.export.export(Net(function, {}, {"kept": (4,)}), (torch.ones(4),))
        for name, function in methods.items()
    }
    config = exir.ExecutorchBackendConfig(
        memory_planning_pass=MemoryPlanningPass(share_mutable_buffers=True)
    )
    path.write_bytes(exir.to_edge(programs).to_executorch(config).buffer)


def test_state_that_only_another_method_reads(faulty_fix, tmp_path):
    model = written_by(write_shared_state)
    assert_refused(faulty_fix, tmp_path, model, "wrong-state", "states as further outputs")


def causal_attention(m, x):
    y = x.tanh()
    return torch.ops.llama.custom_sdpa(y, y, y, 0, None, 0.0, True).sigmoid()


def causal_attention_in_fp16(m, x):
    """The bundled runner has no stand-in for this type."""
    y = x.tanh().half()
    return torch.ops.llama.custom_sdpa(y, y, y, 0, None, 0.0, True).float().sigmoid()


def test_a_file_with_custom_ops_is_run_whole(faulty_fix, tmp_path, monkeypatch):
    from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401

    monkeypatch.setenv("MODELWHY_PYTHON", sys.executable)
    for function, in_python in (causal_attention, False), (causal_attention_in_fp16, True):
        result = faulty_fix(exported(plain(function, (1, 6, 2, 8))), "wrong-custom-flag")
        assert result.returncode == 1 and "differs by" in result.stderr
        assert ("run whole on your executorch package" in result.stderr) == in_python
    assert not list(tmp_path.iterdir())


def test_shipped_executable_has_no_faults_to_ask_for(modelwhy):
    assert b"MODELWHY_FAULT" not in modelwhy.path.read_bytes()
    assert b"MODELWHY_FAULT" in modelwhy.path.with_name("modelwhy-faulty").read_bytes()


def never_a_number(m, x):
    return (-x.abs() - 1).log() * 2


def test_outputs_that_are_always_nan_prove_nothing(refusal, tmp_path):
    model = exported(plain(never_a_number, (4,)))
    line = refusal("fix", model, "-o", tmp_path / "fixed.pte", "--force", status=1)
    assert "only NaNs" in line and not list(tmp_path.iterdir())


def test_independent_verifier_sees_a_bad_plan(modelwhy, tmp_path):
    from executorch.exir._serialize._program import deserialize_pte_binary
    from random_programs.memory import verify_program

    new = tmp_path / "fixed.pte"
    modelwhy("fix", exported(RING), "-o", new, "--no-time", "--force")
    verify_plan(new)
    for shift, problem in (4, "overwritten"), (1 << 20, "outside its arena"):
        program = deserialize_pte_binary(new.read_bytes()).program
        (plan,) = program.execution_plan
        state, result = (plan.values[i].val.allocation_info for i in (0, plan.outputs[0]))
        result.memory_offset_low = state.memory_offset_low + shift
        with pytest.raises(AssertionError, match=problem):
            verify_program(program)
