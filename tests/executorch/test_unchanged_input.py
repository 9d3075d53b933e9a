"""Work on an input that stays the same between calls, and the three forms of attention."""

import pretrained
import pytest
import steps
import stock
import torch
from exporting import written_by

RULE = "unchanged-input"


def findings_of(modelwhy, path, *arguments):
    findings = modelwhy.json("explain", path, *arguments, "--no-run")["findings"]
    return {finding["id"]: finding for finding in findings}


def named(write):
    return write.__name__ if callable(write) else None


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (steps.quantized_decoder, "of 1 cross-attention layer"),
        (steps.growing_cache, "KV cache or a position"),
        (steps.t5_decoder_without_cache, "of 2 cross-attention layers"),
        (steps.whole_model_at_any_length, "input 0 (i64[1,200])"),
        (steps.additive_attention, "input 2 (f32[1,2000,64])"),
        (steps.cross_attention_through_a_buffer, "The method encoder returns"),
        (steps.diffusion, "timestep"),
        (steps.diffusion_with_added_condition, "input 2 (f32[1,600,64])"),
    ],
    ids=named,
)
def test_found_before_and_after_fix(modelwhy, tmp_path, write, words):
    old, new = written_by(write), tmp_path / "fixed.pte"
    modelwhy("fix", old, "-o", new, "--no-time", "--force")
    for path in old, new:
        finding = findings_of(modelwhy, path)[RULE]
        assert finding["severity"] in ("high", "medium") and finding["certainty"] == "likely"
        assert words in finding["message"] + finding["evidence"] and not finding["fixable"]


def test_the_projections_of_a_decoder_are_repaired(modelwhy, tmp_path):
    old, new = written_by(steps.encoder_and_decoder), tmp_path / "fixed.pte"
    finding = findings_of(modelwhy, old)[RULE]
    assert finding["severity"] in ("high", "medium") and finding["certainty"] == "likely"
    assert "input 1 (f32[1,600,64])" in finding["message"] and finding["fixable"]
    modelwhy("fix", old, "-o", new, "--no-time")
    assert RULE not in findings_of(modelwhy, new)


@pytest.mark.parametrize("write", [steps.whole_model_at_one_length, steps.prompted_decoder])
def test_weak_signs_give_a_note_that_claims_no_time(modelwhy, write):
    findings = findings_of(modelwhy, written_by(write))
    note = findings[RULE]
    assert (note["severity"], note["certainty"], note["share"]) == ("note", "suspected", None)
    assert "If the app calls this in a loop" in note["message"]


@pytest.mark.parametrize(
    "write",
    [
        steps.two_towers,
        steps.encoder_with_mask,
        steps.reranker_with_one_decoder_token,
        steps.question_about_an_image,
        steps.image_pair,
        steps.transducer,
        steps.first_step_that_returns_its_projections,
    ],
)
def test_other_models_with_several_inputs_get_none(modelwhy, write):
    assert RULE not in findings_of(modelwhy, written_by(write))


@pytest.mark.parametrize(
    ("write", "calls", "certainty"),
    [
        (steps.encoder_and_decoder, "encoder=1,decoder=20", "certain"),
        (steps.encoder_and_decoder, "encoder=1,decoder=1", "likely"),
        (steps.prompted_decoder, "encoder=1,decoder=5", "likely"),
    ],
    ids=named,
)
def test_a_workload_makes_it_surer(modelwhy, write, calls, certainty):
    assert (
        findings_of(modelwhy, written_by(write), "--calls", calls)[RULE]["certainty"] == certainty
    )


def test_projecting_in_the_encoder_cures_it(modelwhy):
    old, new = map(written_by, (steps.encoder_and_decoder, steps.projected_in_the_encoder))
    advice = findings_of(modelwhy, old)[RULE]["advice"]
    assert "pass the results in as inputs" in advice
    assert "MemoryPlanningPass(alloc_graph_input=False)" in advice
    assert RULE not in findings_of(modelwhy, new)

    audio, text = steps.rows(), steps.tokens(4)

    def logits(path):
        encoder, decoder = (stock.load(path, name) for name in ("encoder", "decoder"))
        encoded = encoder.execute([audio])
        calls = ([text[:, i : i + 1].clone(), *encoded, torch.tensor([i])] for i in range(4))
        return torch.cat([decoder.execute(inputs)[0].clone() for inputs in calls])

    assert stock.error_between(logits(old), logits(new)) < 1e-5


def test_only_self_attention_is_blamed_on_a_cache(modelwhy):
    findings = findings_of(modelwhy, written_by(steps.projected_in_the_encoder))
    message = findings["unfused-attention"]["message"]
    assert "In 1 self-attention layer" in message and f"all {steps.SLOTS} slots" in message
    assert "Cross-attention is not counted" in message
    assert "one-token-prefill" not in findings  # its prompt goes to the encoder
    for write in steps.cross_attention_through_a_buffer, steps.encoder_with_mask:
        assert "unfused-attention" not in findings_of(modelwhy, written_by(write))


def test_whisper_projects_its_keys_for_each_token(modelwhy):
    folder = pretrained.whisper()
    finding = findings_of(modelwhy, folder / "model.pte", folder / "model.etdump")[RULE]
    assert (finding["method"], finding["certainty"]) == ("decoder", "certain")
    assert "8 FullyConnected" in finding["message"]  # keys and values in each of four layers
    assert "4 cross-attention layers" in finding["message"]
    assert all("1500" in "".join(op["outputs"]) for op in finding["ops"])
