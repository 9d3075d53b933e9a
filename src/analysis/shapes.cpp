#include "analysis/shapes.h"

#include <algorithm>

#include "analysis/op_rules.h"
#include "analysis/scalars.h"
#include "base/error.h"
#include "base/text.h"

namespace modelwhy::analysis {
namespace {

class Inference {
 public:
  Inference(const Graph& method, const std::vector<Value>& inputs)
      : method_(method), result_{method} {
    numbers_.reserve(method.values.size());
    for (const Value& value : method.values) {
      const auto id = static_cast<ValueId>(numbers_.size());
      numbers_.push_back(value.is_constant() ? number_in(value, id) : Number{.unknown = id});
    }
    for (size_t i = 0; i < method.inputs.size(); ++i) {
      const ValueId id = method.inputs[i];
      numbers_[id] = number_in(inputs.at(i), id);
      if (!method[id].dynamic) continue;
      is_largest_ = is_largest_ && inputs[i].shape == method[id].shape;
      result_.graph[id].shape = inputs[i].shape;
      result_.graph[id].dynamic = false;
    }
  }

  SizedMethod run() && {
    size_t row = 0;
    for (const Op& op : method_.ops) {
      has_branched_ = has_branched_ || op.kind == Kind::Jump || op.kind == Kind::Label;
      if (op.kind == Kind::Scalar) {
        compute(op);
      } else if (touches_bound(method_, op)) {
        size_outputs(op, row);
      }
      if (op.instruction < 0) continue;
      ++row;
      result_.ops_at_bounds += has_bound(op.outputs) ? 1 : 0;
    }
    for (ValueId id = 0; id < std::ssize(numbers_); ++id) {
      if (numbers_[id].is_known()) result_.numbers[id] = numbers_[id].known;
    }
    return std::move(result_);
  }

 private:
  bool has_bound(const std::vector<ValueId>& values) const {
    return std::ranges::any_of(values, [&](ValueId id) { return result_.graph[id].dynamic; });
  }

  void compute(const Op& op) {
    // What is written over is a loop's counter.
    if (op.outputs.size() != 1 || method_[op.outputs[0]].memory.overwrites != kNoValue) return;
    Operands operands(method_, result_.graph, numbers_, op);
    if (const std::optional<Number> number = scalar_result(operands))
      numbers_[op.outputs[0]] = *number;
  }

  void size_outputs(const Op& op, size_t row) {
    const ShapeRule rule = shape_rule_for(op);
    if (rule == nullptr) {
      // The bounds are the shapes that the exporter found for the largest inputs.
      if (!is_largest_ || has_bound(op.inputs)) return;
      for (const ValueId output : op.outputs) result_.graph[output].dynamic = false;
      return;
    }
    Operands operands(method_, result_.graph, numbers_, op);
    try {
      const Shapes shapes = rule(operands);
      for (size_t i = 0; i < std::min(shapes.size(), op.outputs.size()); ++i)
        take(op, op.outputs[i], shapes[i], operands.are_exact());
    } catch (const Error& error) {
      // A branch may be meant for other sizes.
      if (operands.are_exact() && !has_branched_) note_misfit(op, row, error.what());
    } catch (const std::logic_error&) {
      return;  // an overload with other arguments than the rule knows
    }
  }

  void take(const Op& op, ValueId id, Ints shape, bool is_exact) {
    const Value& declared = method_[id];
    const int64_t elements = element_count(shape);
    // XNNPACK has no scalars.
    if (shape.size() != declared.rank()) {
      if (elements == 1 && declared.elements() == 1) result_.graph[id].dynamic = !is_exact;
      return;
    }
    if (!op.is_xnnpack()) shape = permuted(shape, declared.dim_order);
    // The file has no bounds of what stays inside XNNPACK.
    if (declared.dynamic ? !op.is_xnnpack() && elements > declared.elements()
                         : shape != declared.shape)
      fail("its result is {}", declared.describe());
    result_.graph[id].shape = std::move(shape);
    result_.graph[id].dynamic = declared.dynamic && !is_exact;
  }

  void note_misfit(const Op& op, size_t row, std::string_view cause) {
    if (!result_.misfit.empty()) return;
    std::vector<std::string> types;
    for (const ValueId input : op.inputs) {
      if (method_[input].is_tensor()) types.push_back(result_.graph[input].describe());
    }
    result_.misfit = fmt::format("#{} {} gets {}, and {}", row, op.type,
                                 types.empty() ? "other sizes" : join(types, ", "), cause);
  }

  const Graph& method_;
  SizedMethod result_;
  std::vector<Number> numbers_;  // by value
  bool is_largest_ = true;
  bool has_branched_ = false;
};

}  // namespace

SizedMethod at_size(const Graph& method, const std::vector<Value>& inputs) {
  SizedMethod sized = Inference(method, inputs).run();
  // The largest size is known to run, so a misfit there is a fault of the file or of a rule.
  if (!sized.misfit.empty() && !Inference(method, declared_inputs(method)).run().misfit.empty())
    sized.misfit.clear();
  return sized;
}

bool touches_bound(const Graph& graph, const Op& op) {
  const auto is_bound = [&](ValueId id) { return graph[id].dynamic; };
  return std::ranges::any_of(op.inputs, is_bound) || std::ranges::any_of(op.outputs, is_bound);
}

std::vector<Value> declared_inputs(const Graph& method) {
  std::vector<Value> inputs;
  inputs.reserve(method.inputs.size());
  for (const ValueId input : method.inputs) inputs.push_back(method[input]);
  return inputs;
}

}  // namespace modelwhy::analysis
