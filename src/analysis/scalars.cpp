#include "analysis/scalars.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>

#include "analysis/op_rules.h"
#include "base/error.h"

namespace modelwhy::analysis {
namespace {

double truth(bool holds) { return holds ? 1 : 0; }

// As in Python. Those with one argument ignore the second.
const std::map<std::string_view, double (*)(double, double)> kArithmetic = {
    {"ceil", [](double a, double) { return std::ceil(a); }},
    {"eq", [](double a, double b) { return truth(a == b); }},
    {"floordiv", [](double a, double b) { return std::floor(a / b); }},
    {"ge", [](double a, double b) { return truth(a >= b); }},
    {"gt", [](double a, double b) { return truth(a > b); }},
    {"le", [](double a, double b) { return truth(a <= b); }},
    {"lt", [](double a, double b) { return truth(a < b); }},
    {"mod", [](double a, double b) { return a - b * std::floor(a / b); }},
    {"mul", [](double a, double b) { return a * b; }},
    {"neg", [](double a, double) { return -a; }},
    {"round", [](double a, double) { return std::nearbyint(a); }},
    {"sym_float", [](double a, double) { return a; }},
    {"sym_int", [](double a, double) { return std::trunc(a); }},
    {"sym_max", [](double a, double b) { return std::max(a, b); }},
    {"sym_min", [](double a, double b) { return std::min(a, b); }},
    {"sym_not", [](double a, double) { return truth(a == 0); }},
    {"truediv", [](double a, double b) { return a / b; }},
    {"trunc", [](double a, double) { return std::trunc(a); }},
};

std::optional<Number> measure_of(Operands& operands) {
  const Ints shape = operands.shape(0);
  const int64_t size = operands.op().type == "sym_numel"
                           ? element_count(shape)
                           : shape[axis_of(shape, operands.integer(1))];
  if (!operands.are_exact()) return std::nullopt;
  return Number{static_cast<double>(size)};
}

std::optional<Number> arithmetic_of(Operands& operands) {
  const std::string& type = operands.op().type;
  const Number a = operands.number(0);
  const Number b = operands.has(1) ? operands.number(1) : Number();
  if (type == "add" && (a.is_known() || b.is_known()))
    return Number{a.known + b.known, a.is_known() ? b.unknown : a.unknown};
  if (type == "sub" && (b.is_known() || a.unknown == b.unknown))
    return Number{a.known - b.known, b.is_known() ? a.unknown : kNoValue};
  if (type == "sym_ite" && a.is_known()) return a.known != 0 ? b : operands.number(2);
  const auto found = kArithmetic.find(type);
  if (found == kArithmetic.end() || !a.is_known() || !b.is_known()) return std::nullopt;
  const double result = found->second(a.known, b.known);
  return std::isfinite(result) ? std::optional(Number{result}) : std::nullopt;
}

}  // namespace

std::optional<Number> scalar_result(Operands& operands) {
  const std::string& type = operands.op().type;
  try {
    return type == "sym_size" || type == "sym_numel" ? measure_of(operands)
                                                     : arithmetic_of(operands);
  } catch (const Error&) {
    return std::nullopt;
  } catch (const std::logic_error&) {
    return std::nullopt;
  }
}

}  // namespace modelwhy::analysis
