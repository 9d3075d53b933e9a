#include "cli/help.h"

#include <fmt/format.h>

#include <array>
#include <map>

#include "base/text.h"
#include "passes/coreml/pipeline.h"

namespace modelwhy {
namespace {

constexpr size_t kIndent = 2;
const std::vector<std::string> kHelpRow = {"-h, --help", "Print this help"};

void write_section(Page& page, const std::string& title, const Rows& rows) {
  page.blank();
  page.line(title, Tone::Strong);
  page.table({}, rows, "ll", kIndent);
}

void write_example(Page& page, const std::string& example) {
  page.blank();
  page.line("Example: " + example, Tone::Good);
}

std::string description_of(const Flag& flag) {
  if (flag.choices.empty() || flag.help.find(flag.choices[0]) != std::string::npos)
    return flag.help;
  return fmt::format("{}. One of: {}", flag.help, join(flag.choices, ", "));
}

std::string spelling_of(const Flag& flag) {
  return join(split(flag.name, ','), ", ") + (flag.value.empty() ? "" : " " + flag.value);
}

std::string usage_of(Command& command) {
  std::string usage = "modelwhy " + command.help().name;
  for (const Flag& flag : flags_of(command)) {
    const std::string call = split(flag.name, ',')[0] +
                             (flag.value.empty() ? "" : " " + flag.value) +
                             (flag.repeated ? "..." : "");
    if (flag.required || flag.is_positional())
      usage += flag.required ? " " + call : " [" + call + "]";
  }
  return usage;
}

std::string list_of_passes(const std::string& title, const std::vector<passes::PassInfo>& all) {
  constexpr std::array kPhases = {"simplify", "lower", "target", "choose", "quantize"};
  constexpr std::array kResults = {"exact", "rounding", "steps", "lossy"};
  std::string text = fmt::format(
      "\n### {}\n\n| Pass | Change | Phase | Result | Repairs |\n|---|---|---|---|---|\n", title);
  for (const auto& [name, description, phase, exactness, repairs] : all) {
    text += fmt::format("| `{}` | {} | {} | {} | {} |\n", name, description,
                        kPhases.at(static_cast<size_t>(phase)),
                        kResults.at(static_cast<size_t>(exactness)),
                        repairs.empty() ? "" : fmt::format("[{0}](findings.md#{0})", repairs));
  }
  return text;
}

}  // namespace

void write_program_help(Page& page, const std::vector<std::unique_ptr<Command>>& commands) {
  page.paragraph("Says why an on-device model is slow, and writes a faster one.");
  page.blank();
  page.paragraph("Usage: modelwhy [COMMAND] MODEL [FLAGS]");
  Rows rows;
  for (const auto& command : commands)
    rows.push_back({command->help().name, command->help().summary});
  write_section(page, "Commands", rows);
  write_section(page, "Flags",
                {{kHelpRow[0], kHelpRow[1] + "; after a command, its own"},
                 {"--version", "Print the version, and that of the bundled runtime"},
                 {"--help-markdown", "Print the manual's page of all commands and flags"}});
  write_example(page, commands.at(0)->help().example);
}

void write_command_help(Page& page, Command& command) {
  Rows arguments;
  Rows flags;
  for (const Flag& flag : flags_of(command))
    (flag.is_positional() ? arguments : flags).push_back({spelling_of(flag), description_of(flag)});
  flags.push_back(kHelpRow);
  page.paragraph(command.help().summary);
  page.blank();
  page.paragraph("Usage: " + usage_of(command) + " [FLAGS]");
  if (!arguments.empty()) write_section(page, "Arguments", arguments);
  write_section(page, "Flags", flags);
  write_example(page, command.help().example);
}

std::string reference_page(const std::vector<std::unique_ptr<Command>>& commands) {
  // A flag that several commands take is described once, in the words of the first.
  std::map<std::string, Lines> takers;
  for (const auto& command : commands) {
    for (const Flag& flag : flags_of(*command)) takers[flag.name].push_back(command->help().name);
  }
  const auto is_shared = [&](const Flag& flag) { return takers[flag.name].size() > 2; };
  std::string own;
  std::string shared;
  for (const auto& command : commands) {
    const Command::Help help = command->help();
    own += fmt::format("\n## {}\n\n`{}`\n\n{}.\n\n", help.name, usage_of(*command), help.summary);
    for (const Flag& flag : flags_of(*command)) {
      if (flag.is_positional()) continue;
      const std::string item = fmt::format("- `{}`: {}.", spelling_of(flag), description_of(flag));
      if (!is_shared(flag)) {
        own += item + "\n";
      } else if (takers[flag.name][0] == help.name) {
        shared += fmt::format("{} *{}*\n", item, join(takers[flag.name], "/"));
      }
    }
    if (own.ends_with("\n\n")) own.pop_back();
  }
  return "# Commands\n\n<!-- Written by scripts/docs, from src/cli/ and src/passes/. -->\n" + own +
         "\n## Shared flags\n\n" + shared +
         "\n## Passes\n\n`fix --skip` takes these names. A result is `exact`, may differ by "
         "`rounding`\nin its last bits or by `steps` of a tensor that was quantized already, or is "
         "`lossy`, which needs `--allow`.\n" +
         list_of_passes("For a .pte", passes::all_passes()) +
         list_of_passes("For Core ML", coreml::all_passes());
}

}  // namespace modelwhy
