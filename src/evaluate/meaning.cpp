#include "evaluate/meaning.h"

#include <algorithm>

#include "ir/dataflow.h"

namespace modelwhy {
namespace {

// Whether a softmax or a linear head gives the value, but for a bias, a scale or a squashing.
bool comes_from_head(const Graph& graph, const Dataflow& flow, ValueId value) {
  constexpr int kMostSteps = 12;
  for (int step = 0; step < kMostSteps && flow.producer(value) != kNoOp; ++step) {
    const Op& op = graph.ops[flow.producer(value)];
    std::vector<ValueId> varying;
    std::ranges::copy_if(op.inputs, std::back_inserter(varying), [&](ValueId input) {
      return graph[input].is_tensor() && graph[input].storage != Storage::External &&
             !flow.is_input_independent(input);
    });
    if (op.kind == Kind::Softmax) return true;
    if (varying.size() != 1) return false;
    if (op.kind == Kind::Linear || op.kind == Kind::MatMul) return true;
    if (op.kind == Kind::Convolution)  // of one pixel
      return graph[value].elements() == graph[value].shape[0] * graph[op.inputs.at(1)].shape[0];
    if (op.kind == Kind::Norm || op.kind == Kind::Reduce || op.kind == Kind::Pool) return false;
    value = varying[0];
  }
  return false;
}

}  // namespace

std::vector<Meaning> meanings_of_outputs(const Graph& graph) {
  constexpr int64_t kNarrowestEmbedding = 16;
  constexpr int64_t kWidestEmbedding = 8192;
  const Dataflow flow(graph);
  std::vector<Meaning> meanings;
  for (const ValueId output : graph.outputs) {
    Ints shape = graph[output].logical_shape();
    while (shape.size() > 2 && shape.back() == 1) shape.pop_back();
    const bool has_rows = !shape.empty() && shape.size() <= 3;
    const bool is_embedding =
        has_rows && shape.back() >= kNarrowestEmbedding && shape.back() <= kWidestEmbedding;
    meanings.push_back(has_rows && comes_from_head(graph, flow, output) ? Meaning::Scores
                       : is_embedding                                   ? Meaning::Embedding
                                                                        : Meaning::Signal);
  }
  return meanings;
}

}  // namespace modelwhy
