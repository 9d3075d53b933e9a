#include "device/remote/link.h"

#include <algorithm>

#include "device/local_place.h"
#include "device/replies.h"

namespace modelwhy {
namespace {

// A --timeout that is meant to catch a hanging model may be too short for any connection.
constexpr double kLeastPatienceS = 3;
constexpr double kLongestSilenceS = 30;  // once it has answered; an agent sends a pulse
constexpr double kFarewellS = 2;

}  // namespace

Link::Link(Address address, double timeout_s)
    : address_(std::move(address)),
      patience_s_(std::max(timeout_s, kLeastPatienceS)),
      child_(address_.command) {}

// The agent ends its runners and tidies up before the connection closes.
Link::~Link() {
  pulse_.reset();
  if (has_answered_) child_.hang_up(kFarewellS);
}

void Link::fault(const std::string& cause) const {
  throw DeviceFault(fmt::format("{}: {}", address_.text, cause));
}

template <typename Action>
auto Link::guarded(Action action) {
  const double silence_s = has_answered_ ? std::min(patience_s_, kLongestSilenceS) : patience_s_;
  try {
    child_.begin_exchange(silence_s);
    return action();
  } catch (const Timeout&) {
    fault(has_answered_ ? fmt::format("was lost: no sign of life for {:g} s", silence_s)
                        : fmt::format("gave no answer within {:g} s (--timeout)", silence_s));
  } catch (const Error& error) {
    const std::string& program = address_.command[0];
    const std::string cause = address_.cause_in(child_.log());
    if (pulse_) fault("was lost in the middle of the run" + (cause.empty() ? "" : ": " + cause));
    if (!cause.empty()) fault(cause);
    fault(error.what() == "cannot start " + program
              ? fmt::format("needs the program `{}`, which is not on the PATH", program)
              : "closed the connection");
  }
}

void Link::tell_shell(std::string_view bytes) {
  guarded([&] { child_.send(bytes); });
}

std::string Link::hear_shell(std::vector<std::string>* others) {
  constexpr std::string_view kMark = "modelwhy:";
  constexpr int kMostLines = 100'000;
  return guarded([&] {
    for (int count = 0; count < kMostLines; ++count) {
      std::string line = child_.receive_line();
      if (line.starts_with(kMark)) {
        has_answered_ = true;
        return line.substr(kMark.size());
      }
      if (others != nullptr) others->push_back(std::move(line));
    }
    fault("does not answer as a POSIX shell");
  });
}

void Link::begin_pulse() {
  pulse_.emplace([this] { child_.send_empty_line(); });
}

Reply Link::ask(Request request) {
  if (!std::exchange(is_in_step_, false)) fault("was lost in the middle of the run");
  Reply reply = guarded([&] {
    {
      const auto paused = pulse_.value().pause();
      send_request(child_, std::move(request));
    }
    std::string line;
    while (line.empty()) line = child_.receive_line();
    return receive_reply(child_, std::move(line));
  });
  is_in_step_ = true;
  if (const auto cause = reply.fields.find("fault"); cause != reply.fields.end())
    fault(cause->is_string() ? short_text_in(*cause) : "failed");
  return reply;
}

void Link::drop(int id) noexcept {
  try {
    ask({"drop", {{"id", id}}});
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next request reports it
  }
}

}  // namespace modelwhy
