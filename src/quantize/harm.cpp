// One program holds every layer in both forms, so it is written and loaded once.

#include "quantize/harm.h"

#include <algorithm>

#include "base/progress.h"
#include "cost/executorch_time.h"
#include "verify/player.h"

namespace modelwhy::quantize {

size_t affordable_probes(const Graph& method, const Bench& bench, size_t switches) {
  constexpr double kMsForAll = 4000;
  constexpr double kMsForACall = 0.3;
  constexpr double kMost = 16;
  const double least =
      bench.has_states() ? 8 : 1;  // the first calls of a stream are unlike the rest
  const double each =
      (predicted_times(method).total_ms() + kMsForACall) * static_cast<double>(switches + 1);
  return static_cast<size_t>(std::clamp(kMsForAll / each, least, kMost));
}

std::vector<double> harm_of(const Quantizer& quantizer, size_t method, const Bench& bench,
                            const std::vector<Switch>& switches, size_t probes) {
  if (switches.empty()) return {};
  const Progress progress("Measuring each layer's harm");
  const Graph runnable = bench.runnable(quantizer.method(method));
  const std::vector<Meaning> meanings = meanings_of_outputs(runnable);
  TempDir scratch;
  const MethodFile program =
      bench.written(quantizer.with_switches(method, runnable, switches), scratch);
  const Calls calls = bench.probes(probes);
  Player player(bench.choosing_options());
  const auto outputs_with = [&](size_t on) {
    Calls outputs;
    for (Values inputs : calls) {
      for (size_t i = 0; i < switches.size(); ++i)
        inputs.push_back({.shape = {1}, .data = Bytes::of(std::vector{i == on ? 1.0F : 0.0F})});
      outputs.push_back(player.run(inputs));
    }
    return outputs;
  };
  player.load(program);
  const Calls expected = outputs_with(switches.size());
  // A cache that is written by position needs no new start, but a recurrent state does.
  const bool must_reload =
      bench.has_states() && noise_between(meanings, expected, outputs_with(switches.size())) > 0;
  std::vector<double> harms;
  for (size_t on = 0; on < switches.size(); ++on) {
    progress.step(fmt::format("layer {} of {}", on + 1, switches.size()));
    if (must_reload) player.load(program);
    harms.push_back(noise_between(meanings, expected, outputs_with(on)));
  }
  return harms;
}

}  // namespace modelwhy::quantize
