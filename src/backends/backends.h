#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

// ExecuTorch's backends other than XNNPACK and Core ML, as reports show them.
namespace modelwhy {

// The model of a .pte as reports see it, with the nodes of its Vulkan calls. It must not be
// written. `data_files` are its .ptd files, for a caller that has mapped them.
Model open_backends(Model model);
Model open_backends(Model model, const std::vector<Bytes>& data_files);

// "QnnBackend" gives "Qualcomm QNN". An id that is not known gives itself.
std::string backend_name(const std::string& id);
// "QnnBackend is Qualcomm QNN, which runs ...", or "" for an id that is not known.
std::string describe_backend(const std::string& id);

// Fails, in plain words, if the method calls one of these backends, which `modelwhy-run` lacks.
void require_bundled_backends(const Graph& method);

// What a report's header says of the method's calls: what each backend is, and what is not seen.
std::vector<std::string> backend_remarks(const Graph& method);

}  // namespace modelwhy
