"""A few of the programs of random_trials.py, and one for each fault that it has found."""

import pytest
from random_trials import trial

PART_WITHOUT_OUTPUT = 855


@pytest.mark.parametrize("seed", [*range(40), PART_WITHOUT_OUTPUT])
def test_a_random_program_keeps_its_results(seed, tmp_path):
    trial(seed, tmp_path)
