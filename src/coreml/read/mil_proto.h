#pragma once

#include <string>

#include "coreml/read/mil.h"

namespace CoreML::Specification::MILSpec {
class Function;
}

namespace modelwhy::coreml::mil {

// The result refers to `function`.
Function from_proto(const std::string& name,
                    const CoreML::Specification::MILSpec::Function& function);

}  // namespace modelwhy::coreml::mil
