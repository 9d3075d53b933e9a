"""The edge inputs of the rewrites' tests, where Arm's kernels differ from those of x86."""

import contextlib

import emulated
import pytest
import repairs
import test_edge_nans as nans
import test_edge_numbers as numbers
import test_half_precision as halves
from arm_campaign import LOADINGS
from exporting import exported

pytestmark = pytest.mark.skipif(
    not emulated.is_at_hand(),
    reason="qemu-user or the runner for aarch64 is missing",
)

OF_NANS = [test for name, test in vars(nans).items() if name.startswith("test_")]
OF_NUMBERS = [numbers.test_average_pools_of_whole_numbers, numbers.test_silence_through_layer_norms]
OF_HALVES = [
    halves.test_sums_beyond_the_range_of_halves,
    halves.test_batch_norm_of_halves_far_from_zero,
    halves.test_layers_of_halves_without_a_delegate,
]


def faults_of(test, runner, folder):
    """With the weight cache on, as on a phone."""
    case, name = test.case, test.recipe.function.__name__
    repair = repairs.repair(name, case.recipe, exported(case.recipe), folder)
    calls = case.edge_calls() if case.edges else repair.calls
    loading = LOADINGS["read, with the weight cache"]
    runs = [runner.outputs(path, None, calls, **loading) for path in (repair.old, repair.new)]
    failures = [run for run in runs if isinstance(run, str)]
    return [f"{name}: {fault}" for fault in failures or case.edge_faults(calls, *runs)]


@pytest.mark.parametrize(
    ("cpu", "tests"),
    [("cortex-a53", OF_NANS + OF_NUMBERS), ("cortex-a53", OF_HALVES), ("cortex-a76", OF_HALVES)],
    ids=["nans-and-whole-numbers", "halves-without-fp16-arithmetic", "halves-with-it"],
)
def test_edge_inputs(tmp_path, cpu, tests):
    with contextlib.closing(emulated.Runner(cpu, tmp_path)) as runner:
        faults = [fault for test in tests for fault in faults_of(test, runner, tmp_path)]
    assert not faults, "\n".join(faults)
