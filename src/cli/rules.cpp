#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "report/text/text.h"

namespace modelwhy {
namespace {

class RulesCommand : public Command {
 public:
  Help help() const override {
    return {"rules", "Say what a finding means", "modelwhy rules constant-work"};
  }

  std::vector<Flags> flags() override {
    return {{{.name = "ID",
              .help = "A finding's id (default: list them all)",
              .take = store(id_),
              .suggestions = rule_ids}},
            json_flag(json_),
            {{"--markdown", "", "Print the manual's page", set(markdown_)}}};
  }

  std::string run() override {
    const std::vector<RuleDoc> rules = id_.empty() ? all_rules() : std::vector{find_rule(id_)};
    if (json_) return rules_json(rules);
    if (markdown_) return rules_markdown(rules);
    return text_report(id_.empty() ? describe(rules) : describe(rules[0]), standard_output());
  }

 private:
  std::string id_;
  bool json_ = false;
  bool markdown_ = false;
};

}  // namespace

std::unique_ptr<Command> rules_command() { return std::make_unique<RulesCommand>(); }

}  // namespace modelwhy
