"""Replays a method's reads and writes over its arenas, as ExecuTorch's deserializer gives them.

Each byte remembers which tensor wrote it last, and a tensor that is read must own all its bytes.
"""

import math

import flatbuffers
import numpy as np
from executorch.backends.xnnpack.serialization.xnnpack_graph_serialize import XNNHeader
from executorch.exir import schema
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.exir.tensor import get_scalar_type

INPUT_IDS_FIELD = 12  # the fifth of XNNGraph


def xnnpack_input_count(blob):
    start = XNNHeader.from_bytes(blob[: XNNHeader.EXPECTED_LENGTH]).flatbuffer_offset
    graph = flatbuffers.Table(blob, start + int.from_bytes(blob[start : start + 4], "little"))
    return graph.VectorLen(graph.Offset(INPUT_IDS_FIELD))


class Replay:
    def __init__(self, program, plan):
        self.program, self.plan = program, plan
        self.arenas = [np.full(size, -1) for size in plan.non_const_buffer_sizes]
        self.owners = {}  # for each tensor, those whose memory it may be
        calls = [instruction.instr_args for instruction in plan.chains[0].instructions]
        taken = {index for call in calls for index in getattr(call, "args", ())}
        self.parts = {  # a list that no instruction takes names the parts of its last tensor
            value.val.items[-1]: value.val.items[:-1]
            for index, value in enumerate(plan.values)
            if isinstance(value.val, schema.TensorList) and index not in taken
        }

    def tensors(self, indices):
        found = []
        for index in indices:
            value = self.plan.values[index].val
            if isinstance(value, schema.TensorList | schema.OptionalTensorList):
                found += [item for item in value.items if item >= 0]
            elif isinstance(value, schema.Tensor):
                found.append(index)
        return found

    def place(self, index):
        where = self.plan.values[index].val.allocation_info
        return where and (where.memory_id, where.memory_offset)

    def cells(self, index):
        tensor, place = self.plan.values[index].val, self.place(index)
        if not place:
            return np.empty(0)
        size = math.prod(tensor.sizes) * get_scalar_type(tensor.scalar_type).itemsize
        cells = self.arenas[place[0]][place[1] : place[1] + size]
        assert len(cells) == size, f"value {index} lies outside its arena"
        return cells

    def owners_of(self, index):
        """What nothing wrote is a view of the last tensor at its place, or else a state."""
        if index in self.parts:
            owners = set().union(*map(self.owners_of, self.parts[index]))
            assert set(self.cells(index).tolist()) == owners, f"value {index} is not its parts"
            return owners
        if index not in self.owners:
            place, known = self.place(index), (*self.owners, *self.parts)
            earlier = [i for i in known if i < index and place and self.place(i) == place]
            if earlier:
                self.owners[index] = self.owners_of(max(earlier))
            else:
                self.write(index)
        return self.owners[index]

    def write(self, index):
        for owner in self.owners.setdefault(index, {index}):
            self.cells(owner)[:] = owner

    def read(self, index):
        self.cells(index)
        for owner in self.owners_of(index):
            others = set(self.cells(owner)[self.cells(owner) != owner].tolist())
            assert not others, f"value {owner} is overwritten by {others} before it is read"

    def alias(self, source, name):
        for index in self.tensors([name]):
            self.read(source)
            self.owners[index] = self.owners.get(index, set()) | self.owners_of(source)

    def compute(self, inputs, outputs):
        """Outputs are written first, since an op may begin on them while it still reads."""
        inputs, outputs = self.tensors(inputs), self.tensors(outputs)
        for index in inputs:
            self.read(index)
        for index in outputs:
            self.write(index)
        for index in inputs + outputs:
            self.read(index)

    def kernel(self, call):
        name = self.plan.operators[call.op_index].name
        if name.endswith(("_", "et_view")):
            self.alias(call.args[0], call.args[-1])
        if name.endswith(("_", "et_view", "et_copy_index")):
            return self.compute(call.args, [])
        outputs = self.tensors(call.args[-1:])
        inputs = [index for index in self.tensors(call.args) if index not in outputs]
        return self.compute(inputs, outputs)

    def step(self, call):
        if isinstance(call, schema.KernelCall):
            self.kernel(call)
        elif isinstance(call, schema.DelegateCall):
            data = self.plan.delegates[call.delegate_index].processed.index
            count = xnnpack_input_count(self.program.backend_delegate_data[data].data)
            self.compute(call.args[:count], call.args[count:])
        elif isinstance(call, schema.MoveCall):
            self.alias(call.move_from, call.move_to)
        elif isinstance(call, schema.JumpFalseCall):
            self.compute([call.cond_value_index], [])

    def call(self):
        """Takes both sides of each branch, and two turns of each loop."""
        self.compute([], self.plan.inputs)
        calls = [instruction.instr_args for instruction in self.plan.chains[0].instructions]
        for position, call in enumerate(calls):
            self.step(call)
            for again in calls[getattr(call, "destination_instruction", position) : position]:
                self.step(again)
        self.compute(self.plan.outputs, [])


def verify_program(program):
    for plan in program.execution_plan:
        replay = Replay(program, plan)
        replay.call()
        replay.call()  # which finds the states as the first call left them


def verify_plan(path):
    verify_program(deserialize_pte_binary(path.read_bytes()).program)
