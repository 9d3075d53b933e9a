#include "rewrite/facts/contents.h"

#include <cmath>
#include <cstring>

#include "rewrite/facts/operations.h"

namespace modelwhy::passes {
namespace {

using Size = Contents::Size;
using Tiny = Contents::Tiny;

// A sum with a term of this size is zero or normal, and rounds any denormal away.
constexpr double kLeastNonzero = 1e-30;
// A larger embedding table holds trained words, and no mask.
constexpr int64_t kLargestTableRead = 1 << 20;
// The analysis runs after each change to a graph. This is a mask for 2,048 tokens.
constexpr int64_t kLargestConstantRead = 1 << 22;

constexpr Contents kOrdinary{Size::Moderate, Tiny::Never, false};

bool is_round(double number) {
  constexpr double kSteps = 256;
  return number * kSteps == std::rint(number * kSteps);
}

Contents of_number(double number) {
  const double size = std::abs(number);
  Contents contents = kOrdinary;
  if (size >= kLargestModerate) contents.size = std::isinf(size) ? Size::Infinite : Size::Huge;
  if (size > 0 && size < kLeastNonzero) contents.tiny = Tiny::ByUnderflow;
  contents.nan = std::isnan(number);
  contents.nonnegative = number >= 0;
  contents.nonzero = size >= kLeastNonzero;
  return contents;
}

Contents either(const Contents& a, const Contents& b) {
  return {std::max(a.size, b.size), std::max(a.tiny, b.tiny),       a.nan || b.nan,
          a.whole || b.whole,       a.nonnegative && b.nonnegative, a.nonzero && b.nonzero};
}

// What `number_at` gives is summed up by its extremes, since a constant may have millions.
template <typename Number, typename Read>
Contents of_numbers(int64_t count, Read number_at) {
  Number lowest = 1;
  Number largest = 1;
  Number least = 1;
  Number least_nonzero = 1;
  bool has_nan = false;
  for (int64_t i = 0; i < count; ++i) {
    const Number number = number_at(i);
    const Number size = std::abs(number);
    lowest = std::min(lowest, number);
    largest = std::max(largest, size);
    least = std::min(least, size);
    if (size > 0) least_nonzero = std::min(least_nonzero, size);
    has_nan |= std::isnan(number);
  }
  Contents contents = of_number(has_nan ? NAN : 1);
  for (const Number extreme : {lowest, largest, least, least_nonzero})
    contents = either(contents, of_number(extreme));
  return contents;
}

Contents of_constant(const Value& constant) {
  const int64_t count = constant.elements();
  if (!can_be_read(constant) || count > kLargestConstantRead)
    return {.tiny = Tiny::Never, .whole = false};
  const Bytes data = constant.data.slice(0, constant.bytes(), "a constant");
  const auto* floats = data.data();
  const auto float_at = [&](int64_t i) {
    float number = 0;
    std::memcpy(&number, floats + i * sizeof(float), sizeof(float));
    return number;
  };
  const auto any_at = [&](int64_t i) { return element_at(constant.dtype, data, i); };
  Contents contents = constant.dtype == DType::F32 ? of_numbers<float>(count, float_at)
                                                   : of_numbers<double>(count, any_at);
  contents.whole = has_round_numbers(constant);
  return contents;
}

struct Term {
  Contents contents;
  bool is_constant = false;
};

// The numbers that an op computes with, in order: its tensors, then its literals.
class Terms {
 public:
  void add(const Contents& contents, bool is_constant) {
    terms_.push_back({contents, is_constant});
  }
  bool empty() const { return terms_.empty(); }
  const Contents& first() const { return terms_.front().contents; }
  const Contents& last() const { return terms_.back().contents; }
  bool has_constant() const { return std::ranges::any_of(terms_, &Term::is_constant); }

  template <typename Test>
  int64_t count(Test test) const {
    return std::ranges::count_if(terms_, test, &Term::contents);
  }

