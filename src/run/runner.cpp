#include "run/runner.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/no_room.h"
#include "executorch/scalar_types.h"
#include "run/locate.h"

namespace modelwhy {
namespace {

using nlohmann::json;

std::vector<std::string> command_of(const RunOptions& options) {
  std::vector<std::string> command =
      options.in_python ? python_runner_command("executorch_runner") : std::vector{runner_path()};
  command.push_back(std::to_string(options.threads));
  return command;
}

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

Value value_from(const json& description) {
  if (description.is_object()) {
    const Ints order = description.at("dim_order");
    return {.dtype = executorch::dtype_from(description.at("type")),
            .shape = permuted(description.at("sizes"), order),
            .dim_order = order == identity_order(order.size()) ? Ints() : order};
  }
  Attr literal;
  if (description.is_boolean())
    literal = {.type = Attr::Type::Bool, .integer = description ? 1 : 0};
  if (description.is_number_integer()) literal = Attr::of_int("", description);
  if (description.is_number_float()) literal = Attr::of_float("", description);
  if (description.is_string()) literal = {.type = Attr::Type::Text, .text = description};
  return {.literal = literal};
}

// The mapping keeps the contents alive.
Bytes take_file(const std::string& path) {
  Bytes bytes = Bytes::map_file(path);
  std::filesystem::remove(path);
  return bytes;
}

// JSON holds only UTF-8, and a file's name may be any bytes.
std::string name_for_runner(const std::string& path, TempDir& scratch) {
  if (std::ranges::all_of(path, [](unsigned char byte) { return byte < 0x80; })) return path;
  std::string link = scratch.new_path("");
  std::error_code error;
  std::filesystem::create_symlink(std::filesystem::absolute(path), link, error);
  if (error) fail("{}: cannot be written: {}", link, error.message());
  return link;
}

}  // namespace

Runner::Runner(const RunOptions& options)
    : options_(options),
      log_path_(scratch_.new_path(".log")),
      child_(command_of(options), log_path_) {}

// The runtime logs "E 00:00:00.01 executorch:method.cpp:81] Missing operator: ...". Its first
// error is the cause; the others are its callers passing it on.
std::string Runner::logged_cause() const {
  std::ifstream log(log_path_);
  for (std::string line; std::getline(log, line);) {
    if (line.empty() || line.starts_with("I ") || line.starts_with("D ")) continue;
    const size_t place = line.find("] ");
    line.erase(line.find_last_not_of(": ") + 1);  // a failed check may have no message of its own
    return ": " + (place < line.size() ? line.substr(place + 2) : line);
  }
  return "";
}

json Runner::ask(const Session& session, const char* action, json request) {
  request["do"] = action;
  request["session"] = session.number;
  std::error_code not_yet_made;
  std::filesystem::resize_file(log_path_, 0, not_yet_made);
  try {
    json reply = json::parse(child_.exchange(request.dump(), options_.timeout_s));
    if (!reply.contains("error")) return reply;
    const std::string cause = reply["error"];
    if (cause.starts_with("cannot write "))
      throw NoRoom(request.value("file", "") + ": cannot be written: no room for the runner's " +
                   action);
    fail("{} failed with {}", action, cause);
  } catch (const Timeout&) {
    throw;
  } catch (const Error& error) {
    fail("{}{}", error.what(), logged_cause());
  } catch (const json::exception& error) {
    fail("cannot talk to the runner: {}", error.what());
  }
}

Runner::Session Runner::load(const Program& program, bool traced) {
  Session session{.number = sessions_++};
  std::vector<std::string> data_paths = program.data_paths;
  for (std::string& path : data_paths) path = name_for_runner(path, scratch_);
  const std::string path = name_for_runner(program.path, scratch_);
  const json reply = ask(session, "load",
                         {{"model", path},
                          {"data", data_paths},
                          {"method", program.method},
                          {"trace", traced},
                          {"map", options_.map_file},
                          {"weight_cache", options_.cache_weights}});
  session.cores = reply.at("cores");
  session.runtime = reply.value("runtime", "");
  session.threads = reply.at("threads");
  session.load_ms = reply.at("ms");
  return session;
}

void Runner::unload(const Session& session) { ask(session, "unload", {}); }

void Runner::set_inputs(const Session& session, const Values& inputs) {
  json descriptions = json::array();
  std::vector<Bytes> pieces;
  for (const Value& input : inputs) {
    descriptions.push_back(describe_for_runner(input));
    pieces.push_back(input.data);
  }
  const std::string path = scratch_.new_path(".in");
  write_file(path, pieces);
  ask(session, "inputs", {{"values", descriptions}, {"file", path}});
  std::filesystem::remove(path);
}

std::vector<double> Runner::call(const Session& session, int count) {
  return ask(session, "call", {{"count", count}}).at("ms");
}

Values Runner::outputs(const Session& session) {
  const std::string path = scratch_.new_path(".out");
  const json reply = ask(session, "outputs", {{"file", path}});
  const Bytes file = take_file(path);
  Values values;
  uint64_t offset = 0;
  for (const json& description : reply.at("values")) {
    Value& value = values.emplace_back(value_from(description));
    value.data = file.slice(offset, value.bytes(), "an output");
    offset += value.bytes();
  }
  return values;
}

Values Runner::run(const Session& session, const Values& inputs) {
  set_inputs(session, inputs);
  call(session, 1);
  return outputs(session);
}

double Runner::peak_bytes() { return ask({}, "memory", {}).at("peak_bytes"); }

Bytes Runner::trace(const Session& session) {
  const std::string path = scratch_.new_path(".etdump");
  ask(session, "trace", {{"file", path}});
  return take_file(path);
}

}  // namespace modelwhy
