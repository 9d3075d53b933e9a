#include "quantize/quantizer.h"

#include <algorithm>
#include <set>

#include "base/parallel.h"
#include "quantize/calibrate.h"

namespace modelwhy::quantize {
namespace {

Value row_constant(const Vector& numbers) { return constant_of(numbers, {numbers.size()}); }

// A constant that is added gets the factors of the sum. One that multiplies makes up the
// difference.
Op with_constant_scaled(Retyper& out, const Graph& graph, Op op, const Scaling& scaling) {
  const std::optional<size_t> slot = constant_slot(graph, op);
  if (!slot) return op;
  const Vector after = scaling.of(op.result());
  const Vector before = op.is(Xnn::Multiply) ? scaling.of(op.inputs[1 - *slot]) : Vector();
  const int64_t channels = std::max(after.size(), before.size());
  if (channels == 0) return op;
  const Value& constant = graph[op.inputs[*slot]];
  const bool is_scalar = constant.elements() == 1;
  Matrix numbers =
      is_scalar ? rows_of(constant, 1).replicate(1, channels) : rows_of(constant, channels);
  if (after.size() > 0) numbers.array().rowwise() *= after;
  if (before.size() > 0) numbers.array().rowwise() /= before;
  op.inputs[*slot] = out.add(constant_of(numbers, is_scalar ? Ints{channels} : constant.shape));
  return op;
}

}  // namespace

class Quantizer::State {
 public:
  State(std::vector<Graph> all, const std::vector<const Bench*>& benches, const Allowed& what)
      : methods(std::move(all)), allowed(what) {
    std::vector<bool> is_calibrated;
    for (size_t i = 0; i < methods.size(); ++i) {
      fuse_clamps(methods[i]);
      is_calibrated.push_back(benches[i] != nullptr && benches[i]->calibration_count() > 0);
    }
    layers = layers_of(methods, allowed, is_calibrated);
    calibrated = calibrate(methods, benches, allowed, layers);
  }

  // By op.
  std::vector<Form> forms(size_t method, const Assignment& assignment) const {
    std::vector<Form> all(methods[method].ops.size());
    for (size_t i = 0; i < layers.size(); ++i) {
      for (const Use& use : layers[i].uses) {
        if (use.method == method) all[use.id] = form(i, use, assignment[i]);
      }
    }
    return all;
  }

  Form form(size_t layer, const Use& use, Precision precision) const {
    return {&layers[layer], &use, precision, calibrated.rounded_at(layer, precision),
            allowed.runtime_minor};
  }

  Region region(size_t method, const std::vector<Form>& forms, Precision precision) const {
    const Calibration& calibration = calibrated.methods[method];
    OpSet seeds;
    for (const Form& form : forms)
      seeds.push_back(form.precision == precision && !form.use->is_lookup());
    return region_of(methods[method], Dataflow(methods[method]), seeds,
                     precision == Precision::Fp16 ? calibration.fp16_ops : calibration.int8_ops);
  }

