"""No count or size in a .pte is taken on trust, and a large file is no problem."""

import resource
import struct
from functools import partial
from pathlib import Path

import flatbuffers
import numpy as np
import pytest
import torch
from editing import method
from exporting import Recipe, exported


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def repeating(calls=1, arguments=1, items=0, rank=1):
    """A program whose calls are all one table, and whose arguments are all one list."""
    builder = flatbuffers.Builder()

    def table(*pointers, tag=None):
        builder.StartObject(10)
        if tag is not None:
            builder.PrependUint8Slot(0, tag, 0)
        for slot, pointer in pointers:
            builder.PrependUOffsetTRelativeSlot(slot, pointer, 0)
        return builder.EndObject()

    def numbers(values, dtype=np.int32):
        return builder.CreateNumpyVector(np.array(values, dtype))

    def tables(pointers):
        builder.StartVector(4, len(pointers), 4)
        for pointer in reversed(pointers):
            builder.PrependUOffsetTRelative(pointer)
        return builder.EndVector()

    builder.CreateByteVector(bytes(8 * calls))  # the verifier allows a table for every 4 bytes
    tensor = table((2, numbers([1] * rank)), (3, numbers(range(rank), np.uint8)))
    int_list = table((0, numbers([1] * items, np.int64)))
    values = [table((1, tensor), tag=5), table((1, table()), tag=2), table((1, int_list), tag=7)]
    call = table((1, table((1, numbers([2] * arguments + [0, 0])))), tag=1)
    plan = table(
        (0, builder.CreateString("forward")),
        (2, tables(values)),
        (5, tables([table((2, tables([call] * calls)))])),
        (6, tables([table((0, builder.CreateString("custom::op")))])),
    )
    builder.Finish(table((1, tables([plan]))), b"ET12")
    return builder.Output()


def test_the_made_up_program_is_sound_within_the_limits(modelwhy, tmp_path):
    (tmp_path / "m.pte").write_bytes(repeating(calls=3, arguments=2, items=5, rank=16))
    assert len(modelwhy.json("ops", tmp_path / "m.pte")["ops"]) == 3


@pytest.mark.parametrize(
    ("excess", "cause"),
    [
        ({"calls": 500_001}, "too many ops; the limit is 500000"),
        ({"arguments": 20_000, "items": 20_000}, "take too much memory"),
        ({"calls": 20_000, "items": 20_000}, "take too much memory"),
        ({"rank": 17}, "17 axes in a tensor; the limit is 16"),
    ],
    ids=["ops", "arguments", "lists", "rank"],
)
def test_a_file_past_a_limit_is_refused(refusal, tmp_path, excess, cause):
    (tmp_path / "m.pte").write_bytes(repeating(**excess))
    line = refusal("explain", "m.pte", cwd=tmp_path, preexec_fn=cap)
    assert "m.pte: " in line and cause in line


def test_a_lack_of_memory_is_told(refusal, tmp_path):
    (tmp_path / "m.pte").write_bytes(repeating(calls=400_000))
    tight = partial(resource.setrlimit, resource.RLIMIT_AS, (200 << 20, 200 << 20))
    line = refusal("ops", "m.pte", cwd=tmp_path, preexec_fn=tight)
    assert "m.pte: needs more memory than there is" in line


@pytest.mark.parametrize("call", ["explain", "profile", "size", "fix -o new.pte --force"])
def test_inputs_past_the_limit_are_not_made(refusal, call, tmp_path):
    found = Path(__file__).parents[1] / "fuzz/found/pte-huge-input"
    line = refusal(*call.split(), found, cwd=tmp_path, preexec_fn=cap)
    assert f"{found}: " in line and "elements in its inputs; the limit is 1073741824" in line


def first_convolution(plan):
    """The values that are its arguments."""
    for instruction in plan["chains"][0]["instructions"]:
        call = instruction["instr_args"]
        is_kernel = instruction["instr_args_type"] == "KernelCall"
        if is_kernel and "convolution" in plan["operators"][call.get("op_index", 0)]["name"]:
            return [plan["values"][index]["val"] for index in call["args"]]
    raise LookupError


def drop_the_filters_axes(plan):
    first_convolution(plan)[1].update(sizes=[], dim_order=[])


def widen_the_stride(plan):
    plan["values"][first_convolution(plan)[3]["items"][0]]["val"]["int_val"] = 1 << 40


def swell_the_arena(plan):
    plan["non_const_buffer_sizes"][1] = 1 << 62


