#pragma once

#include <string>

namespace modelwhy {

// Why models run here without a sandbox, as in "this system has no seccomp filters". Empty if they
// are confined. It asks the bundled runner once, and fails if that does not start.
const std::string& why_unconfined();

// The same for a report of runs that may have failed: empty if no runner has started.
std::string why_runs_were_unconfined();

// Takes what a runner said when it started, before it has seen a model. Fails if it lacks a sandbox
// that this machine has, so that why_unconfined() holds for every run.
void note_confinement(const std::string& unconfined, bool is_bundled);

}  // namespace modelwhy
