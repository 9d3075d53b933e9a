#pragma once

#include "formats/coreml/window.h"
#include "passes/coreml/editor.h"

// New ops of fixed shapes. Each has every argument, since Core ML fills in no defaults.
namespace modelwhy::coreml::build {

// Whether no tensor of the op has a flexible size.
bool is_fixed(const Node& node);
void require_fixed(const Node& node);

ValueId behind_reshapes(const Editor& editor, ValueId value);
// The op that gives `value`, if it has that type.
std::optional<Node> made_by(const Editor& editor, ValueId value, std::string_view type);

// A transpose's order, whose axes a file may count from the end.
Ints order_of(const Node& transpose);

// Whether only an overflow could make an element infinite, so that it may be multiplied by zero.
// Masks and logarithms hold infinities by design.
enum class Inputs : uint8_t { AreFinite, MayBeMasks };
bool stays_finite(Editor& editor, ValueId value, Inputs inputs);

ValueId scalar(Editor& editor, DType dtype, double number);
// A weight in another shape that only adds axes of 1 at the end. A compressed one stays so.
ValueId weight_with_rank(Editor& editor, ValueId weight, size_t rank);

ValueId reshape(Editor& editor, ValueId x, const Ints& shape);
ValueId transpose(Editor& editor, ValueId x, const Ints& order);
ValueId slice(Editor& editor, ValueId x, int64_t axis, int64_t first, int64_t count,
              int64_t step = 1);
ValueId concat(Editor& editor, const std::vector<ValueId>& parts, int64_t axis);
// With zeros. A negative amount cuts.
ValueId pad(Editor& editor, ValueId x, int64_t axis, int64_t before, int64_t after);
ValueId cast(Editor& editor, ValueId x, DType dtype);
ValueId unary(Editor& editor, std::string type, ValueId x);
ValueId binary(Editor& editor, std::string type, ValueId x, ValueId y);
ValueId matmul(Editor& editor, ValueId x, ValueId y, bool transposes_x, bool transposes_y);
// `bias` may be kNoValue.
ValueId conv(Editor& editor, ValueId x, ValueId weight, ValueId bias,
             const std::vector<Window>& windows, int64_t groups = 1);

using Replaced = std::vector<std::pair<std::string, ValueId>>;
// A copy of the op with some arguments replaced. Its result is of `dtype`, or else as it was.
ValueId redone(Editor& editor, const Node& node, const Replaced& replaced,
               std::optional<DType> dtype = {});

}  // namespace modelwhy::coreml::build
