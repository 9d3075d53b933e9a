#pragma once

#include "cost/roofline.h"
#include "report/page.h"

namespace modelwhy {

// "Measured on this machine, 2 threads", or "Recorded in phone.etdump"
std::string origin_of(const Measurement& measured);
void write_measurement(Page& page, const Measurement& measured);

// How far a call is from what the machine could do.
void write_roofline(Page& page, const Measurement& measured, const Roofline& roofline);
void write_variants(Page& page, const std::vector<Variant>& variants);

// "The model was not confined to a sandbox: this system has no seccomp filters."
std::string unconfined_sentence(const std::string& reason);

// "8.3x", "120x"
std::string format_times(double ratio);

}  // namespace modelwhy
