#include "profile/activity.h"

#include <algorithm>

#include "profile/frame_rules.h"

namespace modelwhy {
namespace {

constexpr std::pair<std::string_view, std::string_view> kActivities[] = {
    {"matrix-matrix", "matmuls"},       {"matrix-vector", "matvecs"},
    {"convolution", "convolutions"},    {"elementwise", "elementwise arithmetic"},
    {"reduction", "reductions"},        {"copy", "copying and packing"},
    {"waiting", "threads that wait"},   {"overhead", "interpreter and framework overhead"},
    {"system", "the operating system"}, {"no-symbols", "code without symbols"},
    {"other", "code of no known class"}};

}  // namespace

std::string_view name_of(Activity activity) {
  return kActivities[static_cast<size_t>(activity)].first;
}

std::string_view phrase_for(Activity activity) {
  return kActivities[static_cast<size_t>(activity)].second;
}

std::string_view name_of(Sign sign) {
  constexpr std::string_view kNames[] = {"scalar-microkernels", "portable-kernels", "debug-build",
                                         "spinning-threads"};
  return kNames[static_cast<size_t>(sign)];
}

struct Classifier::Facts : FrameFacts {
  bool has_symbol = false;
  bool in_os = false;
  bool enters_os = false;  // marks the kernel's frames in a file that does not
};

Classifier::Classifier(const std::vector<Frame>& frames) {
  facts_.reserve(frames.size());
  for (const Frame& frame : frames) {
    const std::string& name = frame.symbol;
    facts_.push_back({facts_of(frame), !name.empty(), frame.in_os,
                      name == "syscall" || name.starts_with("entry_SYSCALL") ||
                          name.starts_with("asm_exc_") || name.starts_with("asm_sysvec_") ||
                          name.starts_with("el0t_64_") || name == "el0_sync"});
  }
}

Classifier::~Classifier() = default;

Activity Classifier::activity_of(std::span<const FrameId> stack) const {
  const auto entry = std::ranges::find_if(
      stack, [&](FrameId id) { return facts_[id].in_os || facts_[id].enters_os; });
  if (entry == stack.end()) return activity_in_program(stack);
  const bool is_asleep =
      std::any_of(entry, stack.end(), [&](FrameId id) { return facts_[id].role == Role::Blocked; });
  return is_asleep || activity_in_program({stack.begin(), entry}) == Activity::Waiting
             ? Activity::Waiting
             : Activity::System;
}

// From the running frame outwards, until a frame speaks for it.
Activity Classifier::activity_in_program(std::span<const FrameId> stack) const {
  if (stack.empty()) return Activity::Other;
  const Facts& leaf = facts_[stack.back()];
  if (leaf.role == Role::Pool || leaf.role == Role::Framework) return leaf.activity;
  std::optional<Activity> guess;
  if (leaf.role == Role::Helper) guess = leaf.activity;
  for (auto id = stack.rbegin(); id != stack.rend(); ++id) {
    const Facts& facts = facts_[*id];
    if (facts.role == Role::Framework) break;
    if (facts.role == Role::Blocked) return Activity::Waiting;
    if (facts.role == Role::Helper && facts.activity != Activity::Overhead &&
        guess.value_or(Activity::Overhead) == Activity::Overhead)
      guess = facts.activity;
    if (facts.role != Role::Kernel) continue;
    const bool serves_convolution =
        facts.activity <= Activity::MatrixVector && std::any_of(id, stack.rend(), [&](FrameId up) {
          return facts_[up].activity == Activity::Convolution;
        });
    return serves_convolution ? Activity::Convolution : facts.activity;
  }
  return guess.value_or(leaf.has_symbol ? Activity::Other : Activity::NoSymbols);
}

std::optional<FrameId> Classifier::kernel_of(std::span<const FrameId> stack) const {
  for (auto id = stack.rbegin(); id != stack.rend() && facts_[*id].role != Role::Framework; ++id) {
    if (facts_[*id].role == Role::Kernel) return *id;
  }
  return std::nullopt;
}

std::vector<SignSeen> Classifier::signs_in(std::span<const FrameId> stack) const {
  const auto innermost = [&](auto holds) -> std::optional<FrameId> {
    const auto found =
        std::find_if(stack.rbegin(), stack.rend(), [&](FrameId id) { return holds(facts_[id]); });
    return found == stack.rend() ? std::nullopt : std::optional(*found);
  };
  std::vector<SignSeen> signs;
  if (const auto frame = innermost([](const Facts& f) { return f.is_scalar_microkernel; }))
    signs.push_back({Sign::ScalarMicrokernels, *frame});
  // An optimized kernel hands its rarer cases to the portable one.
  if (const auto frame = innermost([](const Facts& f) { return f.is_portable_kernel; });
      frame && !innermost([](const Facts& f) { return f.is_optimized_kernel; }))
    signs.push_back({Sign::PortableKernels, *frame});
  if (facts_[stack.back()].is_accessor) signs.push_back({Sign::DebugBuild, stack.back()});
  if (const auto frame = innermost([](const Facts& f) { return f.role == Role::Pool; });
      frame && activity_of(stack) == Activity::Waiting &&
      !innermost([](const Facts& f) { return f.role == Role::Blocked; }))
    signs.push_back({Sign::SpinningThreads, *frame});
  return signs;
}

}  // namespace modelwhy
