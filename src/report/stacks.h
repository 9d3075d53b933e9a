#pragma once

#include <string>

#include "report/page.h"
#include "tasks/stacks.h"

// Sampled stacks as text and as JSON. docs/flame-graphs.md describes the fields.
namespace modelwhy {

void write_stack_profile(Page& page, const StackProfile& profile);
// `by` is "" for functions, "type" for classes, or "module" or "device" for libraries.
void write_stack_frames(Page& page, const StackProfile& profile, const std::string& by);
void write_stack_comparison(Page& page, const StackComparison& comparison);

std::string stack_profile_json(const StackProfile& profile);
std::string stack_frames_json(const StackProfile& profile, const std::string& by);
std::string stack_comparison_json(const StackComparison& comparison);

}  // namespace modelwhy
