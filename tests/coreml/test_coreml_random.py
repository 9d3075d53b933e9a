"""A few of the programs of random_trials.py, and one for each fault that it has found."""

import functools

import pytest
import random_cures
from random_trials import DUE_PASSES, trial

PART_WITHOUT_OUTPUT = 855
RARE_PASSES = [147, 148]  # inline-weights and duplicates
SEEDS = [*range(40), *RARE_PASSES, PART_WITHOUT_OUTPUT]


@pytest.fixture(scope="module")
def passes_on(tmp_path_factory):
    return functools.cache(lambda seed: trial(seed, tmp_path_factory.mktemp("program")))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_keeps_its_results(passes_on, seed):
    passes_on(seed)


def test_each_pass_changes_some_program(passes_on):
    assert set().union(*map(passes_on, SEEDS)) >= DUE_PASSES


def test_the_cures_keep_the_results_of_random_programs(tmp_path_factory):
    passes = [random_cures.trial(seed, tmp_path_factory.mktemp("cure")) for seed in range(80)]
    assert set().union(*passes) >= random_cures.DUE_PASSES
