#include "device/replies.h"

#include <algorithm>

#include "device/place.h"

namespace modelwhy {
namespace {

void require_sense(bool makes_sense) {
  if (!makes_sense) fail("the runner's reply makes no sense");
}

}  // namespace

Reply Reply::of(std::string line) {
  Reply reply{std::move(line)};
  reply.fields = nlohmann::json::parse(reply.line, nullptr, false);
  require_sense(reply.fields.is_object());
  return reply;
}

std::string line_of(const nlohmann::json& fields) {
  return fields.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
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

std::string short_text_in(const nlohmann::json& value) {
  constexpr size_t kLongestMessage = 1000;
  std::string text = value;
  if (text.size() > kLongestMessage) text.replace(kLongestMessage, text.size(), "...");
  return text;
}

}  // namespace modelwhy
