#include "passes/coreml/editor.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/sha256.h"
#include "evaluate/error.h"
#include "formats/coreml/evaluate/evaluate.h"
#include "formats/coreml/evaluate/numbers.h"
#include "formats/coreml/read/bounds.h"
#include "formats/coreml/read/shapes.h"

namespace modelwhy::coreml {
namespace {

// A few bytes of a file can declare a tensor of any size. These keep its check within 2 GB, and
// all of them within a minute; a mask over 8,192 tokens is the largest real input of a region.
constexpr int64_t kMostSampled = int64_t{1} << 26;
constexpr int64_t kMostSampledInAll = int64_t{1} << 30;

// Integers take their whole range and floats all their digits, so that any loss shows.
Value sample_of(Value type, size_t whole_axes, uint64_t seed, RegionVerifier& checks) {
  constexpr int64_t kUnknownSize = 16;
  for (const int64_t axis : type.sizing.sized ? Ints() : type.sizing.free_axes)
    type.shape[axis] = kUnknownSize;
  for (size_t axis = 0; type.rank() - axis > whole_axes; ++axis)
    type.shape[axis] = std::min<int64_t>(type.shape[axis], 2);
  if (extent_of(type.shape) > kMostSampled) fail("{} is too large to evaluate", type.describe());
  if (checks.sampled > kMostSampledInAll) fail("the checks have used up their budget");
  checks.sampled += type.elements();
  if (is_float(type.dtype)) return random_tensor(type, -2, 2, seed);
  const double count = type.dtype == DType::Bool ? 2 : std::exp2(bits_of(type.dtype));
  const double low = name_of(type.dtype).starts_with('i') ? -count / 2 : 0;
  return random_tensor(type, low, low + count - 1, seed);
}

// Equal for regions that differ only in names.
std::string fingerprint(const Graph& graph, const std::vector<const Op*>& ops,
                        const std::vector<ValueId>& results) {
  std::map<ValueId, size_t> numbers;
  std::string text;
  const auto add = [&](ValueId id) {
    const Value& value = graph[id];
    const auto [entry, is_new] = numbers.try_emplace(id, numbers.size());
    text += fmt::format(" {}", entry->second);
    if (!is_new) return;
    text += value.is_tensor() ? value.describe() : value.literal->text;
    if (value.is_constant()) text += sha256_hex(value.data);
  };
  for (const Op* op : ops) {
    text += op->type;
    for (const Attr& attr : op->attrs) text += attr.name;
    std::ranges::for_each(op->inputs, add);
    std::ranges::for_each(op->outputs, add);
  }
  std::ranges::for_each(results, add);
  return text;
}

}  // namespace

Editor::Editor(Function& function, RegionVerifier& checks)
    : function_(function),
      checks_(checks),
      named_outside_(function.graph.outputs.begin(), function.graph.outputs.end()) {
  for (const Op& op : function.graph.ops) {
    if (op.find(kCaptured)) named_outside_.insert(op.inputs.begin(), op.inputs.end());
    if (op.type == "write_state") written_to_state_.insert(op.input("data"));
  }
}

size_t Editor::sweep(Function& function, RegionVerifier& checks, const Rewrite& rewrite) {
  Graph& graph = function.graph;
  const std::set<ValueId> dead_before = unused_values(graph);
  Editor editor(function, checks);
  const auto update = [&](std::vector<ValueId>& values) {
    for (ValueId& id : values) {
      if (editor.replacements_.contains(id)) id = editor.replacements_[id];
    }
  };
  size_t count = 0;
  for (Op& op : graph.ops) {
    update(op.inputs);
    editor.offered_ = editor.ops_.size();
    editor.append(std::move(op));
    const Op& offered = editor.ops_.back();
    if (offered.outputs.empty() || dead_before.contains(offered.outputs[0])) continue;
    editor.first_emitted_ = static_cast<ValueId>(graph.values.size());
    editor.is_replaced_ = false;
    try {
      rewrite(editor, Node(graph, offered));
    } catch (const NotKnown&) {  // it is not the op that the rewrite looks for
    } catch (const Declined& declined) {
      checks.declined[offered.outputs[0]] = declined.what();
    } catch (const Error& error) {
      checks.leave_alone(graph[offered.outputs[0]].name, error.what());
    }
    count += editor.is_replaced_ ? 1 : 0;
    if (!editor.is_replaced_) editor.ops_.resize(editor.offered_ + 1);
  }
  graph.ops.assign(std::move_iterator(editor.ops_.begin()), std::move_iterator(editor.ops_.end()));
  update(graph.outputs);
  remove_unused(graph, dead_before);
  return count;
}

void Editor::append(Op op) {
  for (const ValueId id : op.outputs) producers_[id] = ops_.size();
  ops_.push_back(std::move(op));
}

std::optional<Node> Editor::source(ValueId value) const {
  const auto found = producers_.find(value);
  if (found == producers_.end()) return std::nullopt;
  return Node(function_.graph, ops_[found->second]);
}

ValueId Editor::constant(Value value) {
  std::vector<Op> made;
  const ValueId id =
      function_.add_constant(std::move(value), graph()[offered()].name + "_const", made);
  append(made[0]);
  return id;
}

ValueId Editor::numbers(DType dtype, const Ints& numbers) {
  return constant(constant_of(dtype, {std::ssize(numbers)}, stored(dtype, numbers)));
}

ValueId Editor::number(DType dtype, int64_t number) {
  return constant(constant_of(dtype, {}, stored(dtype, Ints{number})));
}

ValueId Editor::emit(Op op, Value output) {
  op.outputs = {function_.add(std::move(output), graph()[offered()].name + "_" + op.type)};
  append(op);
  return op.outputs[0];
}

ValueId Editor::emit(std::string type, const Arguments& arguments) {
  Op op{.type = std::move(type), .outputs = {offered()}};
  for (const auto& [name, values] : arguments) pass(op, name, values);
  Value output = like(graph()[offered()], graph()[offered()].dtype);
  output.shape = infer_shapes(Node(graph(), op))[0];
  return emit(std::move(op), std::move(output));
}

ValueId Editor::emit(std::string type, const Arguments& arguments, DType dtype) {
  const ValueId id = emit(std::move(type), arguments);
  graph()[id].dtype = dtype;
  graph()[id].sizing = {};
  return id;
}

bool Editor::may_stand_in(ValueId replaced, ValueId value) const {
  const Value& old = function_.graph[replaced];
  const Value& other = function_.graph[value];
  if (!old.is_tensor() || !other.is_tensor() || other.name.empty()) return false;
  const bool is_computed = other.storage == Storage::Computed && !other.marks.expanded;
  // Core ML has no public rule on what a state may be given, so it gets what an op computed.
  if (written_to_state_.contains(replaced) && !is_computed) return false;
  if (!named_outside_.contains(replaced)) return true;
  return is_computed && !named_outside_.contains(value) &&
         old.sizing.free_axes == other.sizing.free_axes;
}

// The ops that compute `value` from what is in `seen`, from constants and from the inputs.
void Editor::collect(ValueId value, std::set<ValueId>& seen, std::vector<const Op*>& ops) const {
  const std::optional<Node> node = source(value);
  if (!node || node->type() == "const" || !seen.insert(value).second) return;
  for (const ValueId input : node->op().inputs) collect(input, seen, ops);
  seen.insert(node->op().outputs.begin(), node->op().outputs.end());
  ops.push_back(&node->op());
}

void Editor::check(const std::vector<ValueId>& values, size_t whole_axes) {
  const std::vector<ValueId>& olds = ops_[offered_].outputs;
  // What the new ops read, as far as the results need them.
  std::set<ValueId> inputs(values.begin(), values.end());
  for (size_t i = ops_.size(); i-- > offered_ + 1;) {
    if (inputs.contains(ops_[i].outputs[0]))
      inputs.insert(ops_[i].inputs.begin(), ops_[i].inputs.end());
  }
  std::erase_if(inputs, [&](ValueId id) { return id >= first_emitted_ || is_weight(graph()[id]); });
  std::set<ValueId> seen = inputs;
  std::vector<const Op*> ops;
  collect(offered(), seen, ops);
  for (const ValueId value : values) collect(value, seen, ops);
  const std::string region = fingerprint(graph(), ops, values);
  if (!checks_.passed.contains(region)) {
    Run run(graph(), checks_.may_round ? Run::Scope::Program : Run::Scope::Region);
    for (const ValueId id : inputs) run.set(id, sample_of(graph()[id], whole_axes, id, checks_));
    for (const Op* op : ops) run.step(*op);
    for (size_t i = 0; i < olds.size(); ++i) {
      checks_.judge(graph()[olds[i]].name, error_between(run[olds[i]], run[values[i]]),
                    checks_.may_round ? rounding_limit(graph()[olds[i]].dtype) : 0);
    }
    checks_.passed.insert(region);
  }
  ++checks_.regions;
}

void Editor::replace_all(const std::vector<ValueId>& values, size_t whole_axes) {
  const std::vector<ValueId>& olds = ops_[offered_].outputs;
  if (values.size() != olds.size()) throw NotKnown();
  for (size_t i = 0; i < olds.size(); ++i) {
    if (!may_stand_in(olds[i], values[i])) return;
    // The check shortens axes, so it may not see a size that differs.
    const Value& old = graph()[olds[i]];
    const Value& other = graph()[values[i]];
    if (old.dtype != other.dtype ||
        (old.sizing.sized && other.sizing.sized && old.shape != other.shape))
      fail("its type is not that of what would replace it");
  }
  check(values, whole_axes);
  for (size_t i = 0; i < olds.size(); ++i) {
    const bool is_named = named_outside_.contains(olds[i]);
    if (is_named || values[i] >= first_emitted_)
      std::swap(graph()[olds[i]].name, graph()[values[i]].name);
    if (is_named) named_outside_.insert(values[i]);
    replacements_[olds[i]] = values[i];
  }
  is_replaced_ = true;
}

std::set<ValueId> unused_values(const Graph& graph) {
  std::vector<bool> is_read(graph.values.size());
  for (const ValueId id : graph.outputs) is_read[id] = true;
  for (const Op& op : graph.ops) {
    for (const ValueId id : op.inputs) is_read[id] = true;
  }
  std::set<ValueId> unused;
  for (const Op& op : graph.ops) {
    if (std::ranges::none_of(op.outputs, [&](ValueId id) { return is_read[id]; }))
      unused.insert(op.outputs.begin(), op.outputs.end());
  }
  return unused;
}

std::vector<Op> remove_unused(Graph& graph, const std::set<ValueId>& spared) {
  std::vector<bool> is_needed(graph.values.size());
  for (const ValueId id : graph.outputs) is_needed[id] = true;
  for (const ValueId id : spared) is_needed[id] = true;
  std::vector<Op> kept;
  std::vector<Op> removed;
  for (size_t i = graph.ops.size(); i-- > 0;) {
    Op& op = graph.ops[i];
    const bool stays =
        !op.pure || std::ranges::any_of(op.outputs, [&](ValueId id) { return is_needed[id]; });
    for (const ValueId id : op.inputs) is_needed[id] = is_needed[id] || stays;
    (stays ? kept : removed).push_back(std::move(op));
  }
  std::ranges::reverse(kept);
  graph.ops = std::move(kept);
  return removed;
}

}  // namespace modelwhy::coreml
