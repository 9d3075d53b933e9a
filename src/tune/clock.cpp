#include "tune/clock.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/progress.h"
#include "device/inputs.h"
#include "device/taps.h"
#include "device/turns.h"

namespace modelwhy::tune {
namespace {

// A first look at all forms, and a longer one at the best few, each loaded anew.
constexpr size_t kFormsAtOnce = 6;
constexpr size_t kFinalists = 4;
constexpr size_t kTurnsOfAGlance = 3;
constexpr size_t kTurnsOfAFinal = 9;

using Forms = std::vector<Trial*>;

class LayerClock {
 public:
  LayerClock(const Graph& before, const RunOptions& options)
      : runner_(options), inputs_(made_up_inputs(before)) {
    old_ = write_alone({}, before, scratch_.new_path(".pte"));
  }

  void time(std::span<Trial* const> forms, size_t turns) {
    std::vector<TimedMethod> methods = {{runner_, old_, inputs_}};
    for (const Trial* trial : forms) {
      const MethodFile program = write_alone({}, trial->after, scratch_.new_path(".pte"));
      methods.emplace_back(runner_, program, inputs_);
      std::filesystem::remove(program.path);
    }
    take_turns(methods, 0, turns);
    const std::vector<double> times = call_times(methods);
    if (before_ms_ == 0) before_ms_ = times[0];
    for (size_t i = 0; i < forms.size(); ++i) {
      forms[i]->before_ms = before_ms_;
      forms[i]->after_ms = before_ms_ * times[i + 1] / times[0];
    }
    for (const TimedMethod& method : methods) runner_.unload(method.session);
  }

 private:
  TempDir scratch_;
  Runner runner_;
  Values inputs_;
  MethodFile old_;
  double before_ms_ = 0;
};

void time_layer(Forms forms, const RunOptions& options, Deadline deadline) {
  LayerClock clock(*forms[0]->before, options);
  size_t timed = 0;
  for (; timed < forms.size() && (timed == 0 || options.working_time() < deadline);
       timed += kFormsAtOnce)
    clock.time(std::span(forms).subspan(timed, std::min(kFormsAtOnce, forms.size() - timed)),
               kTurnsOfAGlance);
  std::erase_if(forms, [](const Trial* trial) {
    return !trial->after_ms || *trial->after_ms > trial->before_ms;
  });
  std::ranges::sort(forms, {}, &Trial::after_ms);
  if (!forms.empty())
    clock.time(std::span(forms).first(std::min(kFinalists, forms.size())), kTurnsOfAFinal);
}

}  // namespace

size_t time_trials(std::vector<Trial>& trials, const RunOptions& options, Deadline deadline) {
  std::vector<Forms> layers;
  for (Trial& trial : trials) {
    if (layers.empty() || layers.back()[0]->before != trial.before) layers.emplace_back();
    layers.back().push_back(&trial);
  }
  for (Forms& forms : layers) std::ranges::stable_sort(forms, {}, &Trial::after_ms);
  std::ranges::stable_sort(layers, std::greater(), [](const Forms& forms) {
    return forms[0]->before_ms * static_cast<double>(forms[0]->points.size());
  });
  for (Trial& trial : trials) trial.after_ms.reset();
  const Progress progress("Timing the forms of layers");
  for (size_t done = 0; done < layers.size(); ++done) {
    if (options.working_time() >= deadline) return layers.size() - done;
    progress.step(fmt::format("{} of {}", done + 1, layers.size()));
    time_layer(layers[done], options, deadline);
  }
  return 0;
}

}  // namespace modelwhy::tune
