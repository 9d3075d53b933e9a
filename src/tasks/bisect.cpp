#include "tasks/bisect.h"

#include <algorithm>

#include "base/text.h"

namespace modelwhy {

bool Symptom::is_like(const Symptom& other) const {
  const auto words_of = [](const std::string& message) {
    std::vector<std::string> words = split(message, ' ');
    std::erase_if(words, [](const std::string& word) {
      return word.find_first_of("0123456789/") != std::string::npos;
    });
    return words;
  };
  return hangs == other.hangs && (hangs || words_of(text) == words_of(other.text));
}

Bisection::Culprit culprit_of(const Graph& graph, const Op& op, std::string number) {
  const auto types_of = [&](const std::vector<ValueId>& ids) {
    std::vector<std::string> types;
    for (const ValueId id : ids) {
      if (graph[id].is_tensor() && graph[id].rank() > 0) types.push_back(graph[id].describe());
    }
    return join(types, ", ");
  };
  return {std::move(number), op.type, op.outputs.empty() ? "" : graph[op.outputs[0]].name,
          types_of(op.inputs) + " -> " + types_of(op.outputs)};
}

Bisection bisect(const ModelOptions& options, const std::string& output) {
  require_model(options.path);
  return is_coreml_model(options.path) ? bisect_package(options, output)
                                       : bisect_pte(options, output);
}

}  // namespace modelwhy