  std::vector<Graph> methods;
  Allowed allowed;
  std::vector<Layer> layers;
  Calibrated calibrated;
};

Quantizer::Quantizer(std::vector<Graph> methods, const std::vector<const Bench*>& benches,
                     const Allowed& allowed)
    : state_(std::make_unique<State>(std::move(methods), benches, allowed)) {}

Quantizer::~Quantizer() = default;

const std::vector<Layer>& Quantizer::layers() const { return state_->layers; }

const Graph& Quantizer::method(size_t index) const { return state_->methods[index]; }

Assignment Quantizer::settled(Assignment assignment) const {
  std::vector<Region> regions;
  regions.reserve(state_->methods.size());
  for (size_t i = 0; i < state_->methods.size(); ++i)
    regions.push_back(state_->region(i, state_->forms(i, assignment), Precision::StaticInt8));
  for (size_t i = 0; i < assignment.size(); ++i) {
    const Layer& layer = layers()[i];
    const auto is_alone = [&](const Use& use) { return regions[use.method].is_alone[use.id]; };
    // A grouped convolution has no other int8 form, and only a depthwise one is too quick to gain.
    const bool has_better = layer.may_be(Precision::Int8) || layer.weight.shape.back() == 1;
    if (assignment[i] == Precision::StaticInt8 && has_better &&
        std::ranges::all_of(layer.uses, is_alone))
      assignment[i] = *std::ranges::upper_bound(layer.ladder, Precision::StaticInt8);
  }
  return assignment;
}

Graph Quantizer::build(size_t index, const Assignment& assignment) const {
  const Graph& graph = method(index);
  const std::vector<Form> forms = state_->forms(index, assignment);
  const bool is_exact = std::ranges::all_of(
      forms, [](const Form& form) { return form.precision == Precision::Float; });
  const Calibration none;
  const Calibration& calibration = is_exact ? none : state_->calibrated.methods[index];
  const OpSet in_int8 = state_->region(index, forms, Precision::StaticInt8).ops;
  const OpSet in_fp16 = state_->region(index, forms, Precision::Fp16).ops;
  Retyper out(graph);
  for (OpId id = 0; id < std::ssize(graph.ops); ++id) {
    const Form& form = forms[id];
    out.begin(graph.ops[id], id);
    Op op = with_constant_scaled(out, graph, graph.ops[id], calibration.scaling);
    const auto format_of = [&](ValueId value) {
      return in_int8[id] ? Format{DType::I8, calibration.ranges.at(value)} : Format{DType::F16};
    };
    if (form.layer != nullptr &&
        (form.precision != Precision::Float ||
         scaled_weight(*form.layer, calibration.scaling, form.precision).is_scaled())) {
      out.replace(op.result(), emit_form(out, graph, calibration, form, op.operand()));
    } else if (in_int8[id] || in_fp16[id]) {
      const ValueId result = op.result();
      for (ValueId& input : op.inputs) input = out.as(input, format_of(input));
      out.replace(result, out.emit(std::move(op), format_of(result), result));
    } else {
      out.keep(std::move(op));
    }
  }
  return std::move(out).finish();
}

Graph Quantizer::with_switches(size_t index, Graph runnable,
                               const std::vector<Switch>& switches) const {
  const Calibration& calibration = state_->calibrated.methods[index];
  const std::vector<Op> ops = runnable.ops;
  Retyper out(std::move(runnable));
  std::map<ValueId, std::pair<Form, ValueId>> by_result;
  for (const auto& [layer, precision] : switches) {
    const ValueId input = out.add_input({.shape = {1}});
    for (const Use& use : layers()[layer].uses) {
      if (use.method == index)
        by_result[use.op.result()] = {state_->form(layer, use, precision), input};
    }
  }
  const auto scaled = [&](ValueId value, const Vector& factors) {
    return factors.size() == 0
               ? value
               : out.compute(Xnn::Multiply, {value, out.add(row_constant(factors))});
  };
  for (const Op& op : ops) {
    out.begin(op, op.origin);
    const auto found = op.outputs.empty() ? by_result.end() : by_result.find(op.result());
    if (found == by_result.end()) {
      out.keep(op);
      continue;
    }
    const auto& [form, on] = found->second;
    const ValueId exact = out.as(out.emit(op, out[op.result()]), {});
    const ValueId input = scaled(op.operand(), calibration.scaling.of(op.operand()));
    const ValueId rough =
        scaled(out.as(emit_form(out, method(index), calibration, form, input), {}),
               calibration.scaling.of(op.result()).inverse());
    const ValueId error =
        out.compute(Xnn::Multiply, {out.compute(Xnn::Subtract, {rough, exact}), on});
    out.replace(op.result(), out.compute(Xnn::Add, {exact, error}));
  }
  return std::move(out).finish();
}

}  // namespace modelwhy::quantize
