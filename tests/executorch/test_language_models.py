"""Prompts in one call, attention over the filled cache, and tokens a second."""

import json
import subprocess
import sys

import modelwhy as api
import pytest
import stock
import torch
import torch.nn.functional as F
from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401
from exporting import write_program, written_by
from language_models import ROUTES, checkpoint_of, export_of, loaded

CONTEXT = 160
ONE_TOKEN = ("transformers", "export_llm-static")
# optimum-executorch needs packages of its own.
EXPORTS = [
    pytest.param(
        family,
        route,
        marks=[pytest.mark.long] * (family == "qwen3" or "optimum" in route),
    )
    for family in ("llama", "qwen3")
    for route in ROUTES
]


@pytest.fixture(autouse=True)
def built_executable(modelwhy, monkeypatch):
    monkeypatch.setenv("MODELWHY", str(modelwhy.path))


def last_scores(method, tokens, first):
    """After these tokens, in as few calls as the method takes."""
    most, positions = (method.metadata.input_tensor_meta(i).sizes()[-1] for i in (0, 1))
    for at in range(0, len(tokens), most):
        chunk = tokens[at : at + most]
        places = torch.arange(len(chunk) if positions > 1 else 1) + first + at
        scores = method.execute([chunk[None], places])[0]
    return scores.flatten(0, -2)[-1].clone()


def passes_in(report):
    return {one["name"] for one in report["passes"]}


@pytest.mark.parametrize(("family", "route"), EXPORTS)
def test_each_route_is_diagnosed_and_repaired(modelwhy, tmp_path, family, route):
    old, new = export_of(family, route, CONTEXT), tmp_path / "new.pte"
    findings = {one["id"]: one for one in modelwhy.json(old, "--no-run")["findings"]}
    assert ("one-token-prefill" in findings) == (route in ONE_TOKEN)
    is_fused = route.endswith(("fused", "8da4w"))
    assert not (is_fused and "unfused-attention" in findings)
    if route in ONE_TOKEN:
        assert findings["one-token-prefill"]["fix_flags"] == "--allow methods"

    flags = "--allow", "methods,kernels", "--no-time", "--force"
    report = modelwhy.json("fix", old, "-o", new, *flags, env={"MODELWHY_PYTHON": "none"})
    assert report["checked_whole"] and not report["left_out"] and not report["faults"]
    assert ("prefill" in passes_in(report)) == (route in ONE_TOKEN)
    assert ("filled-cache" in passes_in(report)) != is_fused, report["notes"]

    torch.manual_seed(0)
    tokens = torch.randint(999, (CONTEXT - 1,))
    methods = [stock.load(path) for path in (old, new)]
    torch_scores = loaded(checkpoint_of(family))(tokens[None]).logits[0].detach()
    for first, end in (0, 131), (131, 132), (132, CONTEXT - 1), (0, 1), (1, 17), (17, 18):
        before, after = (last_scores(method, tokens[first:end], first) for method in methods)
        assert stock.error_between(before, after) <= (3e-2 if "8da4w" in route else 1e-4)
        assert "8da4w" in route or stock.error_between(torch_scores[end - 1], after) <= 1e-4


