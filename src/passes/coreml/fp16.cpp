// Each fp32 op gets a twin in fp16, and a cast of the twin takes over the old output. The casts
// that nothing needs then go. The old ops and the new are run side by side over the whole function,
// so that the errors add up as they will in use.
//
// An op that the evaluator cannot run stays as it is. Its inputs are compared, and both sides go on
// from the same random outputs.

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "evaluate/error.h"
#include "formats/coreml/evaluate/evaluate.h"
#include "formats/coreml/evaluate/numbers.h"
#include "passes/coreml/infinities.h"
#include "passes/coreml/overflows.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {
namespace {

// Masks and bounds spell infinity as 1e9 or more. A mask becomes what coremltools uses in fp16,
// which leaves room to add a score.
constexpr double kEndless = 1e9;
constexpr double kEndlessHalf = 3e4;
constexpr double kSmallestHalf = 0x1p-24;

bool is_fp32(const Value& value) { return value.is_tensor() && value.dtype == DType::F32; }

// MIL has these in fp32 only.
bool stays_fp32(const Op& op, const std::string& argument) {
  return argument.starts_with("scale_factor_") ||
         (op.type == "constexpr_affine_dequantize" && argument == "zero_point");
}

// What an op may have in place of a huge constant, or 0 if nothing.
double stand_in_for_infinity(const Op& op) {
  if (op.type == "clip" || op.type == "maximum" || op.type == "minimum") return kLargestHalf;
  const bool masks = op.type == "add" || op.type == "mul" || op.type == "select" ||
                     op.type == "fill" || op.type == "fill_like" || op.type == "pad" ||
                     family_of(op.type) == Family::Attention;
  return masks ? kEndlessHalf : 0;
}

Value narrowed(const Value& constant, const Op& user, const std::string& name) {
  const double stand_in = stand_in_for_infinity(user);
  Source source(constant);
  Sink sink(DType::F16);
  for (int64_t left = constant.elements(); left > 0; --left) {
    double number = source.next();
    const double size = std::abs(number);
    if (size > kLargestHalf && std::isfinite(size)) {
      if (size < kEndless || stand_in == 0 || (user.type == "mul" && number > 0))
        fail("--allow fp16: '{}' holds {:g}, which is over fp16's largest value of 65504", name,
             number);
      number = std::copysign(stand_in, number);
    }
    // An epsilon must not vanish.
    if (constant.rank() == 0 && size > 0 && size < kSmallestHalf)
      number = std::copysign(kSmallestHalf, number);
    sink.push(number);
  }
  return constant_of(DType::F16, constant.shape, sink.take());
}

// Masked scores are endless on both sides, each in its own way.
Value without_masked(Value tensor, const Value& old) {
  if (!is_float(tensor.dtype) || tensor.shape != old.shape) return tensor;
  Source source(tensor);
  Source reference(old);
  Sink sink(tensor.dtype);
  for (int64_t left = tensor.elements(); left > 0; --left) {
    const double number = source.next();
    sink.push(reference.next() < -kEndless / 2 && number < -kEndlessHalf / 2 ? 0 : number);
  }
  tensor.data = sink.take();
  return tensor;
}

class Converter {
 public:
  Converter(Function& function, RegionVerifier& checks, double tolerance)
      : function_(function),
        graph_(function.graph),
        checks_(checks),
        tolerance_(tolerance),
        old_(function.graph),
        new_(function.graph),
        infinities_(trace_infinities(function.graph)) {}

  size_t convert(const std::map<ValueId, Value>& examples) {
    const std::set<ValueId> dead_before = unused_values(graph_);
    for (const ValueId id : graph_.inputs) {
      const auto input = std::ranges::find(function_.inputs, graph_[id].name, &Input::name);
      make_up(id, input->is_image);
      if (examples.contains(id)) share(id, examples.at(id));
    }
    std::map<ValueId, const Op*> last_users;
    for (const Op& op : graph_.ops) {
      for (const ValueId id : op.inputs) last_users[id] = &op;
    }
    for (const ValueId id : graph_.outputs) last_users[id] = nullptr;
    for (const Op& op : graph_.ops) {
      add(op);
      for (const ValueId id : op.inputs) {
        if (last_users[id] == &op && family_of(op.type) != Family::Weight) forget(id);
      }
    }
    if (count_ == 0) return 0;
    for (const ValueId id : graph_.outputs) compare(id);
    ++checks_.regions;
    graph_.ops = std::move(ops_);
    remove_unused(graph_, dead_before);
    hoist_prologue(graph_, [](const Node& node) {
      return std::ranges::any_of(node.activations(),
                                 [](const Value* value) { return value->dtype != DType::F16; });
    });
    require_no_new_nan();
    return count_;
  }

