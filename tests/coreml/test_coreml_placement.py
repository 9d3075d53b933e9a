import json

import placement_data
import placement_fit
import placement_score
import pytest

GOAL = 0.95


@pytest.fixture(scope="module")
def plans(data):
    return placement_data.read_plans(data)


def test_support_placement_and_shares_are_right(modelwhy, plans):
    tallies = placement_score.new_tallies()
    placement_score.score(modelwhy.path, plans, tallies)
    assert (tallies["support"].ops, tallies["placement"].ops) == (256, 1031)
    for tally in tallies.values():
        assert tally.right_ops >= GOAL * tally.ops, tally


def test_the_shipped_rates_are_those_of_the_fit(modelwhy, data, plans, pytestconfig):
    estimates = placement_fit.read_estimates(modelwhy.path, data, plans)
    table = placement_fit.fit(plans, estimates, placement_fit.read_gpu_ratios(data))
    shipped = pytestconfig.rootpath / "src/cost/coreml/m4-rates.json"
    assert json.loads(shipped.read_text()) == table


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("alone/conv_k17", "a convolution kernel of 17x17"),
        ("alone/relu_w65537", "an axis of 65537 (the limit is 65536)"),
        ("alone/max_pool_k15", "a max pool 15 wide (the limit is 8)"),
        ("alone/add_i32", "int32 tensors"),
        ("alone/relu", "supported, but not worth the switch"),
        ("in-context/cumsum_w", "not worth a switch so near #4 cumsum"),
    ],
)
def test_an_op_off_the_neural_engine_has_its_reason(modelwhy, data, name, words):
    path = data / f"placement-m4/{name}.mlpackage"
    assert words in modelwhy.json("ops", path, "--compute-units", "cpu-ane")["ops"][0]["reason"]


@pytest.mark.parametrize(
    ("known", "other", "is_supported"),
    [("relu", "threshold", True), ("acos", "acosh", False), ("scatter", "scatter_nd", False)],
)
def test_a_type_without_a_record_fares_as_its_family(
    modelwhy, tmp_path, known, other, is_supported
):
    def supported(name):
        (tmp_path / "model.mil").write_text(
            "program(1.3) { func main<ios18>(tensor<fp16, [8]> x) {"
            f"tensor<fp16, [8]> y = {name}(x = x); }} -> (y); }}"
        )
        return "ane" in modelwhy.json("ops", tmp_path / "model.mil")["ops"][0]["supported"]

    assert supported(other) == supported(known) == is_supported


def test_each_limit_is_where_the_planner_has_it(modelwhy, data):
    dumps = sorted((data / "placement-m4/analytics").glob("alone-sw_*.mil"))
    assert len(dumps) == 7
    for path in dumps:
        disagreements = [op["disagreement"] for op in modelwhy.json("ops", path)["ops"]]
        assert not any("to be" in (text or "") for text in disagreements), path


def test_a_prediction_says_what_it_rests_on(modelwhy, data):
    text = " ".join(modelwhy("ops", data / "placement-m4/alone/relu.mlpackage").stdout.split())
    assert "for an M4" in text
    assert "GPU estimates are rough" in text
