#include "cli/help.h"

#include <fmt/format.h>

#include "base/text.h"

namespace modelwhy {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr size_t kIndent = 2;
const std::vector<std::string> kHelpRow = {"-h, --help", "Print this help"};

void write_section(Page& page, const std::string& title, const Rows& rows) {
  page.blank();
  page.line(title, Page::Style::Strong);
  page.table({}, rows, "ll", kIndent);
}

void write_example(Page& page, const std::string& example) {
  page.blank();
  page.line("Example: " + example, Page::Style::Good);
}

std::string description_of(const Flag& flag) {
  if (flag.choices.empty() || flag.help.find(flag.choices[0]) != std::string::npos)
    return flag.help;
  return fmt::format("{}. One of: {}", flag.help, join(flag.choices, ", "));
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
                 {"--version", "Print the version, and that of the bundled runtime"}});
  write_example(page, commands.at(0)->help().example);
}

void write_command_help(Page& page, Command& command) {
  const Command::Help help = command.help();
  std::string usage = "Usage: modelwhy " + help.name;
  Rows arguments;
  Rows flags;
  for (const Flags& group : command.flags()) {
    for (const Flag& flag : group) {
      const std::vector<std::string> names = split(flag.name, ',');
      const std::string value = flag.value.empty() ? "" : " " + flag.value;
      const bool is_positional = !flag.name.starts_with('-');
      (is_positional ? arguments : flags)
          .push_back({join(names, ", ") + value, description_of(flag)});
      const std::string call = names[0] + value + (flag.repeated ? "..." : "");
      if (flag.required || is_positional) usage += flag.required ? " " + call : " [" + call + "]";
    }
  }
  flags.push_back(kHelpRow);
  page.paragraph(help.summary);
  page.blank();
  page.paragraph(usage + " [FLAGS]");
  if (!arguments.empty()) write_section(page, "Arguments", arguments);
  write_section(page, "Flags", flags);
  write_example(page, help.example);
}

}  // namespace modelwhy
