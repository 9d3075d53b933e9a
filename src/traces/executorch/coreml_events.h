#pragma once

#include "profile/recording.h"
#include "traces/coreml/record.h"

namespace modelwhy::executorch {

// Nothing if the event is not from the Core ML delegate.
std::optional<coreml::RecordedOp> coreml_op_of(const Step::Inner& event);

// The plan that the Core ML calls of a route followed. It has no ops if they logged none.
coreml::Record coreml_record_of(const Route& route);

}  // namespace modelwhy::executorch
