#include "device/conversation.h"

#include <algorithm>

#include "base/text.h"
#include "device/allowance.h"

namespace modelwhy {
namespace {

std::vector<std::string> environment_with(const RunnerHome* home) {
  std::vector<std::string> variables = variables_for_runner(home != nullptr);
  if (home != nullptr) std::ranges::move(home->variables(), std::back_inserter(variables));
  return variables;
}

std::string shortened(std::string text) {
  constexpr size_t kLongestMessage = 1000;
  if (text.size() > kLongestMessage) text.replace(kLongestMessage, text.size(), "...");
  return text;
}

// In the words of ExecuTorch, XNNPACK, Python and its bindings.
bool tells_of_memory(const std::string& text) {
  constexpr std::string_view kSigns[] = {"MemoryAllocationFailed", "out_of_memory", "MemoryError",
                                         "bad_alloc"};
  return std::ranges::any_of(kSigns, [&](auto sign) { return text.find(sign) != text.npos; });
}

void require_sense(bool makes_sense) {
  if (!makes_sense) fail("the runner's reply makes no sense");
}

}  // namespace

Conversation::Conversation(const std::vector<std::string>& command, const RunnerHome* home)
    : home_(home),
      memory_bytes_(memory_for_runner()),
      child_(command, environment_with(home), memory_bytes_) {}

Conversation::Reply Conversation::start(Request request, double timeout_s,
                                        std::string& unconfined) {
  request.fields["memory"] = memory_bytes_;
  request.fields["home"] = home_ != nullptr ? nlohmann::json(home_->path()) : nlohmann::json();
  Reply reply = ask(std::move(request), timeout_s);
  unconfined = reading_reply([&] { return short_text_in(reply.fields.at("unconfined")); });
  return reply;
}

Conversation::Reply Conversation::ask(Request request, double timeout_s) {
  const auto cap = [&] { return describe_memory_cap(memory_bytes_); };
  uint64_t size = 0;
  for (const Bytes& piece : request.bytes) size += piece.size();
  request.fields["do"] = request.action;
  if (size > 0) request.fields["bytes"] = size;
  const std::string line =
      request.fields.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
  try {
    child_.begin_exchange(timeout_s);
    child_.send(line, request.descriptors);
    for (const Bytes& piece : request.bytes) child_.send(piece.text());
    return reading_reply([&] {
      Reply reply{nlohmann::json::parse(child_.receive_line())};
      require_sense(reply.fields.is_object());
      if (reply.fields.contains("bytes"))
        reply.bytes = child_.receive(whole_number_in(reply.fields["bytes"], 0, INT64_MAX));
      if (!reply.fields.contains("error")) return reply;
      const std::string cause = short_text_in(reply.fields["error"]);
      const bool lacked_memory = tells_of_memory(cause) || tells_of_memory(child_.log());
      throw Refusal(lacked_memory ? fmt::format("{} ({})", cause, cap()) : cause);
    });
  } catch (const OverMemory& error) {
    fail("{} ({})", error.what(), cap());
  }
}

std::vector<std::string> Conversation::log() {
  std::vector<std::string> lines = split(child_.log(), '\n');
  std::erase(lines, "");
  for (std::string& line : lines) line = shortened(std::move(line));
  return lines;
}

double milliseconds_in(const nlohmann::json& value) {
  constexpr double kTickMs = 1e-6;  // times are divided by each other
  constexpr double kLongestMs = 1e10;
  const double ms = value;
  require_sense(ms >= 0 && ms < kLongestMs);
  return std::max(ms, kTickMs);
}

std::vector<double> call_times_in(const nlohmann::json& list, size_t least, size_t most) {
  require_sense(list.is_array() && list.size() >= least && list.size() <= most);
  std::vector<double> times;
  for (const nlohmann::json& ms : list) times.push_back(milliseconds_in(ms));
  return times;
}

int64_t whole_number_in(const nlohmann::json& value, int64_t least, int64_t most) {
  require_sense(value.is_number_integer());
  const int64_t number = value;
  require_sense(number >= least && number <= most);
  return number;
}

std::string short_text_in(const nlohmann::json& value) { return shortened(value); }

}  // namespace modelwhy
