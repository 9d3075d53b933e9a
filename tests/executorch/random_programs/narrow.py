"""Random networks tame enough to quantize, so that a wrong form stands out of the noise."""

import random

from .program import Program, Spec

ACTIVATIONS = (
    "{}",
    "{}.relu()",
    "{}.relu()",
    "F.relu6({})",
    "F.hardswish({})",
    "F.silu({})",
    "F.gelu({})",
    "F.leaky_relu({}, 0.2)",
    "{}.tanh()",
)


class Network:
    def __init__(self, seed, quantize):
        self.random = random.Random(seed)
        self.program = Program(delegate=self.chance(0.7), quantize=quantize)

    def pick(self, *items):
        return self.random.choice(items)

    def chance(self, odds):
        return self.random.random() < odds

    def do(self, line):
        self.program.lines.append(line)

    def weight(self, *shape, scale=1.0, kind="normal"):
        name = f"w{len(self.program.weights)}"
        self.program.weights[name] = Spec(shape, kind, scale)
        return f"m.{name}"

    def bias(self, size):
        return self.weight(size, scale=0.2) if self.chance(0.8) else None

    def activated(self, x):
        return self.pick(*ACTIVATIONS).format(x)

    def conv(self, x, ins, outs, taps=None, stride=1, groups=1):
        taps = taps or self.pick(1, 1, 3, 3, 5)
        weight = self.weight(outs, ins // groups, taps, taps, scale=(groups / ins) ** 0.5 / taps)
        # Channels of very different sizes. The exporter's quantizer needs a stored weight.
        if self.chance(0.4) and not self.program.quantize:
            weight = f"{weight} * {self.weight(outs, 1, 1, 1, kind='positive', scale=0.6)} ** 3"
        return f"F.conv2d({x}, {weight}, {self.bias(outs)}, {stride}, {taps // 2}, 1, {groups})"

    def linear(self, x, ins, outs):
        if self.chance(0.2):
            return f"({x} @ {self.weight(ins, outs, scale=ins**-0.5)})"
        return f"F.linear({x}, {self.weight(outs, ins, scale=ins**-0.5)}, {self.bias(outs)})"

    def image_block(self, width):
        """Returns the channels of x after it."""
        kind = self.pick(
            *[
                "conv",
                "conv",
                "depthwise",
                "grouped",
                "residual",
                "gate",
                "join",
                "pool",
                "up",
                "scale",
            ]
        )
        if kind == "conv":
            outs = self.pick(8, 12, 16)
            self.do(f"x = {self.activated(self.conv('x', width, outs))}")
            return outs
        if kind in ("depthwise", "grouped"):
            groups = width if kind == "depthwise" else 2
            self.do(f"x = {self.activated(self.conv('x', width, width, 3, 1, groups))}")
        elif kind == "residual":
            sign = self.pick("+", "+", "-")
            inner = self.conv(self.activated(self.conv("x", width, 16)), 16, width)
            self.do(f"x = {self.activated(f'(x {sign} {inner})')}")
        elif kind == "gate":
            self.do(f"x = x * {self.conv('x.mean((2, 3), True)', width, width, 1)}.sigmoid()")
        elif kind == "join":
            self.do(f"x = torch.cat([x, {self.activated(self.conv('x', width, 8))}], 1)")
            return width + 8
        elif kind == "pool":
            pools = "F.max_pool2d(x, 3, 1, 1)", "F.avg_pool2d(x, 2, 1)", "F.pad(x, (1, 0, 0, 1))"
            self.do(f"x = {self.pick(*pools)}")
        elif kind == "up":
            weight = self.weight(width, 8, 2, 2, scale=width**-0.5)
            self.do(f"x = F.conv_transpose2d(x, {weight}, {self.bias(8)}, 2)")
            return 8
        else:
            factor = self.pick(0.5, -2, self.weight(width, 1, 1, kind="positive"))
            self.do(f"x = x * {factor} + {self.pick(0.25, self.weight(width, 1, 1, scale=0.2))}")
        return width

    def on_images(self):
        rows = self.pick(12, 16, 16, "n")
        if rows == "n":
            self.program.ranges = {"n": (8, 20)}
        self.program.inputs["x"] = Spec((self.pick(1, 1, 2), 3, rows, self.pick(12, 15, 16)))
        stem = self.conv("x", 3, 8, self.pick(3, 3, 7), 1 if rows == "n" else self.pick(1, 2, 2))
        self.do(f"x = {self.activated(stem)}")
        width = 8
        for _ in range(self.random.randint(2, 4)):
            width = self.image_block(width)
        head = self.linear("x.mean((2, 3))", width, 24)
        self.do(f"return ({self.pick(self.conv('x', width, 4), head, 'x')},)")

    def on_tokens(self):
        width, words, length = 64, 1024, self.pick(1, 6, "n")
        if length == "n":
            self.program.ranges = {"n": (2, 12)}
        self.program.inputs["ids"] = Spec((self.pick(1, 2), length), "index", words)
        table = self.weight(words, width)
        self.do(f"x = F.embedding(ids, {table})")
        shared = self.linear("h", width, width)
        for _ in range(self.random.randint(1, 3)):
            scale = f"{self.weight(width, kind='positive', scale=0.6)} ** 3"
            self.do(f"h = F.layer_norm(x, [{width}], {scale}, {self.bias(width)})")
            inner = self.activated(self.linear("h", width, 96))
            if self.chance(0.4):
                inner = f"{inner} * {self.linear('h', width, 96)} / 4"
            self.do(f"x = x + {self.pick(shared, *[self.linear(inner, 96, width)] * 2)}")
        self.do(f"return ({self.pick(f'F.linear(x, {table})', self.linear('x', width, 32), 'x')},)")


def generate_network(seed, quantize=""):
    network = Network(seed, quantize)
    network.on_tokens() if seed % 3 == 0 else network.on_images()
    return network.program
