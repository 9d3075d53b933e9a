#include "device/runner.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/limits.h"
#include "device/confinement.h"
#include "device/conversation.h"
#include "device/local_place.h"
#include "device/locate.h"
#include "device/remote/device.h"
#include "formats/executorch/scalar_types.h"

namespace modelwhy {
namespace {

using nlohmann::json;

json describe_for_runner(const Value& value) {
  if (value.is_tensor()) {
    return {{"type", executorch::scalar_type_of(value.dtype)},
            {"sizes", value.logical_shape()},
            {"dim_order", value.dim_order.empty() ? identity_order(value.rank()) : value.dim_order},
            {"bytes", value.bytes()}};
  }
  const Attr literal = value.literal.value_or(Attr());
  if (literal.type == Attr::Type::Bool) return literal.integer != 0;
  if (literal.type == Attr::Type::Int) return literal.integer;
  if (literal.type == Attr::Type::Float) return literal.real;
  return literal.type == Attr::Type::Text ? json(literal.text) : json();
}

Ints whole_numbers_in(const json& list) {
  Ints numbers;
  for (const json& item : list) numbers.push_back(whole_number_in(item, 0, INT32_MAX));
  return numbers;
}

Value tensor_from(const json& description) {
  const Ints sizes = whole_numbers_in(description.at("sizes"));
  const Ints order = whole_numbers_in(description.at("dim_order"));
  const Ints plain = identity_order(sizes.size());
  if (std::ssize(sizes) > kHighestRank || !std::ranges::is_permutation(order, plain))
    fail("the runner gave an output with impossible axes");
  const auto type = static_cast<int>(whole_number_in(description.at("type"), 0, INT8_MAX));
  return {.dtype = executorch::dtype_from(type),
          .shape = permuted(sizes, order),
          .dim_order = order == plain ? Ints() : order};
}

Value literal_from(const json& description) {
  Attr literal;
  if (description.is_boolean())
    literal = {.type = Attr::Type::Bool, .integer = description ? 1 : 0};
  if (description.is_number_integer()) literal = Attr::of_int("", description);
  if (description.is_number_float()) literal = Attr::of_float("", description);
  if (description.is_string()) literal = {.type = Attr::Type::Text, .text = description};
  return {.literal = literal};
}

Values values_from(const Reply& reply) {
  constexpr size_t kMostOutputs = 1'000'000;
  const json& descriptions = reply.fields.at("values");
  require_within_limit(descriptions.size(), kMostOutputs, "outputs");
  Values values;
  uint64_t offset = 0;
  for (const json& description : descriptions) {
    if (!description.is_object()) {
      values.push_back(literal_from(description));
      continue;
    }
    Value& value = values.emplace_back(tensor_from(description));
    const int64_t size = whole_number_in(description.at("bytes"), 0, INT64_MAX);
    value.data = reply.bytes.slice(offset, size, "an output").slice(0, value.bytes(), "an output");
    offset += size;
  }
  return values;
}

void hand_over(const MethodFile& program, Request& request) {
  request.files.push_back(program.path);
  std::ranges::copy(program.data_paths, std::back_inserter(request.files));
}

Request about(const Runner::Session& session, const char* action) {
  return {action, {{"session", session.number}}};
}

}  // namespace

Place& RunOptions::place() const {
  static LocalPlace this_machine(own_folder());
  return device ? static_cast<Place&>(*device) : this_machine;
}

std::string RunOptions::machine() const { return device ? device->chip().name() : ""; }

bool RunOptions::has_doubtful_times() const {
  return device && !device->report().conditions.doubts.empty();
}

std::chrono::steady_clock::time_point RunOptions::working_time() const {
  const std::chrono::duration<double> paused(device ? device->report().conditions.paused_s : 0);
  return std::chrono::steady_clock::now() -
         std::chrono::duration_cast<std::chrono::steady_clock::duration>(paused);
}

RunOptions RunOptions::here() const {
  RunOptions options = *this;
  if (device) options.threads = 0;
  options.device.reset();
  return options;
}

class Runner::Talk {
 public:
  explicit Talk(const RunOptions& options)
      : timeout_s_(options.timeout_s),
        home_(options.in_python || options.place().is_mac() ? options.place().make_home()
                                                            : nullptr),
        conversation_(options.place(), options.in_python ? "executorch_runner" : "", home_.get()) {}

  // Returns why there is no sandbox, if so.
  std::string start(Request request) {
    std::string unconfined;
    explaining("start",
               [&] { return conversation_.start(std::move(request), timeout_s_, unconfined); });
    return unconfined;
  }

  Reply ask(Request request) {
    const std::string action = request.action;
    return explaining(action, [&] { return conversation_.ask(std::move(request), timeout_s_); });
  }

