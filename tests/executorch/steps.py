"""Methods that an app calls in a loop with one input unchanged, and others that look like them."""

import torch
import torch.nn.functional as F
from causes import lower
from exporting import Net, quantized, write_program
from torch import nn

WIDTH, HEADS, VOCABULARY, SLOTS, SOURCE = 64, 4, 100, 256, 600


def heads(x):
    return x.view(len(x), -1, HEADS, WIDTH // HEADS).transpose(1, 2)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))

    def project(self, memory):
        return heads(self.k(memory)), heads(self.v(memory))

    def attend(self, x, keys, values, **options):
        mixed = F.scaled_dot_product_attention(heads(self.q(x)), keys, values, **options)
        return x + self.out(mixed.transpose(1, 2).reshape(x.shape))

    def forward(self, x, memory, **options):
        return self.attend(x, *self.project(memory), **options)


def net(function, **buffers):
    torch.manual_seed(0)
    members = {
        "words": lambda: nn.Embedding(VOCABULARY, WIDTH),
        "own": Attention,
        "cross": Attention,
        "f": lambda: nn.Linear(WIDTH, WIDTH),
        "head": lambda: nn.Linear(WIDTH, VOCABULARY),
        "score": lambda: nn.Linear(WIDTH, 1),
    }
    return Net(function, members, buffers).eval()


def program(function, *inputs, dynamic=None, **buffers):
    with torch.no_grad():
        return torch.export.export(
            net(function, **buffers), inputs, dynamic_shapes=dynamic and (dynamic,)
        )


def tokens(count):
    return torch.randint(VOCABULARY, (1, count))


def rows(count=SOURCE):
    return torch.randn(1, count, WIDTH)


def cache(slots=SLOTS):
    return (1, HEADS, slots, WIDTH // HEADS)


CACHES = {"keys": cache(), "values": cache()}
POSITION = torch.tensor([0])


def over_cache(m, token, position, keys, values):
    x = m.words(token)
    keys[:, :, position], values[:, :, position] = m.own.project(x)
    return m.own.attend(x, keys, values, attn_mask=(torch.arange(SLOTS) <= position)[None])


def step(m, token, encoded, position):
    return m.head(m.cross(over_cache(m, token, position, m.keys, m.values), encoded))


def step_on_projections(m, token, keys, values, position):
    return m.head(m.cross.attend(over_cache(m, token, position, m.keys, m.values), keys, values))


def encode(m, audio):
    return m.f(audio).tanh()


# An input stays


def encoder_and_decoder(path):
    decoder = program(step, tokens(1), rows(), POSITION, **CACHES)
    write_program({"encoder": program(encode, rows()), "decoder": decoder}, path)


def quantized_decoder(path):
    inputs = (tokens(1), rows(), POSITION)
    with torch.no_grad():
        model = quantized(net(step, **CACHES), inputs, dynamic=True)
        write_program(torch.export.export(model, inputs), path)


def growing_cache(path):
    def grow(m, token, encoded, keys, values):
        x = m.words(token)
        keys, values = (
            torch.cat(pair, 2) for pair in zip((keys, values), m.own.project(x), strict=True)
        )
        return m.head(m.cross(m.own.attend(x, keys, values), encoded)), keys, values

    past, source = {2: torch.export.Dim("past", max=99)}, {1: torch.export.Dim("source", max=999)}
    inputs = (tokens(1), rows(), torch.randn(cache(5)), torch.randn(cache(5)))
    write_program(program(grow, *inputs, dynamic=(None, source, past, past)), path)


def t5_decoder_without_cache(path):
    import transformers

    config = transformers.T5Config(
        vocab_size=VOCABULARY, d_model=WIDTH, d_kv=16, d_ff=64, num_layers=2, num_heads=HEADS
    )

    def decode(m, ids, encoded, mask):
        states = m.t5.decoder(
            input_ids=ids,
            encoder_hidden_states=encoded,
            encoder_attention_mask=mask,
            use_cache=False,
        )
        return m.t5.lm_head(states[0])

    model = Net(decode, {"t5": lambda: transformers.T5ForConditionalGeneration(config)}, {}).eval()
    inputs = (tokens(4), rows(), torch.ones(1, SOURCE, dtype=torch.long))
    with torch.no_grad():
        write_program(torch.export.export(model, inputs), path)


def translate(m, source, target):
    encoded, x = m.words(source), m.words(target)
    return m.head(m.cross(m.own(x, x, is_causal=True), m.own(encoded, encoded)))


def whole_model_at_any_length(path):
    length = {1: torch.export.Dim("length", min=2, max=16)}
    write_program(program(translate, tokens(200), tokens(8), dynamic=(None, length)), path)


def additive_attention(path):
    def spell(m, token, state, encoded):
        weights = m.score((m.f(encoded) + m.own.q(state)).tanh()).view(1, 1, -1).softmax(-1)
        state = m.own.k(m.words(token) + torch.bmm(weights, encoded)).tanh()
        return m.head(state), state

    write_program(program(spell, tokens(1), rows(1), rows(2000)), path)


def timed(m, x, timestep):
    return x + m.f((timestep[:, None] * torch.arange(WIDTH)).sin())


def diffusion(path):
    def denoise(m, sample, timestep, text):
        return m.cross(timed(m, sample, timestep), text)

    write_program(program(denoise, rows(32), torch.tensor([0.5]), rows(300)), path)


def diffusion_with_added_condition(path):
    def denoise(m, sample, timestep, frames):
        return m.own.q(timed(m, sample, timestep) + m.own.k(frames).relu().mean(1, True))

    write_program(program(denoise, rows(32), torch.tensor([0.5]), rows()), path)


# It may


def whole_model_at_one_length(path):
    write_program(program(translate, tokens(200), tokens(8)), path)


def prompted_decoder(path):
    decoder = program(lambda m, image, points: m.score(m.cross(points, image)), rows(), rows(3))
    write_program({"encoder": program(encode, rows()), "decoder": decoder}, path)


# None does, or its work is done once


def two_towers(path):
    def similarity(m, text, image):
        return m.own(x := m.words(text), x).mean(1) @ m.cross(image, image).mean(1).T

    write_program(program(similarity, tokens(8), rows(200)), path)


def encoder_with_mask(path):
    def embed(m, text, mask):
        x = m.words(text)
        for layer in m.own, m.cross:
            x = layer(x, x, attn_mask=mask[:, None, None] > 0)
        return m.head(x)

    write_program(program(embed, tokens(64), torch.ones(1, 64)), path)


def reranker_with_one_decoder_token(path):
    write_program(program(translate, tokens(200), tokens(1)), path)


def question_about_an_image(path):
    answer = program(
        lambda m, text, image: m.score(m.cross(m.words(text), image)), tokens(8), rows()
    )
    write_program(answer, path)


def image_pair(path):
    both = program(lambda m, a, b: m.cross(a, b) @ m.cross(b, a).mT, rows(200), rows(200))
    one_way = program(lambda m, a, b: m.score(m.cross(a, b)), rows(200), rows(200))
    write_program({"encoder": program(encode, rows(200)), "both": both, "one_way": one_way}, path)


def transducer(path):
    """Its frame of audio changes as often as its token."""

    def join(m, token, state, frame):
        state = m.own.q(m.words(token) + state).tanh()
        return m.head((state + m.f(m.own.k(frame.view(1, 1, -1)).relu())).relu()), state

    write_program(program(join, tokens(1), rows(1), torch.randn(WIDTH)), path)


def first_step_that_returns_its_projections(path):
    def start(m, prompt, encoded):
        projected = m.cross.project(encoded)
        return m.head(m.cross.attend(m.words(prompt), *projected)), *projected

    write_program(program(start, tokens(4), rows()), path)


def projected_in_the_encoder(path):
    """The remedy."""
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir.passes import MemoryPlanningPass

    def encoder(m, audio):
        return [x.contiguous() for x in m.cross.project(encode(m, audio))]

    projected = (torch.randn(cache(SOURCE)), torch.randn(cache(SOURCE)))
    programs = {
        "encoder": program(encoder, rows()),
        "decoder": program(step_on_projections, tokens(1), *projected, POSITION, **CACHES),
    }
    plan = MemoryPlanningPass(alloc_graph_input=False)
    lower(programs, path, XnnpackPartitioner(), memory_planning_pass=plan)


STORES = {"source_keys": cache(SOURCE), "source_values": cache(SOURCE)}


def stored_at_each_step(m, token, encoded, position):
    places = torch.arange(SOURCE)
    m.source_keys[:, :, places], m.source_values[:, :, places] = m.cross.project(encoded)
    return m.head(m.cross.attend(m.words(token) + position, m.source_keys, m.source_values))


def cross_attention_through_a_buffer(path):
    """It has no self-attention, and fills a cache with the same keys at each step."""
    decoder = program(stored_at_each_step, tokens(1), rows(), POSITION, **STORES)
    write_program({"encoder": program(encode, rows()), "decoder": decoder}, path)
