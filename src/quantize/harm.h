#pragma once

#include "quantize/quantizer.h"

namespace modelwhy::quantize {

// For each switch, the noise in the method's outputs when that layer alone has that precision, as a
// share of their energy. It is measured on a few of the samples that are not held back.
std::vector<double> harm_of(const Quantizer& quantizer, size_t method, const Bench& bench,
                            const std::vector<Switch>& switches, size_t probes);

// How many samples each of so many switches can be given. No clock decides, so that a repair can be
// repeated.
size_t affordable_probes(const Graph& method, const Bench& bench, size_t switches);

}  // namespace modelwhy::quantize
