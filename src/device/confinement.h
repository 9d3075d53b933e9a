#pragma once

#include <string>

namespace modelwhy {

class Device;

// Why models ran without a sandbox, as in "this system has no seccomp filters". Empty if they were
// confined, or if no runner has started.
std::string why_runs_were_unconfined();

// Takes what a runner said when it started, before it has seen a model. Fails if it lacks a sandbox
// that its machine has. `device` is null for this one.
void note_confinement(const std::string& unconfined, bool is_bundled, const Device* device);

}  // namespace modelwhy
