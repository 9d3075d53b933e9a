#include "budget/budget.h"

#include <algorithm>

namespace modelwhy::budget {

std::vector<Limit> Budget::limits_of(const std::string& method) const {
  std::vector<Limit> given;
  if (methods.contains(method)) given = methods.at(method).limits;
  given.insert(given.end(), limits.begin(), limits.end());
  std::vector<Limit> chosen;
  for (const MetricDoc& doc : kMetrics) {
    const auto first =
        std::ranges::find(given, doc.metric, [](const Limit& limit) { return limit.doc.metric; });
    if (first != given.end() && !doc.is_of_file()) chosen.push_back(*first);
  }
  return chosen;
}

const Acceptance* Budget::acceptance_of(const std::string& id, const std::string& method) const {
  const Acceptance* general = nullptr;
  for (const Acceptance& acceptance : accepted) {
    if (acceptance.id != id) continue;
    if (acceptance.method == method) return &acceptance;
    if (acceptance.method.empty()) general = &acceptance;
  }
  return general;
}

std::string key_of(Measure measure) {
  const MeasureDoc& doc = doc_of(measure);
  return (doc.is_minimum ? "min_" : "max_") + std::string(doc.key);
}

}  // namespace modelwhy::budget
