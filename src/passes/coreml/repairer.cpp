#include "passes/coreml/repairer.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/progress.h"
#include "passes/coreml/price.h"
#include "passes/coreml/whole_function.h"

namespace modelwhy::coreml {
namespace {

std::string why_no_cure(Cause cause) {
  if (cause == Cause::Fp32) return "only --allow fp16 changes a type";
  if (cause == Cause::Shape) return "only --shape fixes a size";
  if (cause == Cause::Integers) return "those integers are known only at run time";
  if (cause == Cause::BlockScales) return "other scales would change the weights";
  return "no accepted form is known";
}

void require_same_blobs(const std::vector<Bytes>& expected, const std::vector<Bytes>& actual) {
  std::set<std::pair<const uint8_t*, const uint8_t*>> seen;  // many ops may share one
  const auto are_same = [&](const Bytes& a, const Bytes& b) {
    return a.size() == b.size() &&
           (!seen.emplace(a.data(), b.data()).second || a.text() == b.text());
  };
  if (!std::ranges::equal(expected, actual, are_same)) fail("a weight differs");
}

}  // namespace

bool Repairer::may_rewrite(const Function& function) {
  const Graph& graph = function.graph;
  const auto unknown = std::ranges::find_if(graph.ops, [](const Op& op) {
    return op.type != "const" && family_of(op.type) == Family::Unknown;
  });
  if (unknown != graph.ops.end())
    notes_.insert(fmt::format(
        "Ops that modelwhy does not know, such as '{}', are kept as they are.", unknown->type));
  if (graph.rewrite_obstacle.empty()) return true;
  if (options_.allow_fp16 || !options_.inputs_of(graph.name).shapes.empty()) {
    fail("{} cannot change function '{}', because {}",
         options_.allow_fp16 ? "--allow fp16" : "--shape", graph.name, graph.rewrite_obstacle);
  }
  notes_.insert(fmt::format("The ops of function '{}' were left alone, because {}.", graph.name,
                            graph.rewrite_obstacle));
  return false;
}

Repairer::Counts Repairer::run_passes(Function& function,
                                      const std::function<bool(std::string_view)>& is_wanted,
                                      const FailedPasses& failed) {
  const Progress progress("Repairing and checking");
  Counts counts;
  for (int round = 0;; ++round) {
    bool has_changed = false;
    for (const Pass& pass : schedule()) {
      const FunctionPass* body = std::get_if<FunctionPass>(&pass.body);
      if (body == nullptr || is_skipped(pass, options_) || (round > 0 && !pass.repeats)) continue;
      checks_.pass = pass.info.name;
      if (failed.contains(checks_.pass) || !is_wanted(pass.info.name)) continue;
      checks_.may_round = pass.info.exactness == passes::Exactness::Rounding;
      progress.step(checks_.pass);
      if (const size_t count = (*body)(function, checks_, options_); count > 0) {
        counts[pass.info.name] += count;
        has_changed = true;
      }
    }
    // Each round undoes one more level of pairs that lie inside each other.
    if (!has_changed || round == kDeepestNesting) return counts;
  }
}

// One cure may pay only beside another. So all are applied, and then each is taken back if the
// function is no dearer without it.
Repairer::Counts Repairer::cure(Function& function, const FailedPasses& failed) {
  struct Trial {
    Function function;
    Counts counts;
    Price price;
    RegionVerifier checks;
  };
  const RegionVerifier first_checks = checks_;
  std::set<std::string_view> unpaid;
  const auto attempt = [&] {
    std::set<std::string> passed = std::move(checks_.passed);
    checks_ = first_checks;
    checks_.passed = std::move(passed);
    Trial trial{function};
    trial.counts = run_passes(
        trial.function,
        [&](std::string_view name) {
          const Policy policy = pass_named(name).policy;
          return (policy == Policy::IfItPays || policy == Policy::IfAneIsUsed) &&
                 !unpaid.contains(name);
        },
        failed);
    if (!trial.counts.empty() || !unpaid.empty())
      trial.price = price_of(trial.function, options_.chip, options_.units);
    trial.checks = checks_;
    return trial;
  };
  Trial best = attempt();
  const auto declined = best.checks.declined;
  const Price cured = best.price;
  for (const auto& [name, count] : Counts(best.counts)) {
    if (pass_named(name).policy != Policy::IfItPays) continue;
    unpaid.insert(name);
    Trial without = attempt();
    if (best.price.beats(without.price)) {
      unpaid.erase(name);
    } else {
      best = std::move(without);
    }
  }
  checks_ = std::move(best.checks);
  checks_.declined = declined;
  for (const auto& [id, refusal] : best.price.refused) {
    if (!cured.refused.contains(id) && id < std::ssize(function.graph.values))
      checks_.declined[id] = "its cure is predicted not to pay";
  }
  function = std::move(best.function);
  return best.counts;
}

void Repairer::check_as_a_whole(const Function& old, const Function& repaired) {
  constexpr double kMostFlops = 5e11;  // about a minute for the two
  const Progress progress("Checking the whole function");
  const auto give_up = [&](std::string_view reason) {
    notes_.insert(fmt::format("Function '{}' was checked by regions, and not as a whole: {}.",
                              old.graph.name, reason));
  };
  if (price_of(old, options_.chip, options_.units).flops > kMostFlops)
    return give_up("it is too much work");
  try {
    check_whole(old, repaired, inputs_in(old.graph, options_.inputs_of(old.graph.name).examples),
                checks_);
  } catch (const Error& error) {
    give_up(error.what());
  } catch (const std::bad_alloc&) {
    give_up("it takes too much memory");
  }
}

void Repairer::note_uncured(const Function& function) {
  if (!options_.units[Device::Ane]) return;
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> groups;
  for (const auto& [id, refusal] : price_of(function, options_.chip, options_.units).refused) {
    const auto declined = checks_.declined.find(id);
    const std::string reason =
        declined == checks_.declined.end() ? why_no_cure(refusal.cause) : declined->second;
    groups[{refusal.text, reason}].push_back(function.graph[id].name);
  }
  for (auto& [cause, ops] : groups)
    uncured_.push_back({function.graph.name, cause.first, cause.second, std::move(ops)});
}

bool Repairer::repair_function(Function& function) {
  Counts counts;
  const auto run_those = [&](Policy policy, bool only_repeating, const FailedPasses& failed) {
    const auto is_wanted = [&](std::string_view name) {
      return pass_named(name).policy == policy && (!only_repeating || pass_named(name).repeats);
    };
    return run_passes(function, is_wanted, failed);
  };
  const auto repair = [&](const FailedPasses& failed) {
    checks_.declined.clear();
    counts = run_those(Policy::Always, false, failed);
    const Function tidied = function;
    Counts changes = cure(function, failed);
    changes.merge(run_those(Policy::IfAsked, false, failed));
    if (changes.empty()) return;
    for (const auto& [name, count] : run_those(Policy::Always, true, failed)) counts[name] += count;
    // If it fails, a pass that rounds is the first to go.
    checks_.pass = std::ranges::max_element(changes, {}, [](const auto& change) {
                     return pass_named(change.first).info.exactness == passes::Exactness::Rounding;
                   })->first;
    check_as_a_whole(tidied, function);
    counts.merge(changes);
  };
  const FailedPasses failed = repair_around_failures(function, checks_, {"freeze", "fp16"}, repair);
  note_uncured(function);
  const bool is_compressed = options_.compress && options_.compress(function) > 0;
  for (const auto& [pass, cause] : failed) left_out_.push_back({pass, function.graph.name, cause});
  for (const auto& [pass, count] : counts) counts_[pass] += count;
  return !counts.empty() || is_compressed;
}

bool Repairer::repair(const Folder& folder, const std::string& directory) {
  Package package(folder);
  for (const std::string& remark : package.newer_parts())
    notes_.insert(remark + " What is not known is kept, and an op that has any is left alone.");
  const std::vector<std::string> names = package.function_names();
  std::vector<Function> functions;
  bool has_changed = false;
  for (size_t i = 0; i < names.size(); ++i) {
    functions.push_back(package.lift(i, options_.inputs_of(names[i]).shapes));
    if (!may_rewrite(functions[i]) || !repair_function(functions[i])) continue;
    package.store(i, functions[i]);
    has_changed = true;
  }
  for (const Pass& pass : schedule()) {
    const PackagePass* body = std::get_if<PackagePass>(&pass.body);
    const size_t count = body == nullptr || is_skipped(pass, options_) ? 0 : (package.**body)();
    counts_[pass.info.name] += count;
    has_changed |= count > 0;
  }
  if (has_changed && save_checked(package, functions, directory) < package.unknown_fields())
    fail("the repair would drop a field that is newer than modelwhy knows");
  return has_changed;
}

std::vector<passes::PassResult> Repairer::passes() const {
  std::vector<passes::PassResult> results;
  for (const Pass& pass : schedule()) {
    const auto found = counts_.find(pass.info.name);
    if (found != counts_.end() && found->second > 0)
      results.push_back(
          {std::string(pass.info.name), std::string(pass.info.description), found->second});
  }
  return results;
}

size_t save_checked(Package& package, const std::vector<Function>& functions,
                    const std::string& directory) {
  const std::vector<Bytes> blobs = package.blobs();
  package.save(directory);
  try {
    const Package saved{Folder(directory)};
    for (size_t i = 0; i < functions.size(); ++i) require_same(functions[i], saved.lift(i));
    require_same_blobs(blobs, saved.blobs());  // those of inner blocks too
    return saved.unknown_fields();
  } catch (const Error& error) {
    throw Mismatch(
        fmt::format("the package did not read back as it was written: {}", error.what()));
  }
}

}  // namespace modelwhy::coreml
