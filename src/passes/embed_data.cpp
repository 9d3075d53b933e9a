// Weights in a .ptd become constants of the .pte, which passes may then fold and pack.

#include "base/sha256.h"
#include "passes/pass.h"

namespace modelwhy::passes {

namespace {

// Keys are made anew, because a key that is in both a .pte and its .ptd fails the load.
void embed_data(Model& model) {
  for (Graph& graph : model.methods) {
    for (Value& value : graph.values) {
      if (value.storage == Storage::External) {
        value.storage = Storage::Constant;
        value.marks.inside_delegate = false;
        value.memory.planned = true;
        value.key.clear();
      }
      if (value.storage == Storage::State) value.key.clear();
      if (value.quantization && value.quantization->scales_are_external) {
        value.quantization->scales_are_external = false;
        value.quantization->scales_key = "scale_" + sha256_hex(value.quantization->scales);
      }
    }
  }
}

}  // namespace

const Pass kEmbedData = {.info = {.name = "embed-data",
                                  .description = "weights moved into the file",
                                  .phase = Phase::Simplify,
                                  .exactness = Exactness::Exact},
                         .body = embed_data,
                         .asked_by = &Options::embed_data,
                         .is_required = true};

}  // namespace modelwhy::passes
