"""Random ML Programs, made of what the repairs look for, its near misses, and ops between them."""

import json
from unittest import mock

import coremltools as ct
import numpy as np
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.backend.mil import load as exporter
from coremltools.converters.mil.mil import Function, Program, types
from coremltools.converters.mil.mil.types.symbolic import any_symbolic, is_symbolic

IOS15, IOS16, IOS17, IOS18, IOS26 = (
    getattr(ct.target, f"iOS{number}") for number in (15, 16, 17, 18, 26)
)
LENGTHS = range(14, 41)  # of the flexible axis


class Unsuited(Exception):
    """No value so far suits the step that was drawn."""


def numpy_type(x):
    return types.nptype_from_builtin(x.dtype)


def elements(x):
    return int(np.prod([LENGTHS[-1] if is_symbolic(size) else size for size in x.shape]))


class Maker:
    """One program. A `smooth` one has no rounding or comparison that fp16 could tip over."""

    def __init__(self, random, smooth):
        self.random = random
        self.smooth = smooth
        self.target = self.pick([IOS15, IOS16, IOS17, IOS17, IOS18, IOS18, IOS18, IOS18, IOS26])
        halves = self.target > IOS15 and not smooth and self.chance(0.6)
        self.dtype = types.fp16 if halves else types.fp32
        self.inputs = {}
        self.features = []
        self.values = []
        self.results = []
        self.weights = []
        self.depth = 0
        self.declare_inputs()

    def chance(self, share):
        return self.random.random() < share

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def pick(self, choices):
        return choices[self.between(0, len(choices) - 1)]

    def floats(self, x, *shape, scale=1.0):
        """Equal to an earlier weight now and then."""
        dtype = numpy_type(x)
        for weight in self.weights:
            if (weight.shape, weight.dtype) == (shape, dtype) and self.chance(0.5):
                return weight.copy()
        array = (self.random.uniform(-1, 1, shape) * scale).astype(dtype)
        if array.ndim > 1:
            self.weights.append(array)
        return array if shape else array[()]

    def declare_inputs(self):
        self.choices = None
        if self.chance(0.35):
            some = sorted(self.random.choice(LENGTHS, 3, replace=False).tolist())
            self.choices = some if self.chance(0.3) else LENGTHS
        self.shape = [
            self.pick([1, 1, 2, 3, 5]) for _ in range(self.pick([1, 2, 3, 3, 4, 4, 4, 5]))
        ]
        for axis in range(1, min(len(self.shape), 2) + 1):
            self.shape[-axis] = self.pick([1, 2, 7, 16, 17, 24, 33])
        self.free_axis = self.between(max(len(self.shape) - 2, 0), len(self.shape) - 1)
        self.declare("x", self.shape, self.dtype, self.free_axis)
        self.declare("other", [self.between(1, 4) for _ in range(self.between(1, 4))], self.dtype)
        self.declare("whole", [self.between(1, 5)], types.int32)
        if self.target >= IOS18 and self.chance(0.3):
            self.inputs["state"] = mb.StateTensorSpec(
                self.inputs["other"].sym_shape, dtype=types.fp16
            )
        if self.target >= IOS18 and self.chance(0.15):
            batch = [self.between(1, 3) for _ in range(self.between(1, 2))]
            queries, keys = self.pick([1279, 1280, 1281, 1297]), self.between(1, 7)
            self.declare("query", [*batch, queries, 3], self.dtype)
            self.declare("key", [*batch, keys, 3], self.dtype)
            mask = [*(self.pick([1, size]) for size in [*batch, queries]), keys]
            self.declare("mask", mask[self.between(0, len(batch)) :], self.dtype)

    def declare(self, name, shape, dtype, free_axis=None):
        if self.choices is not None and free_axis is not None:
            if self.choices is LENGTHS:
                free = ct.RangeDim(LENGTHS[0], LENGTHS[-1], default=self.pick(LENGTHS))
                sizes = ct.Shape(self.shape_at(free))
            else:
                sizes = ct.EnumeratedShapes([self.shape_at(length) for length in self.choices])
            self.features.append(ct.TensorType(name, sizes))
            shape = sizes.symbolic_shape
        self.inputs[name] = mb.TensorSpec(tuple(shape), dtype=dtype)

    def shape_at(self, length):
        return tuple(length if i == self.free_axis else size for i, size in enumerate(self.shape))

    def keep(self, x):
        self.values.append(x)
        return x

    def take(self, fits=lambda x: True, kind=types.is_float):
        """Mostly a recent value, so that patterns lie inside each other."""
        found = [x for x in self.values if kind(x.dtype) and x.rank > 0 and fits(x)]
        if not found:
            raise Unsuited
        return found[-1] if self.chance(0.5) else self.pick(found)

    def any_value(self):
        return self.take(kind=lambda dtype: dtype in (types.fp16, types.fp32, types.int32))

    def axis_of(self, x):
        return self.between(-x.rank, x.rank - 1)

    def cast(self, x, dtype):
        return self.keep(mb.cast(x=x, dtype=types.builtin_to_string(dtype)))

    def broadcast_shape(self, x):
        sizes = [1 if is_symbolic(size) or self.chance(0.4) else size for size in x.shape]
        return sizes[self.between(0, x.rank) :]

    # What the repairs look for

    def copy(self):
        x = self.any_value()
        free = sum(map(is_symbolic, x.shape))
        same = [-1 if is_symbolic(size) else size for size in x.shape] if free < 2 else None
        forms = [
            lambda: mb.identity(x=x),
            lambda: mb.concat(values=[x], axis=self.axis_of(x)),
            lambda: mb.concat(values=[x, x], axis=self.axis_of(x)),
            lambda: mb.reshape(x=x, shape=same or [-1]),
            lambda: mb.reshape(x=x, shape=(same or [-1])[::-1]),
            lambda: mb.reshape(x=x, shape=mb.shape(x=x)),
            lambda: mb.identity(x=self.floats(self.take(), *self.broadcast_shape(x), 1)[..., :1]),
        ]
        return self.pick(forms[:-1] if x.rank == 5 else forms)()

    def casts(self):
        x = start = self.any_value()
        choices = [types.fp16, types.fp32]
        if not self.smooth:
            choices += [types.fp32, types.int32, types.bool]
            if self.target >= IOS17:
                choices += [types.int8, types.uint8, types.int16, types.uint16]
        elif not types.is_float(x.dtype):
            return self.cast(x, types.fp32)
        for _ in range(self.between(0, 4)):
            x = self.cast(x, self.pick(choices))
        return self.cast(x, start.dtype)

    def transposes(self):
        x = self.any_value()
        order = np.arange(x.rank)
        count = self.between(1, 3)
        for i in range(count):
            undoes = i == count - 1 and self.chance(0.7)
            perm = np.argsort(order) if undoes else self.random.permutation(x.rank)
            order = order[perm]
            spelled = [int(axis) - x.rank * self.chance(0.2) for axis in perm]
            x = self.keep(mb.transpose(x=x, perm=spelled))
        return x

    def requantize(self):
        x = self.take(lambda x: self.target >= IOS17 and not self.smooth)

        def parameters():
            axis = self.axis_of(x)
            shape = () if is_symbolic(x.shape[axis]) or self.chance(0.5) else (x.shape[axis],)
            dtype = self.pick([np.int8, np.uint8])
            scale = self.pick([0.05, 0.05, 0.05, 1e-7, 1.0, 250.0, 260.0, 600.0])
            scales = (self.random.uniform(0.7, 1, shape) * scale).astype(numpy_type(x))[()]
            limits = np.iinfo(dtype)
            zero = self.random.integers(limits.min, limits.max + 1, shape).astype(dtype)[()]
            return dtype.__name__, {
                "scale": scales,
                "zero_point": zero if self.chance(0.8) else None,
                "axis": axis if shape else None,
            }

        name, given = parameters()
        for _ in range(self.between(2, 3)):
            codes = mb.quantize(input=x, output_dtype=name, **given)
            x = self.keep(mb.dequantize(input=codes, **given))
            if self.chance(0.15):
                name, given = parameters()
            elif self.chance(0.15):
                given = given | {"zero_point": None}
        return x

    def pool(self):
        def shortest(size):
            return LENGTHS[0] if is_symbolic(size) else size

        free = self.given["x"].shape[self.free_axis]
        x = self.take(
            lambda x: x.rank > 2 and all(size == free for size in x.shape[2:] if is_symbolic(size))
        )
        kind = self.pick(["custom", "custom", "valid", "same", "same_lower", "ceil"])
        if (kind == "ceil" and x.rank == 5) or (kind == "same_lower" and self.target == IOS15):
            kind = "custom"
        sizes, strides, pads = [], [], []
        for length in map(shortest, x.shape[2:]):
            size = self.between(1, 21 if x.rank < 5 else 10)
            pair = [self.between(0, size // 2), self.between(0, size // 2)]
            pair = {"custom": pair, "ceil": pair[:1] * 2}.get(kind, [0, 0])
            if not kind.startswith("same") and size > length + sum(pair):
                size, pair = length, [0, 0]
            sizes.append(size)
            stride = self.pick([1, 1, 2, 3, 4, 5, 6, 8, 9, 12, size])
            # With a longer one, coremltools counts a last window that holds nothing.
            strides.append(min(stride, size) if kind == "ceil" else stride)
            pads += pair
        return mb.max_pool(
            x=x,
            kernel_sizes=sizes,
            strides=strides,
            pad_type="custom" if kind == "ceil" else kind,
            pad=pads,
            ceil_mode=kind == "ceil",
        )

    def weight(self, x, *shape):
        """Dense, or compressed in one of the ways that the target has."""
        kind = self.pick(["dense", "dense", "affine", "blocks", "palette"])
        scale = 1 / np.sqrt(np.prod(shape[1:]))
        dtype = numpy_type(x)

        def codes(low, high, shape, dtype):
            return self.random.integers(low, high + 1, shape).astype(dtype)

        def scales(shape, size):
            return (self.random.uniform(0.5, 1, shape) * scale / size).astype(dtype)[()]

        if kind == "dense" or self.target == IOS15:
            return self.floats(x, *shape, scale=scale)
        if kind == "palette" and self.target < IOS18:
            bits = self.pick([1, 2, 4, 6, 8])
            packed = codes(0, 255, -(-int(np.prod(shape)) * bits // 8), np.uint8)
            lut = self.floats(x, 2**bits, scale=scale)
            return mb.constexpr_lut_to_dense(indices=packed, lut=lut, shape=np.uint32(shape))
        if kind == "affine" or self.target < IOS18:
            axis = self.between(0, 1)
            along = self.pick([(), (shape[axis],)])
            return mb.constexpr_affine_dequantize(
                quantized_data=codes(-128, 127, shape, np.int8),
                zero_point=codes(-9, 9, self.pick([(), along]), np.int8)[()],
                scale=scales(along, 128),
                axis=axis,
            )
        groups = self.pick([count for count in (1, 2, 5, shape[0]) if shape[0] % count == 0])
        blocks = [groups, *(self.pick([1, size]) for size in shape[1:])]
        if kind == "palette":
            bits = self.pick([1, 2, 3, 4, 6])
            narrow = getattr(types, f"np_uint{bits}_dtype")
            lut = self.floats(x, groups if groups < 6 else 1, *[1] * len(shape[1:]), 2**bits, 1)
            indices = codes(0, 2**bits - 1, shape, narrow)
            return mb.constexpr_lut_to_dense(indices=indices, lut=(lut * scale).astype(dtype))
        narrow = self.pick([np.int8, types.np_int4_dtype])
        return mb.constexpr_blockwise_shift_scale(
            data=codes(-8, 7, shape, narrow),
            scale=scales(blocks, 8),
            offset=codes(-2, 2, blocks, narrow) if self.chance(0.5) else None,
        )

    def layer(self, x, outputs):
        bias = self.floats(x, outputs) if self.chance(0.6) else None
        if x.rank in (3, 4) and not is_symbolic(x.shape[1]) and (x.rank == 4 or self.chance(0.5)):
            kernel = [self.pick([1, 1, 2]) for _ in x.shape[2:]]
            weight = self.weight(x, outputs, x.shape[1], *kernel)
            return mb.conv(x=x, weight=weight, bias=bias, pad_type="same")
        if x.rank > 3 or is_symbolic(x.shape[-1]):
            raise Unsuited
        if bias is None:  # coremltools would make one in fp32
            bias = np.zeros(outputs, numpy_type(x))
        return mb.linear(x=x, weight=self.weight(x, outputs, x.shape[-1]), bias=bias)

    def wide_layer(self):
        x = self.take(lambda x: elements(x) <= 8 and self.depth == 0)
        self.results.append(self.layer(x, self.pick([65536, 65537, 65540, 66000, 81920])))
        return x

    def plain_layer(self):
        x = self.take(lambda x: elements(x) < 4000)
        return self.layer(x, self.pick([1, 3, 8, 40, 40]))

    def attention(self):
        query, key, mask = (self.given[name] for name in ("query", "key", "mask"))
        masks = [None, mask, mask, lambda: self.floats(mask, *mask.shape)]
        threshold = -100 if self.smooth else -1  # rounding to fp16 takes some values across -1
        masks.append(lambda: mb.greater(x=mask, y=numpy_type(mask)(threshold)))
        chosen = self.pick(masks)
        self.results.append(
            mb.scaled_dot_product_attention(
                query=query if self.chance(0.7) else mb.tanh(x=query),
                key=key if self.chance(0.8) else self.floats(key, *key.shape),
                value=key if self.chance(0.5) else mb.sin(x=key),
                attn_mask=chosen() if callable(chosen) else chosen,
            )
        )

    def sizes(self):
        """Arithmetic on the length of an axis, which --shape folds."""
        x = self.take(lambda x: any_symbolic(x.shape) or self.chance(0.1))
        axis = max(range(x.rank), key=lambda axis: is_symbolic(x.shape[axis]))
        shape = mb.shape(x=x)
        length = mb.gather(x=shape, indices=axis)
        numbers = self.pick([shape, length, None, None])
        if numbers is None:
            numbers = mb.range_1d(start=0, end=length, step=1)
            places = mb.cast(x=numbers, dtype=types.builtin_to_string(x.dtype))
            if self.chance(0.5):
                low = numpy_type(x)(self.pick([-np.inf, -3e4, -1e9 if self.smooth else -1e4]))
                is_open = mb.less_equal(x=numbers, y=mb.floor_div(x=length, y=2))
                # Not two scalars: coremltools would state a scalar result, whatever the condition.
                places = mb.select(cond=is_open, a=mb.sin(x=places), b=low)
            else:
                places = mb.sin(x=places)
            places = mb.reshape(x=places, shape=[-1] + [1] * (x.rank - 1 - axis))
            return mb.softmax(x=mb.add(x=x, y=places), axis=axis)
        for _ in range(self.between(1, 3)):
            op = self.pick([mb.add, mb.sub, mb.mul, mb.floor_div, mb.maximum])
            numbers = op(x=numbers, y=self.pick([-7, -2, 1, 2, 3]))
        for name in self.pick([[], [], ["bool"], ["fp16"], ["fp32", "int32"]]):
            numbers = mb.cast(x=numbers, dtype=name)
        numbers = mb.reshape(x=numbers, shape=[-1])
        if self.depth == 0 and self.chance(0.3):
            self.results.append(numbers)
        last = mb.gather(x=mb.reverse(x=mb.cast(x=numbers, dtype="fp32"), axes=[0]), indices=[0])
        return mb.add(x=x, y=mb.cast(x=mb.sin(x=last), dtype=types.builtin_to_string(x.dtype)))

    def state(self):
        state = self.given["state"]
        if self.depth > 0:
            raise Unsuited
        if self.chance(0.4):
            return mb.read_state(input=state)
        x = self.take(lambda x: x.shape == state.shape)
        if x.dtype != types.fp16 or self.chance(0.5):
            x = self.cast(self.cast(x, types.fp32), types.fp16)
        return mb.coreml_update_state(state=state, value=x)

    def cond(self):
        x = self.take(lambda x: self.depth < 2 and not any_symbolic(x.shape))
        first = mb.gather(x=self.given["whole"], indices=0)

        def branch():
            outer = list(self.values)
            self.depth += 1
            self.grow(self.between(0, 2))
            inner = self.take(lambda y: (y.shape, y.dtype) == (x.shape, x.dtype))
            self.depth -= 1
            self.values = outer
            return self.pick([mb.identity, mb.tanh])(x=inner)

        return mb.cond(pred=mb.greater(x=first, y=0), _true_fn=branch, _false_fn=branch)

    # What lies between

    def unary(self):
        x = self.take()
        if self.chance(0.2):
            number = numpy_type(x)
            return mb.clip(x=x, alpha=number(-0.5), beta=np.finfo(number).max)
        return self.pick([mb.relu, mb.tanh, mb.sigmoid, mb.abs, mb.silu, mb.gelu, mb.atan])(x=x)

    def binary(self):
        x = self.take()
        if self.chance(0.5):
            y = self.take(lambda y: (y.shape, y.dtype) == (x.shape, x.dtype))
        else:
            y = self.floats(x, *self.broadcast_shape(x))
        if not self.smooth and self.chance(0.2):
            return mb.select(cond=mb.greater(x=x, y=y), a=x, b=numpy_type(x)(-np.inf))
        return self.pick([mb.add, mb.add, mb.mul, mb.maximum])(x=x, y=y)

    def reduce(self):
        x = self.take(lambda x: x.val is None)  # coremltools cannot load a reduced constant
        axis = self.axis_of(x)
        if self.chance(0.3):
            return mb.softmax(x=x, axis=axis)
        keeps = x.rank == 1 or self.chance(0.5)
        return self.pick([mb.reduce_mean, mb.reduce_max])(x=x, axes=[axis], keep_dims=keeps)

    def split(self):
        x = self.take(lambda x: not is_symbolic(x.shape[-1]) and x.shape[-1] > 1)
        first = self.between(1, x.shape[-1] - 1)
        parts = mb.split(x=x, split_sizes=[first, x.shape[-1] - first], axis=-1)
        self.keep(parts[0])
        return parts[1]

    def grow(self, count):
        steps = {
            self.copy: 4,
            self.casts: 4,
            self.transposes: 4,
            self.requantize: 3,
            self.pool: 5,
            self.wide_layer: 0.5,
            self.plain_layer: 3,
            self.sizes: 1 if self.choices is None else 5,
            self.state: 5 * ("state" in self.given),
            self.cond: 1,
            self.unary: 3,
            self.binary: 3,
            self.reduce: 1,
            self.split: 1,
        }
        shares = np.array(list(steps.values())) / sum(steps.values())
        while count > 0:
            try:
                made = self.random.choice(list(steps), p=shares)()
            except Unsuited:
                continue
            if made is not self.values[-1]:
                self.keep(made)
            count -= 1

    def output_of(self, x):
        allowed = [types.fp32, types.int32, *([types.fp16] if self.target > IOS15 else [])]
        return x if x.dtype in allowed else mb.cast(x=x, dtype="fp32")

    def program(self):
        with Function(self.inputs, opset_version=self.target) as main:
            self.given = main.inputs
            self.values = [self.given[name] for name in ("whole", "other", "x")]
            self.grow(self.between(2, 9))
            if "query" in self.given:
                self.attention()
            last = self.values[-1]
            chosen = [
                x
                for x in self.values
                if x is last or self.chance(0.12 if x.child_ops or x.op is None else 0.7)
            ]
            outputs = dict.fromkeys([*chosen, *self.results])
            main.set_outputs([self.output_of(x) for x in outputs])
        main.set_input_types(tuple(self.features))
        program = Program()
        program.add_function("main", main)
        return program

    def save(self, path):
        """Through coremltools' exporter alone, with none of its passes."""
        program = self.program()
        folder = path / "Data/com.apple.CoreML"
        (folder / "weights").mkdir(parents=True)
        usual = exporter.should_use_weight_file
        is_inline = self.chance(0.2)

        def uses_file(value, *more, **options):
            is_float = isinstance(value, np.ndarray) and value.dtype.kind == "f"
            return not (is_inline and is_float) and usual(value, *more, **options)

        with mock.patch.object(exporter, "should_use_weight_file", uses_file):
            spec = exporter.load(
                program, str(folder / "weights"), specification_version=self.target.value
            )
        (folder / "model.mlmodel").write_bytes(spec.SerializeToString(deterministic=True))
        items = {
            name: {
                "author": "com.apple.CoreML",
                "description": name,
                "name": name,
                "path": f"com.apple.CoreML/{name}",
            }
            for name in ("model.mlmodel", "weights")
        }
        manifest = {"fileFormatVersion": "1.0.0", "rootModelIdentifier": "model.mlmodel"}
        (path / "Manifest.json").write_text(json.dumps(manifest | {"itemInfoEntries": items}))
