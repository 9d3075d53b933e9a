#include "cli/commands.h"
#include "cli/flags.h"
#include "report/json.h"
#include "report/text.h"

namespace modelwhy {
namespace {

class RulesCommand : public Command {
 public:
  Help help() const override {
    return {"rules", "Say what a finding means", "modelwhy rules constant-work"};
  }

  std::vector<Flags> flags() override {
    return {{{"ID", "", "A finding's id (default: list them all)", store(id_)}},
            json_flag(json_),
            {{"--markdown", "", "Print the manual's page", set(markdown_)}}};
  }

  std::string run(Page& page) override {
    const std::vector<RuleDoc> rules = id_.empty() ? all_rules() : std::vector{find_rule(id_)};
    if (json_) return rules_json(rules);
    if (markdown_) return rules_markdown(rules);
    if (id_.empty()) {
      write_rule_list(page, rules);
    } else {
      write_rule(page, rules[0]);
    }
    return page.text();
  }

 private:
  std::string id_;
  bool json_ = false;
  bool markdown_ = false;
};

}  // namespace

std::unique_ptr<Command> rules_command() { return std::make_unique<RulesCommand>(); }

}  // namespace modelwhy