def end_a_name_early(plan):
    plan["operators"][0]["name"] += "\0more"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (drop_the_filters_axes, "damaged: aten::convolution.out has the filter f32[]"),
        (widen_the_stride, "a size or step of 1099511627776; the limit is 16777216"),
        (swell_the_arena, "damaged: its tensors and arenas have impossible sizes"),
        (end_a_name_early, "damaged: a name has a zero byte"),
    ],
)
def test_an_impossible_op_is_refused(refusal, schemas, vocoder, tmp_path, damage, cause):
    damaged = schemas.program(vocoder.read_bytes(), lambda program: damage(method(program)))
    (tmp_path / "m.pte").write_bytes(damaged)
    for call in ("explain", "m.pte", "--no-run"), ("fix", "m.pte", "-o", "new.pte"):
        line = refusal(*call, cwd=tmp_path)
        assert "m.pte: " in line and cause in line
    assert not (tmp_path / "new.pte").exists()


def test_a_long_broadcast_takes_no_memory_to_explain(modelwhy):
    def long_broadcast(m, x):
        return x[0, 0, :1].expand(1 << 28)

    model = exported(Recipe(long_broadcast, ((1, 1, 4),), delegate=False))
    assert "expand" in modelwhy("explain", model, "--no-run", preexec_fn=cap).stdout


def test_a_long_padding_takes_no_memory_to_explain(modelwhy):
    def long_padding(m, x):
        return torch.nn.functional.pad(x, (1 << 28, 0), "replicate")

    model = exported(Recipe(long_padding, ((1, 1, 4),), kept_ops=("replication_pad1d",)))
    assert "replication_pad1d" in modelwhy("explain", model, "--no-run", preexec_fn=cap).stdout


def test_a_constant_beyond_the_budget_is_not_folded(modelwhy, tmp_path):
    def outer_product(m, x):
        weight = m.column * m.row  # 288 MB, from 68 kB
        return x @ weight

    members = {"column": (8000, 1), "row": (1, 9000)}
    old = exported(Recipe(outer_product, ((1, 8000),), members, delegate=False))
    modelwhy("fix", old, "-o", tmp_path / "new.pte", "--force", "--no-time")
    assert (tmp_path / "new.pte").stat().st_size < 2 * old.stat().st_size


ROWS, WIDTH = 600_000, 1024
TABLE_BYTES = ROWS * WIDTH * 4


def three_tables(m, index):
    return (m.a[index] + m.b[index] + m.c[index]) ** 3


@pytest.fixture
def huge(schemas, tmp_path):
    """Three tables of 2.5 GB, in a file that is mostly a hole. Their last rows hold 1, 2 and 4."""

    def grow(program):
        for value in method(program)["values"]:
            if value["val"].get("data_buffer_idx"):
                value["val"]["sizes"] = [ROWS, WIDTH]
        program["constant_segment"]["offsets"] = [0, 0, TABLE_BYTES, 2 * TABLE_BYTES]
        program["segments"][0]["size"] = 3 * TABLE_BYTES

    members = dict.fromkeys("abc", (2, WIDTH))
    recipe = Recipe(three_tables, (lambda _: torch.tensor([1]),), members, delegate=False)
    start = schemas.program(exported(recipe).read_bytes(), grow)
    (base,) = struct.unpack_from("<Q", start, 24)
    with (tmp_path / "huge.pte").open("wb") as file:
        file.write(start[:32] + struct.pack("<Q", 3 * TABLE_BYTES) + start[40:base])
        for table in range(3):
            file.seek(base + (table + 1) * TABLE_BYTES - WIDTH * 4)
            file.write(np.full(WIDTH, 2**table, np.float32).tobytes())
    return tmp_path / "huge.pte"


def test_a_file_over_4_gb_is_explained(modelwhy, huge):
    result = modelwhy.json("explain", huge, "--no-run")
    assert result["model"]["file_bytes"] == huge.stat().st_size > 7e9
    assert "duplicate-weights" not in [finding["id"] for finding in result["findings"]]


@pytest.mark.long  # it takes 15 GB of disk and of memory
def test_a_file_over_4_gb_is_repaired(modelwhy, huge, tmp_path):
    import stock

    new = tmp_path / "new.pte"
    assert modelwhy.json("fix", huge, "-o", new, "--force", "--no-time")["changed"]
    (output,) = stock.load(new).execute([torch.tensor([ROWS - 1])])
    assert new.stat().st_size > 7e9 and output.eq(7**3).all()
    new.unlink()
