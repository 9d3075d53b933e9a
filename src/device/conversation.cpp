#include "device/conversation.h"

#include <algorithm>

#include "base/text.h"
#include "device/allowance.h"
#include "device/child.h"

namespace modelwhy {
namespace {

// In the words of ExecuTorch, XNNPACK, Python and its bindings.
bool tells_of_memory(const std::string& text) {
  constexpr std::string_view kSigns[] = {"MemoryAllocationFailed", "out_of_memory", "MemoryError",
                                         "bad_alloc"};
  return std::ranges::any_of(kSigns, [&](auto sign) { return text.find(sign) != text.npos; });
}

}  // namespace

Conversation::Conversation(Place& place, const std::string& script, const Home* home)
    : home_(home), memory_bytes_(place.memory_bytes()), process_(place.start(script, home)) {}

Reply Conversation::start(Request request, double timeout_s, std::string& unconfined) {
  request.fields["memory"] = memory_bytes_;
  request.fields["home"] = home_ != nullptr ? nlohmann::json(home_->path()) : nlohmann::json();
  Reply reply = ask(std::move(request), timeout_s);
  unconfined = reading_reply([&] { return short_text_in(reply.fields.at("unconfined")); });
  return reply;
}

Reply Conversation::ask(Request request, double timeout_s) {
  const auto cap = [&] { return describe_memory_cap(memory_bytes_); };
  try {
    Reply reply = process_->exchange(std::move(request), timeout_s);
    if (!reply.fields.contains("error")) return reply;
    const std::string cause = reading_reply([&] { return short_text_in(reply.fields["error"]); });
    const bool lacked_memory = tells_of_memory(cause) || tells_of_memory(process_->log());
    throw Refusal(lacked_memory ? fmt::format("{} ({})", cause, cap()) : cause);
  } catch (const OverMemory& error) {
    fail("{} ({})", error.what(), cap());
  }
}

std::vector<std::string> Conversation::log() {
  std::vector<std::string> lines = split(process_->log(), '\n');
  std::erase(lines, "");
  for (std::string& line : lines) line = short_text_in(line);
  return lines;
}

}  // namespace modelwhy
