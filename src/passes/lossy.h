#pragma once

#include <array>

#include "rewrite/pass_info.h"

namespace modelwhy::passes {

// These need samples and a runtime, so src/quantize/ applies them after all others.
constexpr std::array<PassInfo, 4> kLossyPasses = {{
    {"int4", "layers given 4-bit weights", Phase::Quantize, Exactness::Lossy},
    {"int8", "layers quantized to int8", Phase::Quantize, Exactness::Lossy},
    {"fp16", "layers computed in fp16", Phase::Quantize, Exactness::Lossy},
    {"fp16-weights", "weights stored in fp16", Phase::Quantize, Exactness::Lossy},
}};

}  // namespace modelwhy::passes
