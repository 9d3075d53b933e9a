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
  std::string_view remedy;  // in the model's source or its export
  std::string_view repair;  // what `fix` does about it; empty if nothing
};

std::vector<RuleDoc> all_rules();

// Fails on an unknown id.
RuleDoc find_rule(std::string_view id);

}  // namespace modelwhy