 private:
  // The inputs of the check may lack the masked token that shows one.
  void require_no_new_nan() const {
    const std::vector<NanSource> nans = trace_infinities(graph_).nans;
    if (nans.size() > infinities_.nans.size())
      throw Mismatch(fmt::format("in fp16 a mask overflows, and '{}' is NaN",
                                 graph_[graph_.ops[nans.back().op].outputs[0]].name));
  }

  void share(ValueId id, const Value& tensor) {
    old_.set(id, tensor);
    new_.set(id, tensor);
  }

  void forget(ValueId id) {
    old_.drop(id);
    new_.drop(id);
    if (halves_.contains(id)) new_.drop(halves_[id]);
  }

  // Integers may be indices or masks, so they are 0 or 1.
  void make_up(ValueId id, bool is_image = false) {
    const Value& type = graph_[id];
    if (!type.is_tensor() || !type.sizing.sized) return;
    const double low = is_image || !is_float(type.dtype) ? 0 : -1;
    try {
      share(id, random_tensor(type, low, is_image ? 255 : 1, id));
    } catch (const Error&) {  // too large, so its users are left alone
    }
  }

  void compare(ValueId id) {
    if (count_ == 0 || is_weight(graph_[id]) || !old_.has(id) || !new_.has(id)) return;
    const Value& old = old_[id];
    checks_.judge(graph_[id].name,
                  error_between(without_masked(old, old), without_masked(new_[id], old)),
                  tolerance_);
  }

  // Runs the new ops from `first` on.
  void catch_up(size_t first) {
    for (size_t i = first; i < ops_.size(); ++i) {
      if (ops_[i].type != "const") new_.step(ops_[i]);
    }
  }

  // Sizes, positions and masks are made of integers, and fp16 counts only to 2,048.
  bool is_counting(const Op& op) const {
    if (op.type == "range_1d") return true;
    if (op.type == "cast" && !is_float(Node(graph_, op).tensor("x").dtype)) return true;
    const auto is_counted = [&](ValueId id) { return counted_.contains(id); };
    const auto is_measured = [&](ValueId id) {
      const Value& value = graph_[id];
      return value.is_tensor() && is_float(value.dtype) && !is_weight(value) && !is_counted(id);
    };
    return !is_contraction(family_of(op.type)) && std::ranges::any_of(op.inputs, is_counted) &&
           std::ranges::none_of(op.inputs, is_measured);
  }

  bool wants_twin(const Op& op) const {
    const auto has_fp32 = [&](const std::vector<ValueId>& ids) {
      return std::ranges::any_of(ids, [&](ValueId id) { return is_fp32(graph_[id]); });
    };
    if (op.type == "cast" || op.type == "shape" || !op.pure) return false;
    const bool takes_activation = std::ranges::any_of(
        op.inputs, [&](ValueId id) { return is_fp32(graph_[id]) && !is_weight(graph_[id]); });
    return takes_activation || has_fp32(op.outputs);
  }

  // Masks are left to their stand-ins.
  bool outgrows_fp16(const Op& op) {
    const bool reads_large =
        std::ranges::any_of(op.inputs, [&](ValueId id) { return large_.contains(id); });
    const auto is_beyond = [&](ValueId id) { return largest_magnitude(old_[id]) > kLargestHalf; };
    if (std::ranges::none_of(op.outputs, is_beyond) ||
        (!reads_large && std::ranges::any_of(op.inputs, is_beyond)))
      return reads_large;
    large_.insert(op.outputs.begin(), op.outputs.end());
    return true;
  }

  void add(const Op& op) {
    if (op.type == "const") return ops_.push_back(op);
    const bool counts = is_counting(op);
    if (counts) counted_.insert(op.outputs.begin(), op.outputs.end());
    bool converts = !counts && wants_twin(op);
    const bool is_expansion = family_of(op.type) == Family::Weight;
    try {
      old_.step(op);
    } catch (const Error& error) {
      if (converts) checks_.leave_alone(graph_[op.outputs.at(0)].name, error.what());
      for (const ValueId id : op.inputs) compare(id);
      for (const ValueId id : is_expansion ? std::vector<ValueId>() : op.outputs) make_up(id);
      return ops_.push_back(op);
    }
    if (!is_expansion && outgrows_fp16(op) && converts) {
      converts = false;
      checks_.declined[op.outputs[0]] = "its values overflow fp16";
    }
    const size_t first = ops_.size();
    // A weight is turned when an op wants it in fp16, and stays for those that do not.
    if (is_expansion) expansions_[op.outputs[0]] = &op;
    if (converts && !is_expansion) {
      add_twin(op);
    } else if (op.type == "shape" && halves_.contains(op.input("x"))) {
      ops_.push_back(with_half_inputs(op));
    } else {
      ops_.push_back(op);
    }
    catch_up(first);
    rejoin(op);
  }

