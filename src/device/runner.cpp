#include "device/runner.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "base/error.h"
#include "base/limits.h"
#include "device/confinement.h"
#include "device/conversation.h"
#include "device/locate.h"
#include "formats/executorch/scalar_types.h"

namespace modelwhy {
namespace {

using nlohmann::json;
using Request = Conversation::Request;

#ifdef __APPLE__
constexpr bool kBundledRunnerWrites = true;  // it has Core ML, which compiles a model to files
#else
constexpr bool kBundledRunnerWrites = false;
#endif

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

Values values_from(const Conversation::Reply& reply) {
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

// The runner gets a file that is open for reading, and never its name.
void hand_over(const MethodFile& program, Request& request) {
  std::vector<std::string> paths = program.data_paths;
  paths.insert(paths.begin(), program.path);
  for (const std::string& path : paths) {
    const int file =
        request.descriptors.emplace_back(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK))
            .number();
    struct stat status {};
    if (file < 0 || fstat(file, &status) != 0) fail("{}: {}", path, std::strerror(errno));
    if (!S_ISREG(status.st_mode)) fail("{}: is not a regular file", path);
    request.fields["files"].push_back(status.st_size);
  }
}

Request about(const Runner::Session& session, const char* action) {
  return {action, {{"session", session.number}}};
}

}  // namespace

class Runner::Process {
 public:
  explicit Process(const RunOptions& options)
      : timeout_s_(options.timeout_s),
        home_(options.in_python || kBundledRunnerWrites ? std::make_unique<RunnerHome>() : nullptr),
        conversation_(options.in_python ? python_runner_command("executorch_runner")
                                        : std::vector{runner_path()},
                      home_.get()) {}

  // Returns why there is no sandbox, if so.
  std::string start(Request request) {
    std::string unconfined;
    explaining(request.action,
               [&] { return conversation_.start(std::move(request), timeout_s_, unconfined); });
    return unconfined;
  }

  Conversation::Reply ask(Request request) {
    return explaining(request.action,
                      [&] { return conversation_.ask(std::move(request), timeout_s_); });
  }

 private:
  template <typename Exchange>
  Conversation::Reply explaining(const char* action, Exchange exchange) {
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
  std::unique_ptr<RunnerHome> home_;
  Conversation conversation_;
};

Runner::Runner(const RunOptions& options)
    : options_(options), process_(std::make_unique<Process>(options)) {}

Runner::~Runner() = default;

void Runner::start(const std::vector<MethodFile>& programs) {
  if (is_started_) return;
  Request request{"start", {{"threads", options_.threads}, {"spool", false}}};
  if (options_.in_python) {
    for (const MethodFile& program : programs) hand_over(program, request);
  }
  const std::string unconfined = process_->start(std::move(request));
  note_confinement(unconfined, !options_.in_python);
  if (options_.needs_sandbox && !unconfined.empty()) {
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
  const json reply = process_->ask(std::move(request)).fields;
  reading_reply([&] {
    session.cores = static_cast<int>(whole_number_in(reply.at("cores"), 0, kMostThreads));
    session.threads = static_cast<int>(whole_number_in(reply.at("threads"), 0, kMostThreads));
    session.load_ms = milliseconds_in(reply.at("ms"));
    if (reply.contains("runtime")) session.runtime = short_text_in(reply["runtime"]);
  });
  return session;
}

void Runner::unload(const Session& session) { process_->ask(about(session, "unload")); }

void Runner::set_inputs(const Session& session, const Values& inputs) {
  Request request = about(session, "inputs");
  json& descriptions = request.fields["values"] = json::array();
  for (const Value& input : inputs) {
    descriptions.push_back(describe_for_runner(input));
    if (!input.is_tensor()) continue;
    request.bytes.push_back(input.data.slice(0, input.bytes(), "an input"));
  }
  process_->ask(std::move(request));
}

std::vector<double> Runner::call(const Session& session, int count) {
  Request request = about(session, "call");
  request.fields["count"] = count;
  const json reply = process_->ask(std::move(request)).fields;
  return reading_reply([&] { return call_times_in(reply.at("ms"), count, count); });
}

Values Runner::outputs(const Session& session) {
  return reading_reply([&] { return values_from(process_->ask(about(session, "outputs"))); });
}

Values Runner::run(const Session& session, const Values& inputs) {
  set_inputs(session, inputs);
  call(session, 1);
  return outputs(session);
}

double Runner::peak_bytes() {
  constexpr int64_t kMostBytes = int64_t{1} << 50;
  start();
  const json reply = process_->ask({"memory"}).fields;
  return reading_reply(
      [&] { return static_cast<double>(whole_number_in(reply.at("peak_bytes"), 0, kMostBytes)); });
}

Bytes Runner::trace(const Session& session) { return process_->ask(about(session, "trace")).bytes; }

}  // namespace modelwhy