  // Any element of any of them. Constants beside computed terms do not decide what is whole.
  Contents picked() const {
    Contents all = first();
    for (const Term& term : terms_) all = either(all, term.contents);
    if (!std::ranges::all_of(terms_, &Term::is_constant)) all.whole = has_computed(true);
    return all;
  }

  // Some arithmetic on all of them, with no claim about sign.
  Contents mixed() const {
    Contents all = picked();
    all.whole = !has_computed(false);
    all.nan = all.nan || all.size == Size::Infinite;
    all.nonnegative = all.nonzero = false;
    return all;
  }

 private:
  bool has_computed(bool whole) const {
    return std::ranges::any_of(terms_, [&](const Term& term) {
      return !term.is_constant && term.contents.whole == whole;
    });
  }

  std::vector<Term> terms_;
};

Contents clamped(Contents x, double low, double high) {
  for (const double bound : {low, high}) {
    if (!std::isinf(bound)) x.size = std::max(x.size, of_number(bound).size);
  }
  if (std::max(-low, high) < kLargestModerate) x.size = Size::Moderate;
  x.nonzero = low >= kLeastNonzero || (x.nonzero && x.nonnegative && high >= kLeastNonzero);
  x.nonnegative = (x.nonnegative && high >= 0) || low >= 0;
  if (low > 0) x.tiny = of_number(low).tiny;
  return x;
}

Contents of_sum(const Op& op, const Terms& terms) {
  Contents sum = terms.mixed();
  sum.nan = terms.picked().nan ||
            terms.count([](const Contents& term) { return term.size == Size::Infinite; }) > 1;
  sum.nonnegative =
      op.function() == Xnn::Add && terms.picked().nonnegative && literal_or(op, "alpha", 1) == 1;
  const bool has_nonzero = terms.count(&Contents::nonzero) > 0;
  sum.nonzero = sum.nonnegative && has_nonzero;
  if (!terms.has_constant()) sum.tiny = std::min(terms.first().tiny, terms.last().tiny);
  if (has_nonzero) sum.tiny = Tiny::Never;
  return sum;
}

Contents of_quotient(Contents mixed, const Contents& dividend, const Contents& divisor) {
  mixed.size = divisor.nonzero ? dividend.size : Size::Infinite;
  mixed.nan = mixed.nan || !divisor.nonzero;
  mixed.nonnegative = dividend.nonnegative && divisor.nonnegative;
  const bool divisor_grows = divisor.nonnegative && !divisor.is_moderate();  // as 1 + exp(x) does
  mixed.tiny = divisor_grows ? Tiny::ByUnderflow : dividend.tiny;
  return mixed;
}

Contents of_power(const Contents& x, double exponent) {
  constexpr double kLeastSteepExponent = 4;
  Contents power = x;
  const bool is_whole = exponent == std::rint(exponent);
  power.nan = x.nan || (!is_whole && !x.nonnegative);
  power.nonnegative = x.nonnegative || !is_whole || std::fmod(exponent, 2) == 0;
  power.nonzero = x.nonzero && exponent > 0 && exponent <= 1;
  if (!(exponent < kLeastSteepExponent)) power.tiny = Tiny::ByUnderflow;
  return exponent < 0 ? of_quotient(power, of_number(1), x) : power;
}

Contents of_binary(const Op& op, const Terms& terms) {
  const Xnn function = op.function();
  if (function == Xnn::Add || function == Xnn::Subtract) return of_sum(op, terms);
  Contents result = terms.mixed();
  if (function == Xnn::Div) return of_quotient(result, terms.first(), terms.last());
  if (function == Xnn::Multiply) {
    result.nonnegative = terms.picked().nonnegative ||
                         (op.inputs.size() == 2 && op.inputs.front() == op.inputs.back());
  }
  if (function == Xnn::Minimum || function == Xnn::Maximum) result = terms.picked();
  const auto is_positive = [](const Contents& x) { return x.nonnegative && x.nonzero; };
  return function == Xnn::Maximum && terms.count(is_positive) > 0
             ? clamped(result, kLeastNonzero, INFINITY)
             : result;
}

Contents of_unary(const Op& op, const Terms& terms) {
  const Xnn function = op.function();
  Contents x = terms.first();
  if (function == Xnn::Clamp) {
    if (op.inputs.size() > 1) return terms.mixed();
    return clamped(x, literal_or(op, "min", op.is(Aten::Relu) ? 0 : -INFINITY),
                   literal_or(op, "max", INFINITY));
  }
  if (op.is(Aten::Pow)) return of_power(x, literal_or(op, "exponent", NAN));
  if (function == Xnn::Square) return of_power(x, 2);
  if (function == Xnn::SquareRoot) return of_power(x, 0.5);
  if (function == Xnn::ReciprocalSquareRoot) return of_power(x, -0.5);
  if (op.is(Aten::Reciprocal)) return of_power(x, -1);
  if (function == Xnn::Exp)
    return {std::max(x.size, Size::Huge), Tiny::ByUnderflow, x.nan, x.whole, true};
  if (function == Xnn::Sigmoid) return {Size::Moderate, Tiny::ByUnderflow, x.nan, x.whole, true};
  if (function == Xnn::Log) {
    return {x.nonzero && x.size != Size::Infinite ? Size::Moderate : Size::Infinite, Tiny::Never,
            x.nan || !x.nonnegative, x.whole};
  }
  if (function == Xnn::Abs || function == Xnn::Negate) {
    x.nonnegative = function == Xnn::Abs;
    return x;
  }
  x = terms.mixed();
  if (op.has(kBounded)) x.size = Size::Moderate;
  if (op.has(kRounds)) return {x.size, Tiny::Never, x.nan, true};
  return x;
}

Contents of_reduction(const Op& op, const Terms& terms) {
  Contents result = terms.mixed();
  result.nonnegative = terms.first().nonnegative || op.is(Aten::Var);
  result.nonzero = terms.first().nonnegative && terms.first().nonzero && !op.is(Aten::Var);
  return result;
}

class Finder {
 public:
  Finder(const Graph& graph, const Dataflow& flow)
      : graph_(graph), flow_(flow), found_(graph.values.size()), is_read_(graph.values.size()) {}

