// The Python API's `metric` runs in the caller's process. For each sample it is sent a line such as
//   {"method": "forward", "expected": ["/tmp/a/0.npy"], "actual": ["/tmp/a/1.npy"]}
// and answers with a line that holds a number.

#include <fcntl.h>

#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "cli/flags.h"
#include "device/npz.h"
#include "evaluate/difference.h"
#include "evaluate/plain.h"

namespace modelwhy {
namespace {

std::vector<std::string> saved_arrays(const Values& outputs, TempDir& scratch) {
  std::vector<std::string> paths;
  for (const Value& output : outputs) {
    if (!have_like_shapes(output, output)) continue;
    const Value array = comparable_numbers(output);
    write_npy(paths.emplace_back(scratch.new_path(".npy")),
              array.dtype > DType::F64 || array.dtype == DType::BF16
                  ? plain_tensor(array, DType::F32)
                  : array);
  }
  return paths;
}

UserMetric metric_over(int socket) {
  const std::shared_ptr<FILE> answers(
      fcntl(socket, F_SETFD, FD_CLOEXEC) == 0 ? fdopen(socket, "r") : nullptr,
      [](FILE* file) { return file == nullptr || std::fclose(file) == 0; });
  if (!answers) fail("--metric-socket: {} is not open", socket);
  return [answers, socket](const std::string& method, const Values& expected,
                           const Values& actual) {
    TempDir scratch;
    const nlohmann::json request = {{"method", method},
                                    {"expected", saved_arrays(expected, scratch)},
                                    {"actual", saved_arrays(actual, scratch)}};
    const std::string line = request.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
    std::array<char, 64> answer{};
    if (dprintf(socket, "%s\n", line.c_str()) < 0 ||
        std::fgets(answer.data(), answer.size(), answers.get()) == nullptr)
      fail("your metric gave no answer");
    return std::strtod(answer.data(), nullptr);
  };
}

}  // namespace

Flags metric_flag(ModelOptions& model) {
  return {{.name = "--metric-socket",
           .value = "FD",
           .help = "How the Python API passes its `metric`",
           .take = [&](const std::string& text) { model.metric = metric_over(std::stoi(text)); },
           .whole_range = {{3, 1 << 20}}}};
}

}  // namespace modelwhy
