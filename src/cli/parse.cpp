#include "cli/parse.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>

#include "base/error.h"
#include "cli/commands.h"

namespace modelwhy {
namespace {

void add_flag(CLI::App& app, const Flag& flag) {
  const bool is_positional = !flag.name.starts_with('-');
  if (flag.value.empty() && !is_positional) {
    app.add_flag_callback(
        flag.name, [take = flag.take] { take(""); }, flag.help);
    return;
  }
  CLI::Option* option = app.add_option(flag.name, flag.help)->type_name(flag.value);
  option->required(flag.required);
  if (flag.repeated || flag.is_list) option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (flag.repeated && is_positional) option->expected(1, -1)->allow_extra_args();
  if (flag.is_list) option->delimiter(',');
  if (!flag.choices.empty()) option->check(CLI::IsMember(flag.choices).description(""));
  if (const auto& range = flag.whole_range)
    option->check(CLI::Range(range->first, range->second).description(""));
  if (const auto& range = flag.range)
    option->check(CLI::Range(range->first, range->second).description(""));
  if (!flag.excludes.empty()) option->excludes(flag.excludes);
  option->each(flag.take);
}

}  // namespace

std::unique_ptr<Command> parse_command(int argc, char** argv) {
  CLI::App app("Says why an on-device model is slow, and writes a faster one.", "modelwhy");
  app.set_version_flag("--version",
                       "modelwhy " MODELWHY_VERSION " (ExecuTorch " EXECUTORCH_VERSION ")");
  app.footer("Example: modelwhy model.pte");
  app.require_subcommand(1);
  std::map<std::string, std::unique_ptr<Command>> commands;
  for (const auto make : kCommands) {
    std::unique_ptr<Command> command = make();
    const Command::Help help = command->help();
    CLI::App& parser = *app.add_subcommand(help.name, help.summary);
    parser.footer("Example: " + help.example);
    for (const Flags& group : command->flags()) {
      for (const Flag& flag : group) add_flag(parser, flag);
    }
    commands[help.name] = std::move(command);
  }

  std::vector<std::string> words(argv + 1, argv + argc);
  if (words.empty()) words = {"--help"};
  if (!commands.contains(words[0]) && app.get_option_no_throw(words[0]) == nullptr)
    words.insert(words.begin(), "explain");
  std::ranges::reverse(words);
  try {
    app.parse(words);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return {};
  } catch (const CLI::ParseError& error) {
    fail("{}; see --help", error.what());
  }
  return std::move(commands.at(app.get_subcommands().at(0)->get_name()));
}

}  // namespace modelwhy
