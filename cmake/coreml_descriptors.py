"""Writes the protobuf descriptors of coremltools as one descriptor set.

usage: coreml_descriptors.py PROTO_FOLDER OUT

The wheel has no .proto files, but each generated module holds its descriptor as a literal.
Prints the names of the schemas.
"""

import ast
import sys
from pathlib import Path

# FileOptions.optimize_for, appended to a descriptor to replace LITE_RUNTIME, which has no
# reflection. Only programs have enough messages for parsing speed to matter.
FOR_SPEED = b"\x42\x02\x48\x01"
FOR_CODE_SIZE = b"\x42\x02\x48\x02"
# MessageOptions.map_entry. Without it a map is read as the list of entries that it is on the wire,
# which spares two hash tables for each op.
MAP_ENTRY = b"\x3a\x02\x38\x01"
PLAIN_ENTRY = b"\x3a\x02\x38\x00"


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def descriptor_in(source: bytes) -> bytes:
    nodes = ast.walk(ast.parse(source))
    literals = (node.value for node in nodes if isinstance(node, ast.Constant))
    return max((value for value in literals if isinstance(value, bytes)), key=len, default=b"")


def main(folder: str, out: str) -> None:
    descriptor_set = b""
    names = []
    for module in sorted(Path(folder).glob("*_pb2.py")):
        name = module.name.removesuffix("_pb2.py")
        descriptor = descriptor_in(module.read_bytes())
        if not descriptor:
            continue  # a module in an older style, which no schema imports
        if name == "MIL":
            descriptor = descriptor.replace(MAP_ENTRY, PLAIN_ENTRY) + FOR_SPEED
        else:
            descriptor += FOR_CODE_SIZE
        descriptor_set += b"\x0a" + varint(len(descriptor)) + descriptor
        names.append(name)
    Path(out).write_bytes(descriptor_set)
    print(";".join(names), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
