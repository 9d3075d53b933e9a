#include "tasks/device.h"

#include <algorithm>

#include "base/progress.h"
#include "device/mac.h"
#include "device/peak_rates.h"
#include "device/probes.h"
#include "device/remote/bootstrap.h"
#include "device/remote/device.h"
#include "evaluate/error.h"

namespace modelwhy {
namespace {

DeviceCheck::Test run_on_both(const RunOptions& run, const std::string& name, const Probe& probe) {
  constexpr double kTolerance = 1e-4;  // two processors add in different orders
  const Progress progress("Testing " + name);
  DeviceCheck::Test test{.name = name, .tolerance = kTolerance};
  Runner here(run.here());
  const Value expected = run_probe(here, probe).outputs.at(0);
  try {
    Runner there(run);
    test.error = ErrorMeasure(expected, {.bytes_round = true})
                     .largest(run_probe(there, probe).outputs.at(0));
  } catch (const Error& error) {
    test.problem = error.what();
  }
  return test;
}

std::string coreml_on(const RunOptions& run) {
  try {
    return "coremltools " + coremltools_version(run);
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

bool DeviceCheck::has_passed() const { return std::ranges::all_of(tests, &Test::has_passed); }

DeviceCheck look_at_device(const RunOptions& run, bool runs_tests) {
  DeviceCheck check{.machine = run.machine(), .unconfined = run.device->unconfined()};
  if (runs_tests) {
    check.tests = {run_on_both(run, "matmul", narrow_probe(100)),
                   run_on_both(run, "int8 matmul", int8_probe()),
                   run_on_both(run, "convolution", convolution_probe()),
                   run_on_both(run, "depthwise convolution", depthwise_probe()),
                   run_on_both(run, "CPU kernels", kernels_probe())};
    if (check.has_passed()) check.target = measure_target(run);
    if (run.device->is_mac()) check.coreml = coreml_on(run);
  }
  check.kept_bytes = run.device->kept_bytes();
  return check;
}

DeviceCheck clear_device_at(const std::string& address, double timeout_s) {
  Link link(Address::parse(address), timeout_s);
  const Chip chip = survey(link);
  return {.machine = chip.name(), .kept_bytes = 0, .freed_bytes = clear_device(link)};
}

DeviceCheck save_target(const RunOptions& run, const std::string& path) {
  require_safe_output(path, {});
  DeviceCheck check{.machine = run.machine(), .target = measure_target(run), .target_path = path};
  publish_text(target_text(*check.target), path);
  return check;
}

}  // namespace modelwhy