def test_the_text_runner_is_told_and_a_prompt_past_the_cache_is_refused(modelwhy, tmp_path):
    old, new = export_of("llama", "transformers", CONTEXT), tmp_path / "new.pte"
    repair = api.fix(old, new, allow="methods", report=tmp_path / "report.html")
    (prefill,) = repair.prefills
    assert (prefill.tokens, prefill.serves_text_runner, repair.needs.kernels) == (128, True, [])
    before, after = repair.methods[0].before.generation, repair.methods[0].after.generation
    assert (before.prompt_calls, after.prompt_calls) == (CONTEXT // 2, 1)
    assert "tokens/s" in (tmp_path / "report.html").read_text()
    stated = {"enable_dynamic_shape": True, "get_max_seq_len": 128, "get_max_context_len": CONTEXT}
    assert {name: stock.load(new, name).execute([])[0] for name in stated} == stated
    with pytest.raises(RuntimeError):
        last_scores(stock.load(new), torch.arange(5), CONTEXT - 4)
    assert "one-token-prefill" not in [one.id for one in api.explain(new, run=False).findings]
    again = modelwhy.json(
        "fix", new, "-o", tmp_path / "again.pte", "--allow", "methods", "--no-time"
    )
    assert not again["prefills"] and not again["faults"]


def test_without_leave_a_method_takes_what_it_took(modelwhy, tmp_path):
    old, new = export_of("llama", "transformers", CONTEXT), tmp_path / "new.pte"
    report = modelwhy.json("fix", old, "-o", new, "--no-time")
    findings = (modelwhy.json(path, "--no-run")["findings"] for path in (old, new))
    found = [
        [one["fixable"] for one in side if one["id"] == "unfused-attention"] for side in findings
    ]
    assert found == [[True], []]
    assert "filled-cache" in passes_in(report) and not report["needs"]["kernels"]
    assert stock.load(new).metadata.input_tensor_meta(0).sizes() == (1, 1)
    # An app may skip a slot, or go back.
    calls = [[torch.tensor([[at]]), torch.tensor([at])] for at in (0, 15, 16, 159, 3, 40)]
    assert stock.largest_error(stock.load(old), stock.load(new), calls) <= 1e-5


def test_a_quantized_file_reads_a_prompt_as_it_does_its_tokens(modelwhy, tmp_path):
    old, new = export_of("llama", "transformers", CONTEXT), tmp_path / "new.pte"
    report = modelwhy.json("fix", old, "-o", new, "--allow", "methods,int8", "--no-time")
    assert {"int8", "prefill"} <= passes_in(report)
    tokens, method = torch.arange(50) * 7, stock.load(new)
    singly = [last_scores(method, tokens[at : at + 1], at) for at in range(50)][-1]
    assert stock.error_between(singly, last_scores(stock.load(new), tokens, 0)) <= 3e-2


class Windowed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(50, 32)
        self.register_buffer("cache", torch.zeros(1, 2, CONTEXT, 16))
        slots = torch.arange(CONTEXT)
        is_seen = (slots <= slots[:, None]) & (slots > slots[:, None] - 150)
        self.register_buffer("mask", torch.where(is_seen, 0.0, -torch.inf))

    def forward(self, token, position):
        x = self.table(token).view(1, 2, 1, 16)
        cache = self.cache.index_copy_(2, position, x)
        y = F.scaled_dot_product_attention(x, cache, cache, self.mask[position])
        return y.reshape(1, 32) @ self.table.weight.T


def write_windowed(path):
    torch.manual_seed(0)
    inputs = torch.tensor([[1]]), torch.tensor([0])
    write_program(torch.export.export(Windowed().requires_grad_(False), inputs), path)


def test_a_window_that_only_late_positions_have_is_kept(modelwhy, tmp_path):
    flags = "--allow", "methods,kernels", "--no-time", "--force"
    report = modelwhy.json("fix", written_by(write_windowed), "-o", tmp_path / "new.pte", *flags)
    assert not {"filled-cache", "prefill"} & passes_in(report) and not report["left_out"]
    assert any("a mask does not show each token" in note for note in report["notes"])


def write_tied(path):
    """A table of under 32 MB would be merged with its twin first."""

    class Tied(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.table, self.scale = torch.nn.Embedding(33_000, 256), torch.randn(256)

        def forward(self, tokens):
            return F.linear(self.table(tokens).tanh() * self.scale, self.table.weight)

    write_program(torch.export.export(Tied(), (torch.arange(200),)), path)


def test_a_scale_is_not_folded_into_a_tied_table(modelwhy, tmp_path):
    old, new = written_by(write_tied), tmp_path / "new.pte"
    modelwhy("fix", old, "-o", new, "--no-time")
    assert new.stat().st_size < 0.55 * old.stat().st_size


class Recurrent(torch.nn.Module):
    def __init__(self, is_dense):
        super().__init__()
        self.is_dense = is_dense
        self.table = torch.nn.Embedding(50, 32)
        self.layers = torch.nn.ModuleList(torch.nn.Linear(32, 32) for _ in range(4))

    def forward(self, token, states):
        x, after = self.table(token), []
        for layer, gate, state in zip(self.layers[:2], self.layers[2:], states, strict=True):
            y = x + state if self.is_dense else x
            after.append(state * gate(y).sigmoid() + layer(y))
            x = x + after[-1].tanh()
        return x @ self.table.weight.T, torch.stack(after)


def write_recurrent(path, is_dense=False):
    torch.manual_seed(0)
    inputs = torch.tensor([1]), torch.zeros(2, 1, 32)
    write_program(torch.export.export(Recurrent(is_dense), inputs), path)


def write_dense_recurrent(path):
    write_recurrent(path, is_dense=True)


def test_the_printed_lines_read_a_prompt_of_a_recurrence(modelwhy, tmp_path):
    old, new = written_by(write_recurrent), tmp_path / "new.pte"
    printed = modelwhy("fix", old, "-o", new, "--allow", "methods", "--no-time").stdout
    lines = printed[printed.index("  while ") :].split("\n\n")[0].splitlines()
    prompt, state, step = torch.arange(70) % 50, torch.randn(2, 1, 32), stock.load(old)
    names = {"prompt": prompt, "states": [state]}
    names |= {"step": stock.load(new), "prefill": stock.load(new, "prefill")}
    exec("\n".join(line[2:] for line in lines), names)
    for token in prompt:
        scores, state = step.execute([token[None].clone(), state])
    assert stock.error_between(scores, names["scores"]) <= 1e-5
    assert stock.error_between(state, names["states"][0]) <= 1e-5


def test_a_recurrence_whose_weights_wait_for_the_state_gets_no_method(modelwhy, tmp_path):
    flags = "-o", tmp_path / "new.pte", "--allow", "methods", "--no-time", "--force"
    report = modelwhy.json("fix", written_by(write_dense_recurrent), *flags)
    assert not report["prefills"] and any("needs the state" in note for note in report["notes"])


@pytest.mark.parametrize("route", ["export_llm-fused", "export_llm-8da4w"])
def test_the_stand_ins_agree_with_the_real_ops(modelwhy, tmp_path, route):
    from runner_client import Client

    path = export_of("llama", route, CONTEXT)
    method, runner = stock.load(path), Client([f"{modelwhy.path}-run"])
    runner.load([path])
    for first, count in (0, 9), (9, 1), (10, 100), (CONTEXT - 1, 1), (0, 2):
        inputs = [torch.arange(count)[None] * 3 + first, torch.tensor([first])]
        values = [
            {"type": 4, "sizes": [*x.shape], "dim_order": [*range(x.dim())], "bytes": x.nbytes}
            for x in inputs
        ]
        runner.ask("inputs", b"".join(x.numpy().tobytes() for x in inputs), values=values)
        runner.ask("call", count=1)
        ours = torch.frombuffer(bytearray(runner.ask("outputs")["bytes"]), dtype=torch.float32)
        error = stock.error_between(method.execute(inputs)[0].flatten(), ours)
        assert error <= (3e-2 if "8da4w" in route else 1e-5)
    runner.close()


def test_profile_compare_and_check_give_tokens_a_second(modelwhy, refusal, vocoder, tmp_path):
    single, fused = (export_of("llama", r, CONTEXT) for r in ("transformers", "export_llm-fused"))
    profile = api.profile(fused)
    assert any("stand-ins" in warning for warning in profile.model.warnings)
    speed = profile.generation
    assert speed.prompt_tokens_per_s == pytest.approx(1e3 * CONTEXT / 2 / speed.first_token_ms)
    assert [one.position for one in speed.positions] == [0, 40, 80, 159]
    assert speed.most_tokens_per_s > 0
    both = api.compare(single, fused).generation
    assert (both.before.prompt_calls, both.after.prompt_calls) == (CONTEXT // 2, 1)

    budget = tmp_path / "budget.toml"
    limits = "min_tokens_per_s = 1\nmin_prompt_tokens_per_s = 1000000000"
    budget.write_text(f"schema = 2\n[limits]\n{limits}")
    checked = modelwhy("check", single, "--budget", budget, "--json", status=1)
    passed = {one["key"]: one["passed"] for one in json.loads(checked.stdout)["limits"]}
    assert passed == {"min_tokens_per_s": True, "min_prompt_tokens_per_s": False}
    assert "not a language model" in refusal("check", vocoder, "--budget", budget)
    assert api.profile(vocoder).generation is None


PROMPTS = [
    "The capital of France is",
    "def fibonacci(n):",
    "Once upon a time, in a village by the sea, there lived an old fisherman who",
    "Explain why the sky is blue.",
    "1, 1, 2, 3, 5, 8, 13,",
]
# A process of its own, since the runner also prints each token.
GENERATE = """
import json, sys
from executorch.extension.llm.runner import GenerationConfig, TextLLMRunner
runner, texts = TextLLMRunner(sys.argv[1], sys.argv[2]), []
for prompt in sys.argv[4:]:
    runner.reset()
    texts.append([])
    settings = GenerationConfig(echo=False, max_new_tokens=64, temperature=0.0)
    runner.generate(prompt, settings, texts[-1].append)
json.dump(texts, open(sys.argv[3], "w"))
"""


@pytest.mark.long
def test_the_text_runner_generates_the_old_files_tokens(modelwhy, tmp_path):
    from transformers import AutoTokenizer

    old, new = export_of("smollm2", "transformers", 128), tmp_path / "new.pte"
    assert modelwhy.json("fix", old, "-o", new, "--allow", "methods", "--no-time")["prefills"]
    folder, saved = checkpoint_of("smollm2"), tmp_path / "texts.json"
    command = [sys.executable, "-c", GENERATE, new, folder / "tokenizer.json", saved, *PROMPTS]
    subprocess.run(command, check=True, capture_output=True)
    tokenizer, method = AutoTokenizer.from_pretrained(folder), stock.load(old)
    for prompt, pieces in zip(PROMPTS, json.loads(saved.read_text()), strict=True):
        tokens = tokenizer(prompt).input_ids
        count, done = len(tokens), 0
        while len(tokens) < count + 64:
            scores, done = last_scores(method, torch.tensor(tokens[done:]), done), len(tokens)
            tokens.append(int(scores.argmax()))
        assert pieces == [tokenizer.decode([token]) for token in tokens[count:]]
