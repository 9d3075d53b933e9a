"""Writes ML Programs field by field, so that they can hold what coremltools would refuse."""

import json
import struct

import coremltools as ct

MIL = ct.proto.MIL_pb2
SPEC = "Data/com.apple.CoreML/model.mlmodel"
WEIGHTS = "Data/com.apple.CoreML/weights/weight.bin"


def tensor_type(shape, dtype=MIL.FLOAT32):
    """A size of None is flexible."""
    sizes = [{"unknown": {}} if size is None else {"constant": {"size": size}} for size in shape]
    return {"tensorType": {"dataType": dtype, "rank": len(shape), "dimensions": sizes}}


def literal(value):
    if isinstance(value, str):
        kind, tensor = tensor_type([], MIL.STRING), {"strings": {"values": [value]}}
    elif isinstance(value, float):
        kind, tensor = tensor_type([]), {"floats": {"values": [value]}}
    else:
        kind, tensor = tensor_type([len(value)], MIL.INT32), {"ints": {"values": value}}
    return {"type": kind, "immediateValue": {"tensor": tensor}}


def op(kind, name, shape, dtype=MIL.FLOAT32, /, **arguments):
    """An argument is the name of a tensor, a list of integers, a float, or a literal()."""

    def binding(value):
        if isinstance(value, str):
            return {"name": value}
        return {"value": value if isinstance(value, dict) else literal(value)}

    return MIL.Operation(
        type=kind,
        inputs={key: {"arguments": [binding(value)]} for key, value in arguments.items()},
        outputs=[{"name": name, "type": tensor_type(shape, dtype)}],
    )


def blob(name, shape, offset, file="weights/weight.bin"):
    constant = op("const", name, shape)
    place = {"fileName": f"@model_path/{file}", "offset": offset}
    constant.attributes["val"].CopyFrom(MIL.Value(type=tensor_type(shape), blobFileValue=place))
    return constant


def spec(shape, ops, outputs=None, opset="CoreML8"):
    """The input is x. The output is that of the last op, unless others are named."""
    outputs = outputs or [ops[-1].outputs[0].name]
    function = {
        "inputs": [{"name": "x", "type": tensor_type(shape)}],
        "opset": opset,
        "block_specializations": {opset: {"operations": ops, "outputs": outputs}},
    }
    array = {"shape": [size or 1 for size in shape], "dataType": "FLOAT32"}
    if None in shape:
        bounds = [{"lowerBound": size or 1, "upperBound": size or -1} for size in shape]
        array["shapeRange"] = {"sizeRanges": bounds}
    return ct.proto.Model_pb2.Model(
        specificationVersion=9,
        description={
            "input": [{"name": "x", "type": {"multiArrayType": array}}],
            "output": [{"name": name, "type": {"multiArrayType": {}}} for name in outputs],
        },
        mlProgram={"version": 1, "functions": {"main": function}},
    )


def ops_in(model):
    function = model.mlProgram.functions["main"]
    return function.block_specializations[function.opset].operations


def field(number, data):
    """A field of a protobuf that holds bytes or a message."""

    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    return varint(number << 3 | 2) + varint(len(data)) + data


def weight_record(size, offset):
    return struct.pack("<IIQQ", 0xDEADBEEF, 2, size, offset).ljust(64, b"\0")


def save(model, path, blobs=None):
    """`blobs` has the bytes of fp32 weights, by the offset of their records."""
    (path / WEIGHTS).parent.mkdir(parents=True)
    (path / SPEC).write_bytes(model.SerializeToString())
    with (path / WEIGHTS).open("wb") as file:
        file.write(struct.pack("<II", len(blobs or {}), 2).ljust(64, b"\0"))
        for offset, data in (blobs or {}).items():
            file.seek(offset)
            file.write(weight_record(len(data), offset + 64) + data)
    items = {name: {"path": f"com.apple.CoreML/{name}"} for name in ("model.mlmodel", "weights")}
    manifest = {"rootModelIdentifier": "model.mlmodel", "itemInfoEntries": items}
    (path / "Manifest.json").write_text(json.dumps(manifest))
    return path


def loaded(path):
    return ct.proto.Model_pb2.Model.FromString((path / SPEC).read_bytes())
