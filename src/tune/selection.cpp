#include "tune/selection.h"

#include <algorithm>
#include <cmath>

#include "profile/ratio.h"

namespace modelwhy::tune {
namespace {

struct Option {
  const Trial* trial = nullptr;
  double saved_ms = 0;
  int64_t stored_bytes = 0;
  int64_t held_bytes = 0;
};

using Options = std::map<passes::ChoicePoint, std::vector<Option>>;

Options options_within(const std::vector<Trial>& trials, const Room& room, double ms_per_byte) {
  Options options;
  for (const Trial& trial : trials) {
    const double ms =
        trial.after_ms.value_or(INFINITY) + ms_per_byte * static_cast<double>(trial.stored_bytes);
    if (!room.admits(trial) || ms * kLeastDifference >= trial.before_ms) continue;
    for (const passes::ChoicePoint& point : trial.points) {
      std::vector<Option>& own = options[point];
      if (own.empty() || own.back().trial != &trial) own.push_back({&trial});
      own.back().saved_ms += trial.before_ms - ms;
      own.back().stored_bytes += trial.stored_bytes;
      own.back().held_bytes += trial.held_bytes;
    }
  }
  return options;
}

}  // namespace

bool Room::admits(const Trial& trial) const {
  return trial.form.inexactness <= inexactness && trial.stored_bytes <= file_bytes &&
         trial.held_bytes + std::max<int64_t>(trial.working_bytes, 0) <= memory_bytes;
}

// Takes, again and again, the change of one point's form that saves the most time for a byte.
Selection select(const std::vector<Trial>& trials, const Room& room, double ms_per_byte) {
  const Options options = options_within(trials, room, ms_per_byte);
  std::map<passes::ChoicePoint, Option> taken;
  Option total;
  int64_t working_bytes = 0;
  while (true) {
    Option* place = nullptr;
    Option best;
    double best_yield = 0;
    for (const auto& [point, own] : options) {
      Option& now = taken[point];
      for (const Option& next : own) {
        const int64_t stored = next.stored_bytes - now.stored_bytes;
        const int64_t held = next.held_bytes - now.held_bytes +
                             std::max<int64_t>(next.trial->working_bytes - working_bytes, 0);
        const double yield = (next.saved_ms - now.saved_ms) /
                             static_cast<double>(std::max<int64_t>({stored, held, 1}));
        if (yield <= best_yield || total.stored_bytes + stored > room.file_bytes ||
            total.held_bytes + working_bytes + held > room.memory_bytes)
          continue;
        place = &now;
        best = next;
        best_yield = yield;
      }
    }
    if (place == nullptr) break;
    total.stored_bytes += best.stored_bytes - place->stored_bytes;
    total.held_bytes += best.held_bytes - place->held_bytes;
    working_bytes = std::max(working_bytes, best.trial->working_bytes);
    *place = best;
  }
  Selection selection;
  for (const auto& [point, option] : taken) {
    if (option.trial != nullptr) selection[point] = option.trial;
  }
  return selection;
}

std::vector<Selection> lean_selections(const std::vector<Trial>& trials) {
  std::map<std::string, Selection> by_form;
  for (const Trial& trial : trials) {
    if (trial.form.inexactness > 0 ||
        trial.working_bytes + trial.held_bytes * std::ssize(trial.points) >= 0)
      continue;
    for (const passes::ChoicePoint& point : trial.points) by_form[trial.form.name][point] = &trial;
  }
  std::vector<Selection> selections;
  for (auto& [form, selection] : by_form) selections.push_back(std::move(selection));
  return selections;
}

passes::Plan plan_of(const Selection& selection) {
  passes::Plan plan;
  for (const auto& [point, trial] : selection) plan[point] = trial->form.name;
  return plan;
}

}  // namespace modelwhy::tune
