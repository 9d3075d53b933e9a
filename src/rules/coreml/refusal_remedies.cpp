// tests/coreml/remedies.py converts each of these forms, and compares it with what it replaces.

#include "rules/coreml/refusal_remedies.h"

#include <cmath>

#include "formats/coreml/evaluate/numbers.h"

namespace modelwhy::coreml {
namespace {

struct AcceptedForm {
  std::string_view advice;
  std::string_view code;

  bool operator==(const AcceptedForm&) const = default;
};

struct FormOfTypes {
  std::string_view types;
  AcceptedForm form;
};

constexpr AcceptedForm kMoveOut = {
    "No accepted form is known for some of these ops: move them to the caller, or behind the last "
    "layer."};
constexpr AcceptedForm kStayInFloats = {
    "Keep whole numbers in floats, which count exactly to 2,048.",
    "y = x.floor()  # for x.int(), where x >= 0"};

// PyTorch's cells are no way out: coremltools 9.0 cannot convert their trace.
constexpr std::string_view kUnroll =
    "Spell the recurrent layer out, for a short sequence or for one step a call.";

constexpr FormOfTypes kFormsOfTypes[] = {
    {"cumsum",
     {"A running sum is a matmul with a constant triangular matrix.",
      "y = x @ torch.ones(n, n).triu()  # for x.cumsum(-1), over n elements"}},
    {"band_part",
     {"Take a triangle with a constant mask.",
      "y = torch.where(torch.ones(n, n).tril() > 0, x, 0.0)  # for x.tril()"}},
    {"tan", {"Write tan with sin and cos.", "y = x.sin() / x.cos()"}},
    {"sinh", {"Write sinh with exp.", "y = (x.exp() - (-x).exp()) / 2"}},
    {"cosh", {"Write cosh with exp.", "y = (x.exp() + (-x).exp()) / 2"}},
    {"asin", {"Write asin with atan.", "y = (x * (1 - x * x).rsqrt()).atan()"}},
    {"acos", {"Write acos with atan.", "y = torch.pi / 2 - (x * (1 - x * x).rsqrt()).atan()"}},
    {"atanh", {"Write atanh with log.", "y = ((1 + x) / (1 - x)).log() / 2"}},
    {"mod", {"Write a remainder with floor.", "y = x - (x / m).floor() * m  # for x % m"}},
    {"reduce_prod",
     {"A product of positive numbers is a sum of logarithms.",
      "y = x.log().sum(-1, keepdim=True).exp()"}},
    {"sliding_windows",
     {"Stack slices in place of sliding windows.",
      "y = torch.stack([x[..., i : i + n - k + 1] for i in range(k)], -1)  # x.unfold(-1, k, 1)"}},
    {"one_hot",
     {"Make a one-hot tensor by comparing floats, which count exactly to 2,048.",
      "y = (ids.unsqueeze(-1) == torch.arange(n).float()).float()  # ids are floats"}},
    {"reduce_argmax reduce_argmin",
     {"Mark the extreme with a mask in place of its index; ties are all marked.",
      "y = (x == x.amax(-1, keepdim=True)).float()  # amin for argmin"}},
    {"scatter scatter_along_axis scatter_nd slice_update",
     {"Write through a mask, which is a constant or an input, in place of indices.",
      "y = torch.where(mask > 0, update, x)  # mask is 1 where update goes"}},
    {"lstm",
     {kUnroll,
      "w_ih, w_hh, b_ih, b_hh = layer.all_weights[0]\n"
      "for step in x.unbind(0):\n"
      "    i, f, g, o = (F.linear(step, w_ih, b_ih) + F.linear(h, w_hh, b_hh)).chunk(4, -1)\n"
      "    c = f.sigmoid() * c + i.sigmoid() * g.tanh()\n"
      "    h = o.sigmoid() * c.tanh()"}},
    {"gru",
     {kUnroll,
      "w_ih, w_hh, b_ih, b_hh = layer.all_weights[0]\n"
      "for step in x.unbind(0):\n"
      "    a, b = F.linear(step, w_ih, b_ih).chunk(3, -1), F.linear(h, w_hh, b_hh).chunk(3, -1)\n"
      "    r, z = (a[0] + b[0]).sigmoid(), (a[1] + b[1]).sigmoid()\n"
      "    h = (1 - z) * (a[2] + r * b[2]).tanh() + z * h"}},
    {"rnn",
     {kUnroll,
      "w_ih, w_hh, b_ih, b_hh = layer.all_weights[0]\n"
      "for step in x.unbind(0):\n"
      "    h = (F.linear(step, w_ih, b_ih) + F.linear(h, w_hh, b_hh)).tanh()"}},
    {"random_bernoulli random_categorical random_normal random_uniform",
     {"Draw random numbers in the caller, and pass them as an input."}},
    {"range_1d", {"Keep the positions in a constant buffer of floats, or pass them as an input."}},
    {"cond while_loop",
     {"Unroll a loop. For a branch, compute both sides and choose between them.",
      "y = torch.where(condition, a, b)"}},
    {"argsort topk non_zero non_maximum_suppression", kMoveOut},
};

AcceptedForm form_of_gather(const Node& node) {
  constexpr double kLargestCount = 2048;  // in fp16
  if (!node.is_computed("indices"))
    return {"Constant indices are slices, or a matmul with a constant matrix.",
            "y = x @ torch.eye(n)[:, indices]  # for x[..., indices], over n elements"};
  if (size_of(node.tensor("x"), node.integer("axis", 0)) > kLargestCount)
    return {"Look the rows up in the caller, and pass them as an input."};
  return {"A lookup in a short table is a matmul with a one-hot tensor.",
          "y = (ids.unsqueeze(-1) == torch.arange(n).float()).float() @ table  # ids are floats"};
}

bool has_constant_over_half(const Node& node) {
  return std::ranges::any_of(node.inputs(), [](const Value* input) {
    return input->is_constant() && input->dtype == DType::F32 && input->elements() == 1 &&
           std::abs(contents_of(*input)[0]) > kLargestHalf;
  });
}

AcceptedForm form_within_limits(const Node& node, Cause cause) {
  if (cause == Cause::InnerSize)
    return {"Add up matmuls over parts of the inner axis.",
            "y = sum(a @ b for a, b in zip(x.split(16384, -1), other.split(16384, -2)))"};
  if (cause == Cause::AxisSize && node.family() == Family::Linear &&
      size_of(node.output(), -1) == static_cast<double>(std::ranges::max(node.output().shape)))
    return {
        "Split the wide layer, and return its parts as separate outputs.",
        "outputs = [F.linear(x, w, b) for w, b in zip(weight.split(16384), bias.split(16384))]"};
  if (cause == Cause::AxisSize)
    return {
        "Shorten the axis: convert for a chunk or a tile, and run the input in pieces. Far over "
        "the limit, one compile ran for 159 s before it gave up."};
  if (node.type() == "max_pool")
    return {"Build the window from smaller pools.",
            "x = F.max_pool2d(F.max_pool2d(x, 5, 1, 2), 5, 1, 2)  # for F.max_pool2d(x, 9, 1, 4)"};
  if (node.family() == Family::Pool) return {kSmallAveragesAdvice, small_averages_code(node)};
  return {kNarrowKernelsAdvice, narrow_kernels_code(node)};
}

AcceptedForm form_for(const Node& node, Cause cause) {
  if (cause == Cause::AxisSize || cause == Cause::InnerSize || cause == Cause::Window)
    return form_within_limits(node, cause);
  if (cause == Cause::Fp32 && has_constant_over_half(node))
    return {
        "coremltools keeps an op in fp32 if it has a constant over 65,504, so use a smaller one.",
        "scores = scores.masked_fill(mask == 0, -1e4)  # for -1e9"};
  if (cause == Cause::Fp32) return {"Convert these ops at fp16 too, if accuracy allows."};
  if (node.family() == Family::Gather) return form_of_gather(node);
  for (const auto& [types, form] : kFormsOfTypes) {
    if (std::ranges::count(split(types, ' '), node.type()) > 0) return form;
  }
  if (cause != Cause::Integers) return kMoveOut;
  const bool steers = node.op().kind == Kind::Slice && is_float(node.output().dtype);
  if (!steers) return kStayInFloats;
  return {"Slice at constant positions, or let the caller slice and pass the part as an input."};
}

}  // namespace

std::string_view spelled_out_code(std::string_view type) {
  return std::ranges::find(kFormsOfTypes, type, &FormOfTypes::types)->form.code;
}

void add_accepted_forms(const Context& context, std::vector<OpId> ops, Sign& sign) {
  constexpr size_t kMostForms = 3;
  constexpr size_t kMostLookedAt = 1000;
  std::ranges::stable_sort(ops, std::greater(),
                           [&](OpId id) { return context.plan.ops[id].share; });
  ops.resize(std::min(ops.size(), kMostLookedAt));
  std::vector<AcceptedForm> forms;
  bool takes_indices = false;
  for (const OpId id : ops) {
    const Node node = context.node(id);
    const AcceptedForm form = if_known([&] {
                                return form_for(node, context.plan.ops[id].refusal.cause);
                              }).value_or(kMoveOut);
    if (std::ranges::count(forms, form) == 0) forms.push_back(form);
    const auto is_index = [](const Value* value) {
      return !is_float(value->dtype) && value->dtype != DType::Bool;
    };
    takes_indices |= form != kStayInFloats && std::ranges::any_of(node.activations(), is_index);
  }
  // The casts and checks around indices go with the op that has them.
  if (takes_indices) std::erase(forms, kStayInFloats);
  forms.resize(std::min(forms.size(), kMostForms));
  for (const auto& [advice, code] : forms) {
    sign.advice += fmt::format("{} ", advice);
    if (!code.empty()) sign.code += fmt::format("{}\n", code);
  }
}

}  // namespace modelwhy::coreml
