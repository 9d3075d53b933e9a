#include "device/remote/address.h"

#include <algorithm>
#include <regex>

#include "base/error.h"
#include "base/text.h"

namespace modelwhy {
namespace {

// ssh itself hands a user and a host to a shell, in a ProxyCommand or a `Match exec`. So a name
// that a shell would read as more than a word is refused.
std::vector<std::string> ssh_command(const std::string& text, const std::string& rest) {
  static const std::regex kForm(
      R"((?:(\w[\w.@+-]*)@)?(?:(\w[\w.+-]*)|\[([\dA-Fa-f:][\w:.%]*)\])(?::(\d{1,5}))?/?)");
  constexpr size_t kLongest = 600;
  constexpr int kLastPort = 65535;
  std::smatch parts;
  if (rest.size() > kLongest || !std::regex_match(rest, parts, kForm) ||
      (parts[4].matched && (std::stoi(parts[4]) < 1 || std::stoi(parts[4]) > kLastPort))) {
    fail(
        "'{}' is not like ssh://user@host:22. Give any other kind of name a Host entry in ssh's "
        "settings",
        text);
  }
  // No terminal, none of the user's keys or ports lent to the device, and no command but ours. It
  // uses a shared connection, but starts none that the user's other sessions would lose with ours.
  std::vector<std::string> command = {"ssh",
                                      "-T",
                                      "-a",
                                      "-x",
                                      "-oClearAllForwardings=yes",
                                      "-oRemoteCommand=none",
                                      "-oControlMaster=no"};
  if (parts[1].matched) command.insert(command.end(), {"-l", parts[1]});
  if (parts[4].matched) command.insert(command.end(), {"-p", parts[4]});
  command.insert(command.end(), {"--", parts[parts[2].matched ? 2 : 3], "sh"});
  return command;
}

struct Remedy {
  std::string_view sign;
  std::string_view advice;
};

constexpr Remedy kRemedies[] = {
    {"unauthorized", "allow USB debugging on its screen"},
    {"more than one", "name one as adb://SERIAL, from `adb devices`"},
    {"no devices", "plug it in, and turn USB debugging on"},
    {"' not found", "see `adb devices`"},
    {"Host key verification", "connect once with ssh itself, which says why"},
    {"No space left", "make room on it"},
};

}  // namespace

Address Address::parse(const std::string& text) {
  constexpr size_t kScheme = 6;
  const std::string rest = text.substr(std::min(kScheme, text.size()));
  if (text.starts_with("ssh://")) return {text, ssh_command(text, rest)};
  if (!text.starts_with("adb://"))
    fail("'{}' names no device; give ssh://[user@]host[:port] or adb://[serial]", text);
  std::vector<std::string> command = {"adb", "shell", "-T", "sh"};
  if (!rest.empty()) command.insert(command.begin() + 1, {"-s", rest});
  return {text, command};
}

// ssh ends with the cause. adb begins with it, and may add advice.
std::string Address::cause_in(const std::string& log) const {
  constexpr size_t kLongest = 300;
  std::vector<std::string> lines = split(log, '\n');
  for (std::string& line : lines) line.erase(line.find_last_not_of(". \r") + 1);
  std::erase_if(lines, [](const std::string& line) {
    return line.empty() || line.starts_with("* daemon") ||
           line.starts_with("Warning: Permanently added");
  });
  if (lines.empty()) return "";
  const auto of_adb = std::ranges::find_if(lines, [](const std::string& line) {
    return line.starts_with("adb: ") || line.starts_with("error: ");
  });
  std::string cause = command[0] == "adb" && of_adb != lines.end() ? *of_adb : lines.back();
  for (const std::string_view lead : {"adb: ", "error: ", "ssh: "}) {
    if (cause.starts_with(lead)) cause.erase(0, lead.size());
  }
  cause.resize(std::min(cause.size(), kLongest));
  for (const auto& [sign, advice] : kRemedies) {
    if (cause.find(sign) != std::string::npos) return fmt::format("{}; {}", cause, advice);
  }
  return cause;
}

}  // namespace modelwhy
