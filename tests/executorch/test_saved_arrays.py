"""Arrays as people save them give the clean file's result, or a line that names the cause."""

import pickle

import numpy as np
import pytest
import torch
from exporting import Recipe, exported

# The runtime names the index that is past the table, which so shows what each element was.
PLACES = np.arange(6, dtype=np.float32).reshape(1, 2, 3) + 0.25
IDS, MASK = np.array([[1, 2, 3]]), np.array([[True, False, True]])


def weighted(m, x):
    return m.table[(x.flatten() * 4 * torch.tensor([1, 10, 100, 1e3, 1e4, 1e5])).sum().long()[None]]


def masked(m, ids, mask):
    return m.table[((ids * mask).flatten() * torch.tensor([1, 10, 100])).sum()[None]]


ONE = Recipe(weighted, ((1, 2, 3),), {"table": (2, 2)}, delegate=False)
TWO = Recipe(
    masked,
    (lambda _: torch.zeros(1, 3, dtype=torch.long), lambda _: torch.ones(1, 3, dtype=torch.bool)),
    {"table": (2, 2)},
    delegate=False,
)


@pytest.mark.parametrize(
    ("save", "array"),
    [
        (np.savez, PLACES),
        (np.savez, PLACES.astype(np.float64)),
        (np.savez, PLACES.astype(np.float16)),
        (np.savez, PLACES.astype(">f4")),
        (np.savez_compressed, np.asfortranarray(PLACES)),
        (np.save, PLACES),
        (np.save, PLACES[None]),
        (np.save, np.asfortranarray(PLACES[0].astype(">f8"))),
    ],
)
def test_floats_reach_the_model(refusal, tmp_path, save, array):
    with (tmp_path / "in").open("wb") as file:
        save(file, array)
    index = int((PLACES.flatten() * 4 * 10.0 ** np.arange(6)).sum())
    assert str(index) in refusal("profile", exported(ONE), "--inputs", tmp_path / "in")


@pytest.mark.parametrize("dtype", [np.int32, np.uint8, np.int64, np.float64])
def test_whole_numbers_of_any_type_reach_the_model(refusal, tmp_path, dtype):
    np.savez(tmp_path / "in.npz", IDS[0].astype(dtype), MASK.astype(dtype))
    assert "301" in refusal("profile", exported(TWO), "--inputs", tmp_path / "in.npz")


@pytest.mark.parametrize(
    ("recipe", "save", "cause"),
    [
        (TWO, lambda f: np.savez(f, IDS + 0.5, MASK), "cannot be f64[1,3]: it holds 1.5"),
        (TWO, lambda f: np.savez(f, IDS, IDS), "input 1 is bool[1,3], so it cannot be i64"),
        (TWO, lambda f: np.save(f, IDS), "has 1 array, but the model takes 2 inputs: 0: i64"),
        (TWO, lambda f: np.savez(f, {"ids": IDS, "mask": MASK}), "pickled Python objects"),
        (TWO, lambda f: torch.save([torch.tensor(IDS)], f), "torch.save file; save the inputs"),
        (TWO, lambda f: pickle.dump([IDS, MASK], f), "pickle file; save the inputs"),
        (ONE, lambda f: np.save(f, np.array(["text"])), "has type '<U4'"),
        (ONE, lambda f: np.save(f, np.full((1, 2, 3), 1e300)), "it holds 1e+300"),
        (ONE, lambda f: np.save(f, PLACES.transpose(0, 2, 1)), "cannot be f32[1,3,2]"),
    ],
)
def test_what_cannot_be_taken_is_named(refusal, tmp_path, recipe, save, cause):
    with (tmp_path / "saved").open("wb") as file:
        save(file)
    line = refusal("ops", exported(recipe), "--inputs", tmp_path / "saved")
    assert "saved: " in line and cause in line
