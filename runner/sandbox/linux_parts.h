#pragma once

// Each returns null, or why it could not.
namespace sandbox {

// With Landlock, which binds only the calling thread and those that it starts.
const char* restrict_files(const char* const* readable, const char* home);

// With seccomp.
const char* restrict_system_calls();

}  // namespace sandbox
