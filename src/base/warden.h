#pragma once

#include <sys/types.h>

#include <string>

// Tidies up after this process if it is killed or crashes, when no destructor runs.
namespace modelwhy::warden {

// Name a path before it is made, so that it is never unwatched.
void remove_if_killed(const std::string& path);
void forget(const std::string& path);

void end_if_killed(pid_t process_group);
void forget(pid_t process_group);

}  // namespace modelwhy::warden
