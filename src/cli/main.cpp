#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "cli/flags.h"
#include "report/json.h"
#include "report/text.h"

namespace modelwhy {
namespace {

constexpr int kCheckFailed = 1;
constexpr int kWrongCall = 2;

void warn(const std::string& message) { fmt::print(stderr, "modelwhy: {}\n", printable(message)); }

Terminal standard_output() {
  Terminal terminal;
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) return terminal;
  if (size.ws_col > 0) terminal.width = size.ws_col;
  const char* no_colour = std::getenv("NO_COLOR");
  terminal.colour = no_colour == nullptr || *no_colour == '\0';
  return terminal;
}

std::string run_explain(const Invocation& call, Page& page) {
  const Explanation result = explain(call.model, !call.no_run);
  if (!result.not_run.empty()) warn(result.not_run);
  if (call.json) return explanation_json(result);
  write_explanation(page, result, call.model);
  return page.text();
}

std::string run_fix(const Invocation& call, Page& page) {
  const Repair result = fix(call.model, call.fix);
  if (call.json) return repair_json(result);
  write_repair(page, result);
  return page.text();
}

std::string run_ops(const Invocation& call, Page& page) {
  const OpListing result = list_ops(call.model);
  if (call.json) return ops_json(result, call.by);
  write_ops(page, result, call.by);
  return page.text();
}

std::string run_compare(const Invocation& call, Page& page) {
  ModelOptions other = call.model;
  other.path = call.other_path;
  const Comparison result = compare(call.model, other);
  if (call.json) return comparison_json(result);
  write_comparison(page, result);
  return page.text();
}

std::string run_profile(const Invocation& call, Page& page) {
  const Profile result = profile(call.model);
  if (call.json) return profile_json(result);
  write_profile(page, result);
  return page.text();
}

std::string run_rules(const Invocation& call, Page& page) {
  const std::vector<RuleDoc> rules =
      call.rule.empty() ? all_rules() : std::vector{find_rule(call.rule)};
  if (call.json) return rules_json(rules);
  if (call.markdown) return rules_markdown(rules);
  if (call.rule.empty()) {
    write_rule_list(page, rules);
  } else {
    write_rule(page, rules[0]);
  }
  return page.text();
}

void run(const Invocation& call) {
  static const std::map<std::string, std::string (*)(const Invocation&, Page&)> kCommands = {
      {"compare", run_compare}, {"explain", run_explain}, {"fix", run_fix},
      {"ops", run_ops},         {"profile", run_profile}, {"rules", run_rules}};
  Page page(standard_output());
  const std::string output = kCommands.at(call.command)(call, page);
  if (std::fwrite(output.data(), 1, output.size(), stdout) != output.size() ||
      std::fflush(stdout) != 0) {
    fail("standard output: {}", std::strerror(errno));
  }
}

}  // namespace
}  // namespace modelwhy

int main(int argc, char** argv) {
  using namespace modelwhy;
  try {
    defer_interrupts();
    if (const auto call = parse_flags(argc, argv)) run(*call);
    return EXIT_SUCCESS;
  } catch (const Interrupted& interrupt) {
    std::signal(interrupt.signal, SIG_DFL);
    std::raise(interrupt.signal);
    return kWrongCall;
  } catch (const CheckFailed& failure) {
    warn(failure.what());
    return kCheckFailed;
  } catch (const std::exception& error) {
    warn(error.what());
    return kWrongCall;
  }
}
