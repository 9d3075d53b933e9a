#pragma once

#include <map>
#include <tuple>

#include "ir/graph.h"

namespace modelwhy::quantize {

struct Format {
  DType dtype = DType::F32;
  std::optional<Quantization> quantization;
};

// Rebuilds a graph op by op, with some results in narrower types. Each old value keeps its type,
// and gets it back by a Convert, which goes if nothing reads it.
class Retyper {
 public:
  explicit Retyper(Graph graph);

  const Value& operator[](ValueId value) const { return graph_[value]; }
  ValueId add(Value value) { return graph_.add(std::move(value)); }
  ValueId add_input(Value value);

  // What is emitted from now on stands for this op. Op::origin tells them by it.
  void begin(const Op& op, int32_t id);
  void keep(Op op);
  // The result has the shape of `like`.
  ValueId emit(Op op, const Format& format, ValueId like);
  ValueId emit(Op op, const Value& result);
  // A node in fp32.
  ValueId compute(Xnn type, std::vector<ValueId> inputs, std::vector<Attr> attrs = {});
  // Readers with different `kind` get a conversion each.
  ValueId as(ValueId value, const Format& format, int kind = 0);
  // The value times a constant, which is the same at each call for that value.
  ValueId times(ValueId value, const Value& factors);
  // `made` is the result of the last op that was emitted, and takes the place of `old`.
  void replace(ValueId old, ValueId made);

  Graph finish() &&;

 private:
  Graph graph_;
  int32_t origin_ = -1;
  std::map<ValueId, ValueId> narrow_;
  std::map<std::tuple<ValueId, DType, int, float, int32_t>, ValueId> conversions_;
  std::map<ValueId, ValueId> products_;
};

}  // namespace modelwhy::quantize
