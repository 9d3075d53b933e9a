#pragma once

#include "passes/coreml/build.h"

// The Neural Engine's form of a transformer holds a tensor [batch, positions..., channels] as
// [batch, channels, 1, positions]. Each op is wrapped in the moves there and back, and the next one
// looks through the move back, so that only the first and the last remain.
namespace modelwhy::coreml {

// Whether the tensor is such a move back.
bool is_from_channels_first(Editor& editor, ValueId value);
ValueId to_channels_first(Editor& editor, ValueId value);
ValueId from_channels_first(Editor& editor, ValueId value, const Ints& shape);

// For the reshape that joins the heads of an attention.
void attend_by_head(Editor& editor, const Node& node);

}  // namespace modelwhy::coreml
