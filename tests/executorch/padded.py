"""Small encoders that are exported at a fixed length, and masks of every kind for them."""

import torch
import torch.nn.functional as F
from exporting import Recipe
from torch import nn

BATCH, LENGTH, WIDTH, HEADS = 2, 32, 32, 2


class Layer(nn.Module):
    def __init__(self, idiom):
        super().__init__()
        self.idiom = idiom
        self.q, self.k, self.v, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.wide, self.narrow = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, x, mask, source=None):
        y = x if source is None else source
        sides = self.q(x), self.k(y), self.v(y)
        q, k, v = (side.view(BATCH, -1, HEADS, 16).transpose(1, 2) for side in sides)
        on, lowest = mask[:, None, None].bool(), torch.finfo().min
        if self.idiom == "fused":
            mixed = F.scaled_dot_product_attention(q, k, v, on)
        elif self.idiom == "square":
            square = (1 - mask[:, None, None].repeat(1, 1, LENGTH, 1).float()) * lowest
            mixed = (q @ k.mT / 4 + square).softmax(-1) @ v
        elif self.idiom == "filled":
            mixed = (q @ k.mT / 4).masked_fill(~on, lowest).softmax(-1) @ v
        else:
            mixed = (q @ k.mT / 4 + (1 - mask[:, None, None].float()) * lowest).softmax(-1) @ v
        x = self.norm(x + self.out(mixed.transpose(1, 2).flatten(2)))
        return x + self.narrow(F.gelu(self.wide(x)))


def encoder(ending, idiom, **options):
    def forward(m, ids, mask):
        x = m.words(ids) + m.places
        return ending(m.second(m.first(x, mask), mask), mask)

    members = {"words": lambda: nn.Embedding(50, WIDTH), "places": (LENGTH, WIDTH)}
    members |= {"first": lambda: Layer(idiom), "second": lambda: Layer(idiom)}
    inputs = (lambda _: torch.randint(50, (BATCH, LENGTH)), lambda length: prefixes(length, 5))
    return Recipe(forward, inputs, members, **options)


def translator():
    """Its encoder and its decoder's cross-attention have one mask."""

    def forward(m, source, mask, target):
        x = m.second(m.first(m.words(source), mask), mask)
        return m.decoder(m.words(target), mask, x)

    base = encoder(all_tokens, "square")
    members = base.members | {"decoder": lambda: Layer("square")}
    return Recipe(forward, (*base.inputs, base.inputs[0]), members)


def masked_by_ids(m, ids):
    return m.second(m.first(m.words(ids), ids != 1), ids != 1)


def prefixes(*lengths):
    return (torch.arange(LENGTH) < torch.tensor(lengths)[:, None]).long()


def first_token(x, _):
    return x[:, 0]


def mean_of_tokens(x, mask):
    weights = mask[..., None].expand(x.shape).float()
    return (x * weights).sum(1) / weights.sum(1).clamp(min=1e-9)


def sum_of_tokens(x, mask):
    return (x * mask[..., None].float()).sum(1)


def mean_with_padding(x, _):
    return x.mean(1)


def all_tokens(x, _):
    return x


def masks():
    holes = torch.rand(BATCH, LENGTH, generator=torch.Generator().manual_seed(0)) < 0.5
    return {
        "short": prefixes(7, 3),
        "one token": prefixes(1, 1),
        "full": prefixes(LENGTH, LENGTH),
        "all off": prefixes(0, 0),
        "one row off": prefixes(9, 0),
        "on the left": prefixes(7, 3).flip(1),
        "holes": holes.long() * prefixes(20, 11),
        "the first is off": prefixes(9, 9) - prefixes(1, 2),
    }