  std::vector<Contents> find() && {
    for (size_t id = 0; id < found_.size(); ++id) {
      if (!is_real(static_cast<ValueId>(id))) found_[id] = of_other_type(graph_.values[id]);
    }
    for (const Op& op : graph_.ops) {
      if (std::ranges::none_of(op.outputs, [&](ValueId output) { return is_real(output); }))
        continue;
      const Contents contents = clamped(of(op), literal_or(op, "output_min", -INFINITY),
                                        literal_or(op, "output_max", INFINITY));
      for (const ValueId output : op.outputs) {
        if (!is_real(output) || !flow_.is_stable(output) || op.kind == Kind::Move) continue;
        found_[output] = contents;
        // A half's denormals are normal in single precision, which is what new nodes compute in.
        if (graph_[output].dtype == DType::F16) found_[output].tiny = Tiny::Never;
      }
    }
    return std::move(found_);
  }

 private:
  bool is_real(ValueId value) const {
    return is_float(graph_[value].dtype) && !graph_[value].quantization;
  }

  static Contents of_other_type(const Value& value) {
    if (!is_discrete(value) && !value.quantization) return {};
    Contents contents = kOrdinary;
    contents.whole = !value.quantization;
    contents.nonnegative = value.dtype == DType::Bool;
    return contents;
  }

  Contents read(ValueId value) {
    if (graph_[value].is_constant() && graph_[value].is_tensor() && !is_read_[value]) {
      found_[value] = of_constant(graph_[value]);
      is_read_[value] = true;
    }
    if (graph_[value].dtype == DType::F16) found_[value].tiny = Tiny::Never;
    return found_[value];
  }

