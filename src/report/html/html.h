#pragma once

#include <string>

#include "report/description.h"

namespace modelwhy {

struct ModelOptions;

// One page that needs no other file: the scripts beside this header, and their data. The models
// are read again, as `options` says, for their edges, memory and bytes.
std::string html_report(const Description& description, const std::string& command,
                        const ModelOptions& options);

}  // namespace modelwhy
