"""Each remedy is followed with ExecuTorch's own exporter and runtime, and its finding then goes.

A remedy for a build cannot be followed here; its names are checked against ExecuTorch's.
"""

import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import causes
import pytest
import recording
import stock
import torch
from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401 (it registers kernels)
from executorch.runtime import Runtime
from export_cache import ROOT
from remedies import CASES, CHAIN, IMAGE
from scripted import Script, error_between_files

# The rule and the words of the advice, for each test in this file or in test_unchanged_input.py.
FOLLOWED = [(case.rule, case.words) for case in CASES.values()]
FOLLOWED.append(("unchanged-input", "pass the results in as inputs"))
# Rules whose remedies are tested beside their other tests.
ELSEWHERE = {
    "high-peak": "test_memory.py",
    "busy-device": "test_busy_device.py",
    "gpu-copies": "test_vulkan_findings.py",
    "gpu-layout-changes": "test_vulkan_findings.py",
    "padded-length": "test_padding.py",
    "slow-int8": "test_quantizing.py",
}


def follows(rule, words):
    FOLLOWED.append((rule, words))
    return pytest.mark.parametrize("remedy", [(rule, words)], ids=[rule])


def found_in(modelwhy, *arguments):
    findings = modelwhy.json("explain", *arguments, "--no-run")["findings"]
    return {finding["id"]: finding for finding in findings}


def advised(modelwhy, remedy, *arguments):
    """The finding, which must give this remedy itself or in its rule."""
    rule, words = remedy
    finding = found_in(modelwhy, *arguments)[rule]
    assert words in finding["advice"] or words in general_remedy(modelwhy, rule)
    return finding


def general_remedy(modelwhy, rule):
    (doc,) = [doc for doc in modelwhy.json("rules")["rules"] if doc["id"] == rule]
    return doc["remedy"]


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_remedy_in_the_source(modelwhy, case):
    slow = case.slow.path()
    finding = found_in(modelwhy, slow)[case.rule]
    assert case.words in finding["advice"]
    cured = case.cured(finding["code"])
    assert case.rule not in found_in(modelwhy, cured.path())
    if case.runs:
        error = error_between_files(slow, cured.path(), case.slow.make_inputs, cured.make_inputs)
        assert error <= case.tolerance


BY_FIX = {
    ("duplicate-weights", "repair the file with `modelwhy fix`"): Script(
        "out = F.linear(e(ids), e.weight)",
        "ids=torch.randint(999, (1, 4))",
        "e=nn.Embedding(999, 64)",
    ),
    ("slow-node", "`modelwhy fix` widens"): Script("out = c(x)", IMAGE, "c=nn.Conv2d(16, 3, 3)"),
    ("split-graph", "`modelwhy fix` joins calls"): CASES["call_for_each_op"].slow,
    ("undelegated-op", "Use `modelwhy fix` for 1 upsample_nearest2d"): replace(
        CHAIN, forward="out = F.interpolate(x, scale_factor=2)", inputs=IMAGE
    ),
}
FOLLOWED += BY_FIX


@pytest.mark.parametrize("remedy", BY_FIX, ids=lambda remedy: remedy[0])
def test_remedy_by_fix(modelwhy, tmp_path, remedy):
    script, new = BY_FIX[remedy], tmp_path / "fixed.pte"
    assert advised(modelwhy, remedy, script.path())["fixable"]
    modelwhy("fix", script.path(), "-o", new, "--no-time")
    assert remedy[0] not in found_in(modelwhy, new)
    assert error_between_files(script.path(), new, script.make_inputs, script.make_inputs) < 1e-5


def test_an_op_without_a_form_gets_no_promise(modelwhy):
    finding = found_in(modelwhy, Script("out = x.sinh()", IMAGE).path())["undelegated-op"]
    assert finding["advice"] == "No faster form is known for 1 sinh."