  Terms terms_of(const Op& op) {
    Terms terms;
    for (const ValueId input : op.inputs) {
      const bool is_index = only_picks(op) && is_discrete(graph_[input]);
      if (!is_index && op.kind != Kind::Fill) terms.add(read(input), graph_[input].is_constant());
    }
    for (const Attr& attr : op.attrs) {
      const bool is_element = is_among(attr.name, {"other", "value", "padding_value"}) ||
                              (op.is(Aten::Rsub) && attr.name == "self") ||
                              (op.kind == Kind::Scatter && attr.name.empty());
      if (is_element && attr.is_number()) terms.add(of_number(attr.as_number()), true);
    }
    return terms;
  }

  Contents of_matmul_or_conv(const Op& op) {
    Contents result = kOrdinary;
    bool has_weight = false;
    bool has_bias = false;
    bool nonnegative = true;
    for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
      const ValueId input = op.inputs[slot];
      if (is_stored_weight(graph_, op, slot)) {
        has_weight = true;
        result.whole = result.whole && has_round_numbers(graph_[input]);
        continue;
      }
      const Contents x = read(input);
      result.nan = result.nan || x.nan || x.size == Size::Infinite;
      if (op.is_xnnpack() ? slot == 2 : input == op.input("bias")) {  // which may be a mask
        result.size = x.size;
        has_bias = x.nonzero;
        continue;
      }
      result.whole = result.whole && x.whole;
      result.tiny = std::max(result.tiny, x.tiny);
      nonnegative = nonnegative && x.nonnegative;
    }
    // Probabilities times a table of them stay tiny. A trained layer's results are not.
    if (has_bias || (has_weight && (result.tiny != Tiny::ByUnderflow || !nonnegative)))
      result.tiny = Tiny::Never;
    return result;
  }

  Contents of(const Op& op) {
    if (is_matmul_or_conv(op.kind)) return of_matmul_or_conv(op);
    const bool is_large_table = op.is(Aten::Embedding) && !op.inputs.empty() &&
                                graph_[op.operand()].is_constant() &&
                                graph_[op.operand()].elements() > kLargestTableRead;
    if (is_large_table || op.has(kDequantizes)) return {Size::Moderate, Tiny::Never, false, false};
    const Terms terms = terms_of(op);
    if (terms.empty()) return op.kind == Kind::Fill && op.inputs.empty() ? kOrdinary : Contents();
    const Contents& x = terms.first();
    if (op.kind == Kind::Scatter) return terms.mixed();  // which may add
    if (only_picks(op) || op.kind == Kind::Cast) return terms.picked();
    switch (op.kind) {
      case Kind::Unary:
        return of_unary(op, terms);
      case Kind::Binary:
        return of_binary(op, terms);
      case Kind::Reduce:
      case Kind::Pool:
      case Kind::Resize:
        return of_reduction(op, terms);
      case Kind::Softmax:
        if (op.is(Aten::LogSoftmax)) return {x.size, Tiny::Never, terms.mixed().nan, x.whole};
        return {Size::Moderate, Tiny::ByUnderflow, terms.mixed().nan, x.whole, true};
      case Kind::Norm:
        return {Size::Moderate, Tiny::Never, terms.mixed().nan || !(literal_or(op, "eps", 0) > 0),
                x.whole};
      default:
        return {.tiny = op.is(Aten::Prod) ? Tiny::ByUnderflow : terms.picked().tiny,
                .whole = terms.picked().whole};
    }
  }

  const Graph& graph_;
  const Dataflow& flow_;
  std::vector<Contents> found_;
  std::vector<bool> is_read_;
};

}  // namespace

bool can_be_read(const Value& value) {
  return value.is_constant() && !value.quantization && !value.data.empty() &&
         value.dtype <= DType::F64 && value.dtype != DType::I4;
}

bool has_round_numbers(const Value& constant) {
  if (!can_be_read(constant)) return false;
  constexpr int64_t kMostSamples = 4096;
  const int64_t count = constant.elements();
  for (int64_t i = 0; i < count; i += (count / kMostSamples) | 1) {
    if (!is_round(element_at(constant.dtype, constant.data, i))) return false;
  }
  return true;
}

std::vector<Contents> find_contents(const Graph& graph, const Dataflow& flow) {
  return Finder(graph, flow).find();
}

}  // namespace modelwhy::passes
