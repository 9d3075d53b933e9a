#include "tasks/fix_bounds.h"

#include <algorithm>

#include "analysis/shapes.h"
#include "base/error.h"
#include "device/method_inputs.h"
#include "fit/bounds.h"
#include "fit/context.h"
#include "formats/executorch/metadata.h"

namespace modelwhy {

namespace {

void lower_shapes(Model& model, const ModelOptions& model_options, const FixOptions& options,
                  std::vector<Repair::Bound>& bounds) {
  const InputOptions given{.shapes = options.max_shapes,
                           .shapes_flag = "--max-shape",
                           .names = model_options.inputs.names};
  InputShare share = share_among_methods(model, given);
  std::vector<Values> largest;
  for (const Graph& method : model.methods)
    largest.push_back(sized_inputs(model, method, share.of(method.name)));
  for (size_t index = 0; index < largest.size(); ++index) {
    Graph& method = model.methods[index];
    const std::vector<std::string> names = names_of_inputs(model, method, given);
    const size_t earlier = bounds.size();
    for (size_t i = 0; i < names.size(); ++i) {
      const Value& old = method[method.inputs[i]];
      if (old.shape == largest[index][i].shape) continue;
      bounds.push_back({method.name, "input " + (names[i].empty() ? std::to_string(i) : names[i]),
                        old.logical_shape(), largest[index][i].logical_shape()});
    }
    if (bounds.size() > earlier)
      within(fmt::format("--max-shape: {} of {}", method.name, model.path),
             [&] { fit::lower_bounds(method, largest[index]); });
  }
}

void lower_context(Model& model, int64_t length, std::vector<Repair::Bound>& bounds) {
  int64_t longest = 0;
  for (Graph& method : model.methods) {
    const int64_t context = within(fmt::format("--max-context: {} of {}", method.name, model.path),
                                   [&] { return fit::shorten_context(method, length); });
    if (context > length) bounds.push_back({method.name, "context", {context}, {length}});
    longest = std::max(longest, context);
  }
  if (longest == 0)
    fail("--max-context: {} has no cache that a call writes at a position", model.path);
  if (longest < length)
    fail("--max-context: the cache of {} holds {} tokens, and cannot grow", model.path, longest);
  fit::close_gaps_in_shared_states(model);
  // As ExecuTorch's text runner and optimum-executorch name them.
  for (const char* name : {"get_max_context_len", "get_max_seq_len", "get_max_cache_len"}) {
    if (executorch::stated_number(model, name).value_or(0) > length)
      executorch::state(model, name, Attr::of_int("", length));
  }
}

}  // namespace

std::vector<Repair::Bound> lower_bounds(Model& model, const ModelOptions& model_options,
                                        const FixOptions& options) {
  std::vector<Repair::Bound> bounds;
  if (!options.max_shapes.empty()) lower_shapes(model, model_options, options, bounds);
  if (options.max_context) lower_context(model, *options.max_context, bounds);
  return bounds;
}

}  // namespace modelwhy
