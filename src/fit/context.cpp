#include "fit/context.h"

#include <algorithm>
#include <map>

#include "analysis/decoder.h"
#include "analysis/input_axes.h"
#include "analysis/shapes.h"
#include "fit/bounds.h"
#include "formats/executorch/memory_plan.h"
#include "ir/elements.h"
#include "ir/ops/kernel_views.h"

namespace modelwhy::fit {
namespace {

// The axis of a stored table that the op picks from by a number that it is given, with that.
std::optional<std::pair<size_t, ValueId>> lookup_of(const Graph& graph, const Op& op) {
  if (op.is(Aten::Embedding)) return std::pair(0, op.input("index"));
  if (op.is(Aten::SliceCopy) && op.input("start") != kNoValue)
    return std::pair(SliceKernel{op}.axis(graph[op.operand()].rank()), op.input("start"));
  if (const auto index = as<IndexKernel>(op))
    return std::pair(index->axis(graph[index->table()].rank()), index->index());
  return {};
}

// Rotary tables and causal masks have a row for each position.
void add_position_tables(const Graph& graph, const Dataflow& flow, const std::set<size_t>& position,
                         int64_t context, ValueAxes& axes) {
  for (const Op& op : graph.ops) {
    const auto lookup = op.inputs.empty() || !graph[op.operand()].is_constant()
                            ? std::nullopt
                            : lookup_of(graph, op);
    if (lookup && graph[op.operand()].shape[lookup->first] == context && !position.empty() &&
        analysis::inputs_behind(graph, flow, lookup->second) == position)
      axes.emplace(op.operand(), lookup->first);
  }
}

void shorten(Value& value, size_t axis, int64_t length) {
  if (value.storage == Storage::External || value.storage == Storage::Input || value.quantization)
    fail("{} has the cache's length too, and is {}", value.describe(),
         value.storage == Storage::Input ? "an input"
         : value.quantization            ? "quantized"
                                         : "in a .ptd");
  const Ints strides = strides_of(value.shape);
  value.shape[axis] = length;
  if (value.data.empty()) return;
  value.data = gather_strided(value.data, value.dtype, value.shape, strides);
  value.key.clear();
}

// Its result has been shortened.
void restate_sizes(const Graph& graph, Op& op, const Ints& old_shape) {
  const Value& result = graph[op.result()];
  const Ints shape = op.is_xnnpack() ? result.shape : result.logical_shape();
  const Ints before =
      op.is_xnnpack() ? old_shape : permuted(old_shape, inverse_of(result.dim_order));
  for (Attr& attr : op.attrs) {
    const bool is_list = attr.name == "size" || attr.name == "sizes" || attr.name == "new_shape";
    for (size_t axis = 0; is_list && attr.items.size() == shape.size() && axis < shape.size();
         ++axis) {
      Attr& size = attr.items[axis];
      if (size.type == Attr::Type::Int && size.integer == before[axis]) size.integer = shape[axis];
    }
    if (attr.name == "end" && op.kind == Kind::Fill && attr.type == Attr::Type::Int)
      attr.integer -=
          (before[0] - shape[0]) * static_cast<int64_t>(literal_in(op, "step").value_or(1));
  }
}

void require_agreeing_shapes(const Graph& graph) {
  verify(graph);
  for (const Op& op : graph.ops) {
    if (op.is_xnnpack() &&
        element_count(executorch::node_output_shape(graph, op)) != graph[op.result()].elements())
      fail("{} does not follow the cache's length", op.type);
  }
}

}  // namespace

int64_t shorten_context(Graph& method, int64_t length) {
  if (const auto decoder = analysis::decoder_of(method); decoder && decoder->most_tokens > length) {
    std::vector<Value> inputs = analysis::declared_inputs(method);
    if (!inputs[decoder->tokens].dynamic) fail("each call takes {} tokens", decoder->most_tokens);
    inputs[decoder->tokens].shape.back() = length;
    if (inputs[decoder->position].dynamic) inputs[decoder->position].shape.back() = length;
    lower_bounds(method, inputs);
  }
  const Dataflow flow(method);
  std::map<int64_t, ValueAxes> caches;  // by length
  const std::vector<analysis::CacheWrite> writes = analysis::cache_writes(method, flow);
  for (const analysis::CacheWrite& write : writes) {
    caches[method[write.cache].shape[write.axis]].emplace(write.cache, write.axis);
    caches[method[write.cache].shape[write.axis]].emplace(flow.root(write.cache), write.axis);
  }
  const Graph old = method;
  for (auto& [context, axes] : caches) {
    if (context <= length) continue;
    add_position_tables(old, flow, analysis::inputs_behind(method, flow, writes[0].position),
                        context, axes);
    for (const auto& [value, axis] : axes_joined_to(old, axes)) {
      if (method[value].shape[axis] == context) shorten(method[value], axis, length);
    }
  }
  for (Op& op : method.ops) {
    if (!op.outputs.empty() && method[op.result()].shape != old[op.result()].shape)
      restate_sizes(method, op, old[op.result()].shape);
  }
  within("a tensor joins the cache's length with another axis",
         [&] { require_agreeing_shapes(method); });
  return caches.empty() ? 0 : caches.rbegin()->first;
}

void close_gaps_in_shared_states(Model& model) {
  constexpr uint64_t kAlignment = 16;
  std::map<std::pair<int32_t, int64_t>, int64_t>
      places;  // first their sizes, then their new offsets
  for (const Graph& method : model.methods) {
    for (const Value& value : method.values) {
      if (value.storage != Storage::State || value.memory.arena == 0) continue;
      int64_t& bytes = places[{value.memory.arena, value.memory.offset}];
      bytes = std::max(bytes, value.bytes());
    }
  }
  std::map<int32_t, int64_t> ends;
  for (auto& [place, number] : places) {
    int64_t& end = ends[place.first];
    number = std::exchange(end, end + static_cast<int64_t>(align_up(number, kAlignment)));
  }
  for (Graph& method : model.methods) {
    for (Value& value : method.values) {
      if (value.storage == Storage::State && value.memory.arena != 0)
        value.memory.offset = places.at({value.memory.arena, value.memory.offset});
    }
    for (const auto& [arena, end] : ends) {
      if (arena < std::ssize(method.arena_bytes))
        method.arena_bytes[arena] = end + executorch::kSpareBytes;
    }
  }
}

}  // namespace modelwhy::fit
