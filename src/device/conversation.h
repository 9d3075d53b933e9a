#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "device/child.h"
#include "device/runner_home.h"

namespace modelwhy {

// Requests to a runner, in the form that runner/main.cpp describes. A model may have taken over
// its runner, so nothing in a reply is trusted.
class Conversation {
 public:
  struct Request {
    const char* action;
    nlohmann::json fields = nlohmann::json::object();
    std::vector<Bytes> bytes;
    std::vector<Descriptor> descriptors;
  };

  // Copy no part of `fields` as JSON: it may be nested deeply enough to use up the stack.
  struct Reply {
    nlohmann::json fields;
    Bytes bytes;
  };

  // The runner's own report that a request has failed. It can take further ones.
  struct Refusal : Error {
    using Error::Error;
  };

  // `home` may be null, and must outlive this object.
  Conversation(const std::vector<std::string>& command, const RunnerHome* home);

  // Has the runner enter its sandbox. Sets `unconfined` to why it has none, or empties it.
  Reply start(Request request, double timeout_s, std::string& unconfined);
  Reply ask(Request request, double timeout_s);

  // What the runner printed during the last request.
  std::vector<std::string> log();

 private:
  const RunnerHome* home_;
  uint64_t memory_bytes_;
  Child child_;
};

// These fail for any other value.
double milliseconds_in(const nlohmann::json& value);
std::vector<double> call_times_in(const nlohmann::json& list, size_t least, size_t most);
int64_t whole_number_in(const nlohmann::json& value, int64_t least, int64_t most);
// Cut to the length of a message.
std::string short_text_in(const nlohmann::json& value);

// Turns a missing field or a wrong type in a reply into an Error.
template <typename Action>
auto reading_reply(Action&& action) {
  try {
    return action();
  } catch (const nlohmann::json::exception&) {
    fail("the runner's reply makes no sense");
  }
}

}  // namespace modelwhy
