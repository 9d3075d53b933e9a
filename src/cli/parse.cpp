#include "cli/parse.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/terminal.h"

namespace modelwhy {
namespace {

void add_flag(CLI::App& app, const Flag& flag, std::vector<std::string>& files) {
  const bool is_positional = flag.is_positional();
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
  if (!flag.choices.empty()) {
    option->check([choices = flag.choices](const std::string& word) {
      if (std::ranges::count(choices, word) > 0) return std::string();
      if (nearest(word, choices).empty())
        return fmt::format("{} not in {{{}}}", word, join(choices, ","));
      return fmt::format("there is no '{}'; {}", word, suggestion(word, choices));
    });
  }
  if (const auto& range = flag.whole_range)
    option->check(CLI::Range(range->first, range->second).description(""));
  if (const auto& range = flag.range)
    option->check(CLI::Range(range->first, range->second).description(""));
  if (!flag.excludes.empty()) option->excludes(flag.excludes);
  option->each(flag.take);
  if (is_positional) option->each([&files](const std::string& word) { files.push_back(word); });
}

// A first word that is no command is the default command's model, unless it looks like a slip.
void refuse_mistyped_command(const std::string& word, std::vector<std::string> names) {
  std::error_code unreadable;
  if (word.find_first_of("./") != std::string::npos || std::filesystem::exists(word, unreadable))
    return;
  names.insert(names.end(), {"--help", "--version"});
  if (!nearest(word, names).empty())
    fail("there is no command or file '{}'; {}", word, suggestion(word, names));
}

// Such a flag is the cause of whatever else the parser objects to.
void refuse_unknown_flag(const CLI::App& parser) {
  std::vector<std::string> names;
  for (const CLI::Option* option : parser.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  for (const std::string& word : parser.remaining()) {
    const std::string name = word.substr(0, word.find('='));
    if (name.starts_with('-') && name != "--")
      fail("{} has no flag {}; {}", parser.get_name(), name, suggestion(name, names, "see --help"));
  }
}

Page help_page() {
  constexpr size_t kLongestLine = 100;
  Terminal terminal = standard_output();
  terminal.width = std::min(terminal.width, kLongestLine);
  terminal.fits_tables = true;
  return Page(terminal);
}

// False if it only printed the command's help.
bool take_flags(Command& command, std::vector<std::string> words) {
  CLI::App parser("", command.help().name);
  command.taken_flags = flags_of(command);
  for (const Flag& flag : command.taken_flags) add_flag(parser, flag, command.files);
  std::ranges::reverse(words);
  try {
    parser.parse(words);
    return true;
  } catch (const CLI::CallForHelp&) {
    Page page = help_page();
    write_command_help(page, command);
    print(page.text());
    return false;
  } catch (const CLI::RequiredError& error) {
    refuse_unknown_flag(parser);
    fail("{}, as in `{}`; see --help", error.what(), command.help().example);
  } catch (const CLI::ParseError& error) {
    refuse_unknown_flag(parser);
    const std::string_view message = error.what();
    fail("{}{}", message, message.ends_with('?') ? "" : "; see --help");
  }
}

}  // namespace

std::unique_ptr<Command> parse_command(int argc, char** argv) {
  std::vector<std::unique_ptr<Command>> commands;
  std::vector<std::string> names;
  for (const auto make : kCommands) names.push_back(commands.emplace_back(make())->help().name);

  std::vector<std::string> words(argv + 1, argv + argc);
  if (words.empty() || words[0] == "--help" || words[0] == "-h") {
    Page page = help_page();
    write_program_help(page, commands);
    print(page.text());
    return {};
  }
  if (words[0] == "--help-markdown") {
    print(reference_page(commands));
    return {};
  }
  if (words[0] == "--version") {
    print("modelwhy " MODELWHY_VERSION " (ExecuTorch " EXECUTORCH_VERSION ")\n");
    return {};
  }
  size_t chosen = 0;
  if (const auto name = std::ranges::find(names, words[0]); name != names.end()) {
    chosen = name - names.begin();
    words.erase(words.begin());
  } else if (words.size() == 1 || !words[0].starts_with('-')) {
    refuse_mistyped_command(words[0], names);
  }
  return take_flags(*commands[chosen], words) ? std::move(commands[chosen]) : nullptr;
}

}  // namespace modelwhy