  // A last bit can decide a comparison or a rounding, so it is their inputs that are compared.
  void rejoin(const Op& op) {
    if (is_float(graph_[op.outputs[0]].dtype) || op.type == "shape") return;
    for (const ValueId id : op.inputs) compare(id);
    for (const ValueId id : op.outputs) new_.set(id, old_[id]);
  }

  Op with_half_inputs(Op op) {
    for (const Attr& attr : op.attrs) {
      for (const Attr& slot : attr.type == Attr::Type::Input ? std::vector{attr} : attr.items) {
        ValueId& id = op.inputs[slot.integer];
        if (is_fp32(graph_[id]) && !stays_fp32(op, attr.name)) id = half_of(id, op);
      }
    }
    return op;
  }

  ValueId add_half(ValueId id) {
    Value half = like(graph_[id], DType::F16);
    half.marks.expanded = graph_[id].marks.expanded;
    return halves_[id] = function_.add(std::move(half), graph_[id].name + "_fp16");
  }

  void add_twin(const Op& op) {
    Op twin = with_half_inputs(op);
    for (ValueId& id : twin.outputs) id = is_fp32(graph_[id]) ? add_half(id) : id;
    ops_.push_back(twin);
    for (const ValueId id : op.outputs) {
      if (is_fp32(graph_[id]) && !graph_[id].marks.expanded)
        function_.add_cast(halves_[id], id, ops_);
    }
    count_ += graph_[op.outputs[0]].marks.expanded ? 0 : 1;
  }

  ValueId half_of(ValueId id, const Op& user) {
    if (graph_[id].is_constant()) return half_of_constant(id, user);
    if (halves_.contains(id)) return halves_[id];
    if (expansions_.contains(id)) return half_of_weight(id);
    const ValueId from = overflows(id) ? bounded(id) : id;
    function_.add_cast(from, add_half(id), ops_);
    return halves_[id];
  }

  ValueId half_of_constant(ValueId id, const Op& user) {
    const std::pair key(id, stand_in_for_infinity(user));
    if (constants_.contains(key)) return constants_[key];
    const std::string name = graph_[id].name;
    Value half = narrowed(graph_[id], user, name.empty() ? graph_[user.outputs[0]].name : name);
    if (name.empty() && family_of(user.type) == Family::Weight) return graph_.add(std::move(half));
    return constants_[key] = function_.add_constant(
               std::move(half), (name.empty() ? "const" : name) + "_fp16", ops_);
  }

  ValueId half_of_weight(ValueId id) {
    const Op& expansion = *expansions_[id];
    const Value dense = narrowed(old_[id], expansion, graph_[id].name);  // fails if it overflows
    if (expansion.type == "constexpr_cast")
      return halves_[id] = function_.add_constant(dense, graph_[id].name + "_fp16", ops_);
    add_twin(expansion);
    return halves_[id];
  }

  // A mask that was computed in fp32 must not turn into infinities: a row of them gives NaNs.
  bool overflows(ValueId id) const {
    const auto is_endless = [](double x) { return std::abs(x) >= kEndless / 2; };
    return infinities_.too_large.contains(id) ||
           (counted_.contains(id) && std::ranges::any_of(loaded(old_[id]), is_endless));
  }

  ValueId bounded(ValueId id) {
    const std::string stem = graph_[id].name + "_bounded";
    Op clip{.type = "clip", .outputs = {function_.add(like(graph_[id], DType::F32), stem)}};
    pass(clip, "x", {id});
    for (const auto& [name, bound] : {std::pair("alpha", -kEndlessHalf), {"beta", kEndlessHalf}}) {
      const Value constant = constant_of(DType::F32, {}, stored(DType::F32, std::vector{bound}));
      pass(clip, name, {function_.add_constant(constant, stem, ops_)});
    }
    ops_.push_back(clip);
    return clip.outputs[0];
  }

  Function& function_;
  Graph& graph_;
  RegionVerifier& checks_;
  double tolerance_;
  Run old_;
  Run new_;
  Infinities infinities_;
  std::vector<Op> ops_;
  size_t count_ = 0;
  std::map<ValueId, ValueId> halves_;
  std::map<std::pair<ValueId, double>, ValueId> constants_;
  std::map<ValueId, const Op*> expansions_;
  std::set<ValueId> counted_;
  std::set<ValueId> large_;  // results that fp16 would not hold
};

}  // namespace

size_t convert_to_fp16(Function& function, RegionVerifier& checks, double tolerance,
                       const std::map<ValueId, Value>& examples) {
  const Graph& graph = function.graph;
  const bool has_fp32 = std::ranges::any_of(graph.ops, [&](const Op& op) {
    return op.type != "const" && op.type != "cast" &&
           std::ranges::any_of(op.outputs, [&](ValueId id) { return is_fp32(graph[id]); });
  });
  return has_fp32 ? Converter(function, checks, tolerance).convert(examples) : 0;
}

}  // namespace modelwhy::coreml