# Its next token depends on all earlier ones, so a cache that was lost would show.
LANGUAGE_MODEL = Script(
    "cache[positions] = e(tokens)[0]\n"
    "seen = (torch.arange(32) <= positions[-1:])[:, None]\n"
    "out = head((cache * seen).sum(0, True).sin())",
    "tokens=torch.tensor([[3]]), positions=torch.tensor([0])",
    "e=nn.Embedding(26, 16), head=nn.Linear(16, 26), cache=torch.zeros(32, 16)",
    "limits = dict(get_max_seq_len=31, get_max_context_len=32, use_kv_cache=True)\n"
    "limits['get_eos_ids'] = [99]\n"
    "lowering = dict(constant_methods={**limits, 'enable_dynamic_shape': False})",
)


@follows("one-token-prefill", '"enable_dynamic_shape": True')
def test_dynamic_length_works_with_the_text_runner(modelwhy, tmp_path, remedy):
    import tokenizers
    from executorch.extension.llm.runner import GenerationConfig, TextLLMRunner

    advised(modelwhy, remedy, LANGUAGE_MODEL.path())
    cured = replace(
        LANGUAGE_MODEL,
        inputs="tokens=torch.tensor([[3, 4, 5]]), positions=torch.arange(3)",
        export=LANGUAGE_MODEL.export.replace("'enable_dynamic_shape': False", remedy[1])
        + "\nn = torch.export.Dim('n', max=31)\ndynamic = ({1: n}, {0: n})",
    )
    assert remedy[0] not in found_in(modelwhy, cured.path())

    letters = {chr(ord("a") + i): i for i in range(26)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(letters, []))
    tokenizer.save(str(tmp_path / "tokenizer.json"))

    def generated(script):
        pieces, config = [], GenerationConfig(echo=False, max_new_tokens=12, temperature=0)
        runner = TextLLMRunner(str(script.path()), str(tmp_path / "tokenizer.json"))
        runner.generate("prompt", config, pieces.append)
        return pieces

    text = generated(LANGUAGE_MODEL)
    assert len(set(text)) > 3 and generated(cured) == text


@follows("dtype-round-trip", "Decompose attention into `bmm` and `softmax`")
def test_cortex_m_quantizes_attention_only_in_parts(modelwhy, remedy):
    """The backend cannot be imported without Arm's packages, so its table of ops is read."""
    advised(modelwhy, remedy, causes.path_of("cortex_m_attention"))
    table = (stock.WHEEL / "backends/cortex_m/quantizer/quantizer_support.py").read_text()
    assert "aten.bmm.default" in table and "aten.softmax.int" in table
    assert "scaled_dot_product_attention" not in table


def run_python(code, **names):
    """In a new process, since XNNPACK's caches last as long as one."""
    lines = ["import torch", "from executorch.runtime import Runtime"]
    lines += [f"{name} = {str(value)!r}" for name, value in names.items()]
    command = [sys.executable, "-c", "\n".join([*lines, code])]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@follows("repeated-packing", "weight_cache_enabled")
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_weight_cache_packs_once(modelwhy, remedy):
    """The file stays the same, so the finding does too. Twelve nodes share a weight of 4 MB."""
    path = causes.path_of("recurrent_layer")
    advised(modelwhy, remedy, path)

    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    before = resident_bytes()
    options = {"XnnpackBackend": {remedy[1]: True}}
    method = Runtime.get().load_program(path, backend_options=options).load_method("forward")
    assert resident_bytes() - before < 25e6  # of the 50 MB that the finding gives
    assert stock.largest_error(stock.load(path), method, [[torch.randn(1, 1024)]]) == 0


@pytest.fixture
def slow_load(stack, stack_dump, tmp_path):
    """A model, and a recording of it in which the load takes 4 s."""

    def duration(_, call):
        return 4000 if call is None else 1

    return stack, recording.retimed(stack_dump, tmp_path / "slow.etdump", duration)