 private:
  template <typename Exchange>
  Reply explaining(const std::string& action, Exchange exchange) {
    try {
      return exchange();
    } catch (const Timeout&) {
      throw;
    } catch (const Conversation::Refusal& refusal) {
      fail("{} failed with {}{}", action, refusal.what(), logged_cause());
    } catch (const Error& error) {
      fail("{}{}", error.what(), logged_cause());
    }
  }

  // The runtime logs "E 00:00:00.01 executorch:method.cpp:81] Missing operator: ...". Its first
  // error is the cause; the others are its callers passing it on.
  std::string logged_cause() {
    for (std::string& line : conversation_.log()) {
      if (line.starts_with("I ") || line.starts_with("D ")) continue;
      const size_t place = line.find("] ");
      line.erase(line.find_last_not_of(": ") + 1);  // a failed check may have no message of its own
      const bool has_message = place != std::string::npos && place + 2 < line.size();
      return ": " + (has_message ? line.substr(place + 2) : line);
    }
    return "";
  }

  double timeout_s_;
  std::unique_ptr<Home> home_;
  Conversation conversation_;
};

Runner::Runner(const RunOptions& options)
    : options_(options), talk_(std::make_unique<Talk>(options)) {}

Runner::~Runner() = default;

void Runner::start(const std::vector<MethodFile>& programs) {
  if (is_started_) return;
  const Device* device = options_.device.get();
  const bool has_usual_threads = options_.threads == 0 && device != nullptr;
  Request request{"start", {{"threads", has_usual_threads ? device->threads() : options_.threads}}};
  if (options_.in_python) {
    for (const MethodFile& program : programs) hand_over(program, request);
  }
  const std::string unconfined = talk_->start(std::move(request));
  note_confinement(unconfined, !options_.in_python, device);
  // Whoever names a device asks for a run, and few phones have all that the sandbox needs.
  if (options_.needs_sandbox && !unconfined.empty() && device == nullptr) {
    fail("was not run, for want of a sandbox: {}. `modelwhy profile` runs it without one",
         unconfined);
  }
  is_started_ = true;
}

Runner::Session Runner::load(const MethodFile& program, bool traced) {
  constexpr int kMostThreads = 1 << 16;
  start({program});
  Session session{.number = sessions_++};
  Request request = about(session, "load");
  request.fields.update({{"method", program.method},
                         {"other_methods", program.other_methods},
                         {"trace", traced},
                         {"map", options_.map_file},
                         {"weight_cache", options_.cache_weights}});
  hand_over(program, request);
  const json reply = talk_->ask(std::move(request)).fields;
  reading_reply([&] {
    session.cores = static_cast<int>(whole_number_in(reply.at("cores"), 0, kMostThreads));
    session.threads = static_cast<int>(whole_number_in(reply.at("threads"), 0, kMostThreads));
    session.load_ms = milliseconds_in(reply.at("ms"));
    if (reply.contains("runtime")) session.runtime = short_text_in(reply["runtime"]);
  });
  return session;
}

void Runner::unload(const Session& session) { talk_->ask(about(session, "unload")); }

void Runner::set_inputs(const Session& session, const Values& inputs) {
  Request request = about(session, "inputs");
  json& descriptions = request.fields["values"] = json::array();
  for (const Value& input : inputs) {
    descriptions.push_back(describe_for_runner(input));
    if (!input.is_tensor()) continue;
    request.bytes.push_back(input.data.slice(0, input.bytes(), "an input"));
  }
  talk_->ask(std::move(request));
}

std::vector<double> Runner::call(const Session& session, int count) {
  return call(session, count, true);
}

std::vector<double> Runner::call(const Session& session, int count, bool is_timed) {
  Request request = about(session, "call");
  request.fields["count"] = count;
  request.is_timed = is_timed;
  const json reply = talk_->ask(std::move(request)).fields;
  return reading_reply([&] { return call_times_in(reply.at("ms"), count, count); });
}

// A phone slows its clock while it waits for the next request.
double Runner::least_turn_ms() const {
  constexpr double kWorkOverWaiting = 10;
  constexpr double kLongestMs = 200;
  if (!options_.device) return 0;
  return std::min(kWorkOverWaiting * options_.device->round_trip_ms(), kLongestMs);
}

Values Runner::outputs(const Session& session) {
  return reading_reply([&] { return values_from(talk_->ask(about(session, "outputs"))); });
}

Values Runner::run(const Session& session, const Values& inputs) {
  set_inputs(session, inputs);
  call(session, 1, false);
  return outputs(session);
}

double Runner::peak_bytes() {
  constexpr int64_t kMostBytes = int64_t{1} << 50;
  start();
  const json reply = talk_->ask({"memory"}).fields;
  return reading_reply(
      [&] { return static_cast<double>(whole_number_in(reply.at("peak_bytes"), 0, kMostBytes)); });
}

Bytes Runner::trace(const Session& session) { return talk_->ask(about(session, "trace")).bytes; }

}  // namespace modelwhy
