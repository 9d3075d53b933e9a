#pragma once

#include <cstdint>

// Confines the calling process for good, with the threads that it starts later: no network, no new
// processes, no reach into other processes, and about `memory_bytes` of memory of its own.
//
// It keeps the descriptors that it has or is sent. By name it can read only the files and folders
// in `readable`, which ends with a null, and a few facts about the machine. It can write only in
// the folder `home`, which may be null.
//
// Returns null, or why the sandbox is not whole; the parts that the system has are still in force.
// Python calls this through ctypes, so on Linux it must not need the C++ library.
extern "C" const char* modelwhy_confine(const char* const* readable, const char* home,
                                        uint64_t memory_bytes);
