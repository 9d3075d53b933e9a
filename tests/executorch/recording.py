"""Records ETDumps with ExecuTorch's own runtime, and edits them with its own serializer."""

import io

import torch
from executorch.devtools import Inspector
from executorch.devtools.etdump import schema_flatcc as schema
from executorch.devtools.etdump import serialize
from executorch.runtime import Runtime


def record(model, path, calls, tensor_bytes=1 << 24):
    """`calls` lists a method's name and its inputs for each call. Each op's result is logged too,
    unless there are no `tensor_bytes` for it."""
    program = Runtime.get().load_program(model, enable_etdump=True, debug_buffer_size=tensor_bytes)
    methods = {name: program.load_method(name) for name in dict(calls)}
    for name, inputs in calls:
        methods[name].execute(inputs)
    program.write_etdump_result_to_file(str(path), str(path.with_suffix(".tensors")))
    return path


def read(path):
    return serialize.deserialize_from_etdump_flatcc(path.read_bytes())


def write(dump, path):
    """The serializer writes no size before the buffer. Four more bytes keep its fields aligned."""
    plain = serialize.serialize_to_etdump_flatcc(dump)
    root = int.from_bytes(plain[:4], "little") + 4
    body = root.to_bytes(4, "little") + plain[4:8] + bytes(4) + plain[8:]
    path.write_bytes(len(body).to_bytes(4, "little") + body)
    return path


def timed_events(block):
    return [entry.profile_event for entry in block.events if entry.profile_event]


def retimed(source, path, duration, gap_ms=0.0):
    """A copy in which each kernel, delegate event or load takes `duration(event, call)` ms.

    Calls count from 0, and a load is call None. Parents take the sum of their children.
    """
    dump, clock, call = read(source), 0, -1
    for block in dump.run_data:
        block.events = [entry for entry in block.events if entry.profile_event]
        call += block.name == "Execute"
        block_start = step_start = clock = clock + round(gap_ms * 1e6)
        for event in timed_events(block):
            name = event.name or ""
            if name in ("Method::execute", "Program::load_method"):
                event.start_time = block_start
            elif name.endswith("_CALL"):
                event.start_time, step_start = step_start, clock
            else:
                event.start_time = clock
                clock += round(duration(event, call if block.name == "Execute" else None) * 1e6)
            event.end_time = clock
    return write(dump, path)


def event(name, instruction, start, end, delegated=False, metadata=b""):
    fields = schema.ProfileEvent(
        name=None if delegated else name,
        chain_index=0,
        instruction_id=instruction,
        delegate_debug_id_int=-1,
        delegate_debug_id_str=name if delegated else None,
        delegate_debug_metadata=list(metadata),
        start_time=start,
        end_time=end,
    )
    return schema.Event(profile_event=fields, allocation_event=None, debug_event=None)


def dump_of(calls, path):
    blocks = [schema.RunData("Execute", -1, [], events) for events in calls]
    return write(schema.ETDumpFlatCC(version=0, run_data=blocks), path)


def tables(dump, **options):
    """The Inspector's table in each form that it can be saved in."""
    inspector = Inspector(etdump_path=str(dump), **options)
    printed, tsv = io.StringIO(), io.StringIO()
    inspector.print_data_tabular(printed)
    inspector.save_data_to_tsv(tsv)
    frame = inspector.to_dataframe()
    markdown = frame.drop(columns=["raw", "debug_data"]).to_markdown()
    return {"txt": printed.getvalue(), "tsv": tsv.getvalue(), "csv": frame.to_csv(), "md": markdown}


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = torch.nn.LayerNorm(256)
        self.up = torch.nn.Linear(256, 512)
        self.down = torch.nn.Linear(512, 256)

    def forward(self, x):
        return x + self.down(self.up(self.norm(x)).relu()).cumsum(1)


class Stack(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = torch.nn.Sequential(Block(), Block(), Block())
        self.head = torch.nn.Linear(256, 10)

    def forward(self, x):
        return self.head(self.blocks(x))
