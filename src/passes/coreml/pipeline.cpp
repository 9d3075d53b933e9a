#include "passes/coreml/pipeline.h"

#include <algorithm>
#include <variant>

#include "base/error.h"
#include "base/limits.h"
#include "base/progress.h"
#include "formats/coreml/evaluate/numbers.h"
#include "ir/elements.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {
namespace {

constexpr double kHalfTolerance = 1e-2;  // as for a .pte in fp16

std::map<ValueId, Value> examples_for(const Graph& graph, const std::vector<Value>& arrays) {
  std::map<ValueId, Value> examples;
  for (const ValueId id : graph.inputs) {
    const auto array = std::ranges::find(arrays, graph[id].name, &Value::name);
    if (array == arrays.end()) continue;
    if (array->shape != graph[id].shape) {
      fail(
          "--inputs: '{}' is {}, but fp16 is checked at {}; give arrays of that shape, or freeze "
          "theirs with --shape",
          array->name, format_shape(array->shape), format_shape(graph[id].shape));
    }
    examples[id] = like(graph[id], graph[id].dtype);
    examples[id].data = stored(graph[id].dtype, elements_of(*array));
  }
  return examples;
}

size_t freeze_if_asked(Function& function, RegionVerifier& checks, const RepairOptions& options) {
  return options.inputs_of(function.graph.name).shapes.empty() ? 0 : freeze(function, checks);
}

size_t convert_if_asked(Function& function, RegionVerifier& checks, const RepairOptions& options) {
  if (!options.allow_fp16) return 0;
  return convert_to_fp16(
      function, checks, options.tolerance.value_or(kHalfTolerance),
      examples_for(function.graph, options.inputs_of(function.graph.name).examples));
}

size_t clear_dead_ops(Function& function, RegionVerifier& /*checks*/,
                      const RepairOptions& /*options*/) {
  return remove_dead_ops(function);
}

template <auto kRewrite>
size_t swept(Function& function, RegionVerifier& checks, const RepairOptions& options) {
  return Editor::sweep(function, checks, [&](Editor& editor, const Node& node) {
    if constexpr (std::is_invocable_v<decltype(kRewrite), Editor&, const Node&>) {
      kRewrite(editor, node);
    } else {
      kRewrite(editor, node, options.limits);
    }
  });
}

using FunctionPass = size_t (*)(Function&, RegionVerifier&, const RepairOptions&);
using PackagePass = size_t (Package::*)();

using passes::Exactness;
using passes::Phase;

struct Pass {
  passes::PassInfo info;
  std::variant<FunctionPass, PackagePass> body;
  bool repeats = true;  // one repair can lay another bare, so most run until none finds anything
  bool is_unmeasured = false;  // no source has measured what it gains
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
    {{"wide-layers", "layers over the axis limit split by outputs", Phase::Target, Exactness::Exact,
      "ane-refused-op"},
     swept<split_layer>,
     true,
     true},
    {{"attention", "attention ops sliced by queries", Phase::Target, Exactness::Exact,
      "long-attention"},
     swept<slice_attention>,
     true,
     true},
    {{"inline-weights", "constants moved to the weight file"}, &Package::move_inline_weights},
    {{"duplicates", "weights merged with equal ones"}, &Package::merge_duplicate_weights},
};

bool is_skipped(const Pass& pass, const RepairOptions& options) {
  return (pass.is_unmeasured && !options.allow_unmeasured) || options.skip.has(pass.info.name);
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

std::string_view finding_kept_by(std::string_view name) {
  for (const Pass& pass : kPasses) {
    if (pass.info.name == name && pass.is_unmeasured) return pass.info.repairs;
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

Repairer::Counts Repairer::run_passes(Function& function, const FailedPasses& failed) {
  const Progress progress("Repairing and checking");
  Counts counts;
  for (int round = 0;; ++round) {
    bool has_changed = false;
    for (const Pass& pass : kPasses) {
      const FunctionPass* body = std::get_if<FunctionPass>(&pass.body);
      if (body == nullptr || is_skipped(pass, options_) || (round > 0 && !pass.repeats)) continue;
      checks_.pass = pass.info.name;
      if (failed.contains(checks_.pass)) continue;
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

bool Repairer::repair_function(Function& function) {
  Counts counts;
  const FailedPasses failed = repair_around_failures(
      function, checks_, {"freeze", "fp16"},
      [&](const FailedPasses& known) { counts = run_passes(function, known); });
  for (const auto& [pass, cause] : failed) left_out_.push_back({pass, function.graph.name, cause});
  for (const auto& [pass, count] : counts) counts_[pass] += count;
  return !counts.empty();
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