@follows("slow-load", "give these options to the load itself")
def test_packed_weights_last_between_launches(modelwhy, slow_load, tmp_path, remedy):
    code, cache = advised(modelwhy, remedy, *slow_load)["code"], tmp_path / "packed"
    inputs = [torch.ones(1, 64, 256)]

    def launch():
        result = "\nprint(method.execute([torch.ones(1, 64, 256)])[0].sum().item())"
        return float(run_python(code + result, path=slow_load[0], cache_path=cache).split()[-1])

    expected = stock.load(slow_load[0]).execute(inputs)[0].sum().item()
    assert launch() == pytest.approx(expected, rel=1e-4)
    # Other results from a damaged file show that the next launch packs nothing itself.
    with cache.open("r+b") as file:
        file.seek(100_000)
        file.write(bytes(2_000_000))
    assert launch() != pytest.approx(expected, rel=1e-2)
    assert "LoadBackendOptionsMap" in code
    header = (stock.WHEEL / "include/executorch/extension/module/module.h").read_text()
    assert re.search(r"load\(\s*const LoadBackendOptionsMap&", header)


@follows("slow-load", "--load read,map --weight-cache off,on")
def test_ways_to_load_can_be_compared(modelwhy, slow_load, remedy):
    advised(modelwhy, remedy, *slow_load)
    profile = modelwhy.json("profile", causes.path_of("mlp"), *remedy[1].split())
    assert len(profile["variants"]) == 4


@follows("time-outside-model", "give the stacks to `explain`")
def test_stacks_show_the_time_outside_the_model(modelwhy, stack, stack_dump, tmp_path, remedy):
    advised(modelwhy, remedy, stack, stack_dump, "--wall", "1000s", "--calls", 6)
    stacks = tmp_path / "app.folded"
    stacks.write_text(
        "main;resize_image 900\nmain;executorch::runtime::Method::execute;xnn_run_operator 100\n"
    )
    assert "resize_image" in modelwhy("explain", stacks).stdout


@follows("too-many-threads", "_unsafe_reset_threadpool")
def test_the_pool_can_be_made_smaller(modelwhy, remedy):
    """Our runner makes that very call to ExecuTorch's library."""
    rule, words = remedy
    assert words in general_remedy(modelwhy, rule)
    assert f"get_threadpool()->{words}(" in (ROOT / "runner/main.cpp").read_text()
    result = modelwhy.json("explain", causes.path_of("mlp"), "--threads", 1)
    assert result["measurement"]["threads"] == 1
    assert rule not in [finding["id"] for finding in result["findings"]]


def source_of_rules(*folders):
    """With each run of string literals joined."""
    paths = [path for folder in folders for path in (ROOT / "src/rules" / folder).glob("*.cpp")]
    text = "\n".join(path.read_text() for path in paths)
    return re.sub(r'(?<!\\)"\s*\n\s*"', "", text).replace('\\"', '"')


@follows("slow-runtime", "optimized kernels")
def test_build_options_are_executorchs(modelwhy, remedy):
    from presets import is_accepted

    assert remedy[1] in general_remedy(modelwhy, remedy[0])
    flags = set(re.findall(r"-DEXECUTORCH_\w+=ON", source_of_rules("executorch", "runtime")))
    assert "-DEXECUTORCH_BUILD_KERNELS_OPTIMIZED=ON" in flags
    assert all(is_accepted([flag]) for flag in flags)


def test_every_rule_has_its_remedy_followed(modelwhy):
    rules = {doc["id"] for doc in modelwhy.json("rules")["rules"] if doc["format"] == "ExecuTorch"}
    for rule in rules & ELSEWHERE.keys():
        assert f'"{rule}"' in Path(__file__).with_name(ELSEWHERE[rule]).read_text()
    assert rules - ELSEWHERE.keys() == {rule for rule, _ in FOLLOWED}


def test_every_remedy_is_followed():
    remedies = re.findall(r'Remedy k\w+\{\s*"(.*)"[,}]', source_of_rules("executorch"))
    assert len(remedies) > 30
    assert [text for text in remedies if not any(words in text for _, words in FOLLOWED)] == []
    assert not re.search(r'advice \+?=\s*"', source_of_rules("executorch")), "name it as a Remedy"
