// `modelwhy completion SHELL`: a script that completes commands, flags and their choices. Any other
// word is completed as a file.

#include <fmt/format.h>

#include <regex>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"

namespace modelwhy {
namespace {

using Words = std::vector<std::string>;

struct Completable {
  Command::Help help;
  Flags flags;
  Words operands;  // the choices of its positional argument
};

std::vector<Completable> completables() {
  std::vector<Completable> all;
  for (const auto make : kCommands) {
    const std::unique_ptr<Command> command = make();
    Completable& one = all.emplace_back(command->help());
    for (Flag& flag : flags_of(*command)) {
      flag.take = nullptr;
      if (flag.is_positional()) {
        one.operands = flag.offers();
      } else {
        one.flags.push_back(flag);
      }
    }
    one.flags.push_back({"-h,--help", "", "Print the help"});
  }
  return all;
}

std::string bash_script(const std::vector<Completable>& commands) {
  Words names;
  std::string of_values;
  std::string of_words;
  for (const auto& [help, flags, operands] : commands) {
    names.push_back(help.name);
    Words spellings;
    for (const Flag& flag : flags) {
      for (const std::string& name : split(flag.name, ',')) {
        spellings.push_back(name);
        if (!flag.value.empty())
          of_values += fmt::format("    '{} {}') words='{}' ;;\n", help.name, name,
                                   join(flag.offers(), " "));
      }
    }
    of_words += fmt::format("    '{0} '*) flags='{1}' words='{2}' ;;\n", help.name,
                            join(spellings, " "), join(operands, " "));
  }
  return fmt::format(R"(_modelwhy() {{
  local word="${{COMP_WORDS[COMP_CWORD]}}" commands='{0}' command={1} flags='' words=''
  [[ $COMP_CWORD -gt 1 && " $commands " == *" ${{COMP_WORDS[1]}} "* ]] && command="${{COMP_WORDS[1]}}"
  case "$command ${{COMP_WORDS[COMP_CWORD - 1]}}" in
{2}{3}  esac
  [[ $COMP_CWORD == 1 ]] && words="$commands" flags="$flags --version"
  [[ $word == -* ]] && words="$flags"
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _modelwhy modelwhy
)",
                     join(names, " "), names[0], of_values, of_words);
}

// Up to its first remark, between single quotes.
std::string short_help(const std::string& help) {
  const std::string start = help.substr(0, std::min(help.find(" ("), help.find(';')));
  return "'" + std::regex_replace(start, std::regex(R"(['\\])"), R"(\$&)") + "'";
}

std::string fish_script(const std::vector<Completable>& commands) {
  Words others;
  for (size_t i = 1; i < commands.size(); ++i) others.push_back(commands[i].help.name);
  std::string script;
  for (const auto& [help, flags, operands] : commands) {
    script += fmt::format("complete -c modelwhy -n __fish_use_subcommand -a {} -d {}\n", help.name,
                          short_help(help.summary));
    const std::string start =
        help.name == commands[0].help.name
            ? fmt::format("complete -c modelwhy -n 'not __fish_seen_subcommand_from {}'",
                          join(others, " "))
            : fmt::format("complete -c modelwhy -n '__fish_seen_subcommand_from {}'", help.name);
    if (!operands.empty()) script += fmt::format("{} -f -a '{}'\n", start, join(operands, " "));
    for (const Flag& flag : flags) {
      script += start;
      for (const std::string& name : split(flag.name, ','))
        script += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      if (!flag.value.empty())
        script +=
            flag.offers().empty() ? " -r" : fmt::format(" -x -a '{}'", join(flag.offers(), " "));
      script += fmt::format(" -d {}\n", short_help(flag.help));
    }
  }
  return script;
}

class CompletionCommand : public Command {
 public:
  Help help() const override {
    return {"completion", "Print a script that makes a shell complete commands and flags",
            "modelwhy completion bash"};
  }

  std::vector<Flags> flags() override {
    return {{{.name = "SHELL",
              .help = "bash, zsh or fish",
              .take = store(shell_),
              .required = true,
              .choices = {"bash", "zsh", "fish"}}}};
  }

  std::string run() override {
    if (shell_ == "fish") return fish_script(completables());
    const std::string prelude =
        "(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }\n"
        "autoload -Uz bashcompinit && bashcompinit\n";
    return (shell_ == "zsh" ? prelude : "") + bash_script(completables());
  }

 private:
  std::string shell_;
};

}  // namespace

std::unique_ptr<Command> completion_command() { return std::make_unique<CompletionCommand>(); }

}  // namespace modelwhy
