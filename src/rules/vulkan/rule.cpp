#include "rules/vulkan/rule.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>

#include "base/text.h"

namespace modelwhy::vulkan_rules {
namespace {

std::span<const Fallback> first_few(const std::vector<Fallback>& fallbacks) {
  constexpr size_t kMostNamed = 4;
  return {fallbacks.data(), std::min(fallbacks.size(), kMostNamed)};
}

}  // namespace

double Context::time_of(const std::vector<OpId>& ops) const {
  double ms = 0;
  for (const OpId id : ops) ms += times.op_ms[id];
  return ms;
}

std::vector<Fallback> fallbacks_among(const Context& context, const std::vector<OpId>& ops) {
  std::map<std::pair<std::string, std::string>, Fallback> by_reason;
  for (const OpId id : ops) {
    const Op& op = context.graph.ops[id];
    vulkan::Refusal refusal = context.refusals.of(op);
    if (!op.outputs.empty() && context.flow.is_input_independent(op.outputs[0])) {
      refusal.reason += ", and no input reaches it";
      refusal.remedy =
          "Run `constant_prop_pass` on the exported program before lowering, so that "
          "what no input reaches is computed once.";
    }
    by_reason.try_emplace({op.type, refusal.reason}, Fallback{op.type, refusal})
        .first->second.ops.push_back(id);
  }
  std::multimap<double, Fallback, std::greater<>> by_time;
  for (auto& [key, fallback] : by_reason) {
    const double ms = context.time_of(fallback.ops);
    by_time.emplace(ms, std::move(fallback));
  }
  std::vector<Fallback> fallbacks;
  for (auto& [ms, fallback] : by_time) fallbacks.push_back(std::move(fallback));
  return fallbacks;
}

std::string reasons_of(const std::vector<Fallback>& fallbacks) {
  std::vector<std::string> sentences;
  for (const Fallback& one : first_few(fallbacks))
    sentences.push_back(fmt::format("{} {}: {}.", one.ops.size(), one.type, one.refusal.reason));
  if (sentences.size() < fallbacks.size()) sentences.emplace_back("`modelwhy ops` has the rest.");
  return join(sentences, " ");
}

std::string remedies_of(const std::vector<Fallback>& fallbacks, std::string_view otherwise) {
  std::vector<std::string> sentences;
  bool lacks_one = fallbacks.empty();
  for (const Fallback& one : first_few(fallbacks)) {
    const std::string& remedy = one.refusal.remedy;
    lacks_one = lacks_one || remedy.empty();
    if (!remedy.empty() && std::ranges::count(sentences, remedy) == 0) sentences.push_back(remedy);
  }
  if (lacks_one) sentences.emplace_back(otherwise);
  return join(sentences, " ");
}

}  // namespace modelwhy::vulkan_rules
