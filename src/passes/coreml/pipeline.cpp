#include "passes/coreml/pipeline.h"

#include <algorithm>
#include <variant>

#include "base/error.h"
#include "base/limits.h"
#include "base/progress.h"
#include "formats/coreml/evaluate/numbers.h"
#include "ir/elements.h"
#include "passes/coreml/price.h"
#include "passes/coreml/repairs.h"
#include "passes/coreml/whole_function.h"

namespace modelwhy::coreml {
namespace {

constexpr double kHalfTolerance = 1e-2;  // as for a .pte in fp16

Tensors examples_for(const Graph& graph, const std::vector<Value>& arrays) {
  Tensors examples = inputs_in(graph, arrays);
  for (const auto& [id, array] : examples) {
    if (array.shape == graph[id].shape) continue;
    fail(
        "--inputs: '{}' is {}, but fp16 is checked at {}; give arrays of that shape, or freeze "
        "theirs with --shape",
        graph[id].name, format_shape(array.shape), format_shape(graph[id].shape));
  }
  return examples;
}

size_t freeze_if_asked(Function& function, RegionVerifier& checks, const RepairOptions& options) {
  return options.inputs_of(function.graph.name).shapes.empty() ? 0 : freeze(function, checks);
}

size_t convert_if_asked(Function& function, RegionVerifier& checks, const RepairOptions& options) {
  if (!options.allow_fp16) return 0;
  const Tensors examples =
      examples_for(function.graph, options.inputs_of(function.graph.name).examples);
  const auto convert = [&] {
    return convert_to_fp16(function, checks, options.tolerance.value_or(kHalfTolerance), examples);
  };
  // Rows that are much smaller than the largest may vanish once rescaled. Their ops then stay fp32.
  const std::pair unscaled(function, checks);
  try {
    if (rescale_squares(function, checks, examples) > 0) return convert();
  } catch (const Mismatch&) {
    std::tie(function, checks) = unscaled;
  }
  return convert();
}

size_t clear_dead_ops(Function& function, RegionVerifier& /*checks*/,
                      const RepairOptions& /*options*/) {
  return remove_dead_ops(function);
}

size_t hoist_refused(Function& function, RegionVerifier& /*checks*/, const RepairOptions& options) {
  const Stage stage = stage_of(function);
  return hoist_prologue(function.graph, [&](const Node& node) {
    return static_cast<bool>(ane_refusal(node, stage, options.chip));
  });
}

template <auto kBody>
size_t with_limits(Function& function, RegionVerifier& checks, const RepairOptions& options) {
  return kBody(function, checks, options.chip.limits);
}

template <auto kRewrite>
size_t swept(Function& function, RegionVerifier& checks, const RepairOptions& options) {
  return Editor::sweep(function, checks, [&](Editor& editor, const Node& node) {
    if constexpr (std::is_invocable_v<decltype(kRewrite), Editor&, const Node&>) {
      kRewrite(editor, node);
    } else {
      kRewrite(editor, node, options.chip.limits);
    }
  });
}

using FunctionPass = size_t (*)(Function&, RegionVerifier&, const RepairOptions&);
using PackagePass = size_t (Package::*)();

using passes::Exactness;
using passes::Phase;

enum class Policy : uint8_t {
  Always,
  IfAneIsUsed,  // it removes what is reported to fail a load
  IfItPays,     // by the placement model
  IfAsked,      // its gain varies by chip, or nobody has measured it
};

struct Pass {
  passes::PassInfo info;
  std::variant<FunctionPass, PackagePass> body;
  bool repeats = true;  // one repair can lay another bare, so most run until none finds anything
  Policy policy = Policy::Always;
};

// Freezing comes before the repairs that need fixed sizes, and fp16 before those that clear up its
// casts or add ops for it to evaluate. Weights come last, when all that there will be are known.
const Pass kPasses[] = {
    {{"dead-ops", "ops removed whose results nothing uses"}, clear_dead_ops},
    {{"freeze", "inputs fixed, and ops on their sizes folded", Phase::Target, Exactness::Exact},
     freeze_if_asked,
     false},
    {{"fp16", "ops converted from fp32 to fp16", Phase::Quantize, Exactness::Lossy},
     convert_if_asked,
     false},
    {{"copies", "one-input concats and other plain copies removed", Phase::Simplify,
      Exactness::Exact, "ane-compile-risk"},
     swept<drop_copy>},
    {{"casts", "casts removed that give back their input"}, swept<cancel_casts>},
    {{"requantize", "quantizes removed that undo a dequantize", Phase::Simplify, Exactness::Exact,
      "redundant-requantize"},
     swept<cancel_requantize>},
    {{"transposes", "transposes removed that undo each other"}, swept<cancel_transposes>},
    {{"max-pools", "max pools turned into cascades of small ones", Phase::Target, Exactness::Exact,
      "ane-refused-op"},
     swept<cascade_pool>},
    {{"wide-strides", "transposed convolutions computed by phases", Phase::Target,
      Exactness::Rounding, "ane-compile-risk"},
     swept<split_into_phases>,
     true,
     Policy::IfAneIsUsed},
    {{"long-kernels", "long kernels folded into channels", Phase::Target, Exactness::Rounding,
      "ane-refused-op"},
     swept<shorten_kernel>,
     true,
     Policy::IfAneIsUsed},
    {{"long-axes", "convolutions of long inputs run in pieces", Phase::Target, Exactness::Exact,
      "ane-refused-op"},
     swept<convolve_in_pieces>,
     true,
     Policy::IfItPays},
    {{"gathers", "constant gathers turned into slices, convolutions or 16-bit ones", Phase::Target,
      Exactness::Exact, "ane-refused-op"},
     swept<replace_gather>,
     true,
     Policy::IfItPays},
    {{"small-integers", "masks counted in fp16", Phase::Target, Exactness::Exact, "ane-refused-op"},
     swept<count_in_halves>,
     true,
     Policy::IfItPays},
    {{"running-sums", "running sums turned into matmuls", Phase::Target, Exactness::Rounding,
      "ane-refused-op"},
     swept<multiply_by_triangle>,
     true,
     Policy::IfItPays},
    {{"recurrences", "short LSTMs unrolled", Phase::Target, Exactness::Rounding, "ane-refused-op"},
     swept<unroll_recurrence>,
     true,
     Policy::IfItPays},
    {{"repeated-heads", "copies of attention heads removed", Phase::Simplify, Exactness::Exact,
      "transformer-layout"},
     swept<share_heads>,
     true,
     Policy::IfItPays},
    {{"broadcasts", "tiled or filled operands broadcast instead", Phase::Simplify, Exactness::Exact,
      "needless-tile"},
     swept<broadcast_operands>,
     true,
     Policy::IfItPays},
    {{"prologue", "refused ops moved ahead of the first layer", Phase::Target, Exactness::Exact,
      "device-switch"},
     hoist_refused,
     true,
     Policy::IfItPays},
    {{"polynomials", "sines computed as polynomials", Phase::Target, Exactness::Rounding,
      "ane-refused-op"},
     swept<expand_sine>,
     true,
     Policy::IfAsked},
    {{"direct-int4", "evenly spaced palettes stored as 4-bit integers", Phase::Target,
      Exactness::Rounding},
     swept<palette_as_steps>,
     true,
     Policy::IfAsked},
    {{"channels-first", "ops put in the Neural Engine's transformer form", Phase::Target,
      Exactness::Rounding, "transformer-layout"},
     with_limits<put_channels_first>,
     false,
     Policy::IfAsked},
    {{"wide-layers", "layers over the axis limit split by outputs", Phase::Target, Exactness::Exact,
      "ane-refused-op"},
     swept<split_layer>,
     true,
     Policy::IfAsked},
    {{"attention", "attention ops sliced by queries", Phase::Target, Exactness::Exact,
      "long-attention"},
     swept<slice_attention>,
     true,
     Policy::IfAsked},
    {{"bands", "runs of ops with very large activations done in bands of rows", Phase::Target,
      Exactness::Rounding},
     with_limits<compute_in_bands>,
     false,
     Policy::IfAsked},
    {{"inline-weights", "constants moved to the weight file"}, &Package::move_inline_weights},
    {{"duplicates", "weights merged with equal ones"}, &Package::merge_duplicate_weights},
};

bool is_skipped(const Pass& pass, const RepairOptions& options) {
  return options.skip.has(pass.info.name) ||
         (pass.policy == Policy::IfAneIsUsed && !options.units[Device::Ane]) ||
         (pass.policy == Policy::IfAsked && !options.choices.contains(std::string(pass.info.name)));
}

const Pass& pass_named(std::string_view name) {
  return *std::ranges::find(kPasses, name, [](const Pass& pass) { return pass.info.name; });
}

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

std::vector<passes::PassInfo> all_passes() {
  std::vector<passes::PassInfo> all;
  for (const Pass& pass : kPasses) all.push_back(pass.info);
  return all;
}

std::vector<std::string> choice_passes() {
  std::vector<std::string> names;
  for (const Pass& pass : kPasses) {
    if (pass.policy == Policy::IfAsked) names.emplace_back(pass.info.name);
  }
  return names;
}

std::string_view finding_kept_by(std::string_view name) {
  for (const Pass& pass : kPasses) {
    if (pass.info.name == name && pass.policy == Policy::IfAsked) return pass.info.repairs;
  }
  return "";
}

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
    for (const Pass& pass : kPasses) {
      const FunctionPass* body = std::get_if<FunctionPass>(&pass.body);
      if (body == nullptr || is_skipped(pass, options_) || (round > 0 && !pass.repeats)) continue;
      checks_.pass = pass.info.name;
      if (failed.contains(checks_.pass) || !is_wanted(pass.info.name)) continue;
      checks_.may_round = pass.info.exactness == Exactness::Rounding;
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
                     return pass_named(change.first).info.exactness == Exactness::Rounding;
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
  for (const Pass& pass : kPasses) {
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
  for (const Pass& pass : kPasses) {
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
