#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace modelwhy {

// What `modelwhy rules` and docs/findings.md say of a finding. Prose is Markdown.
struct RuleDoc {
  std::string_view id;
  std::string_view format;  // "ExecuTorch"
  std::string_view summary;
  std::string_view explanation;
  std::string_view remedy;             // in the model's source or its export
  std::string_view repair;             // what `fix` does about it; empty if nothing
  std::string_view repair_on_request;  // the same, with a flag

  std::string all_repairs() const;
};

std::vector<RuleDoc> all_rules();
std::vector<std::string> rule_ids();

// Fails on an unknown id.
RuleDoc find_rule(std::string_view id);

}  // namespace modelwhy
