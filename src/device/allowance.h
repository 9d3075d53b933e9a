#pragma once

#include <cstdint>
#include <string>
#include <vector>

// What a runner gets of the user's machine.
namespace modelwhy {

// Three quarters of the memory of this machine or container, or what MODELWHY_MEMORY_MB says.
uint64_t memory_for_runner();
// "a run may take 12 GB; MODELWHY_MEMORY_MB changes that"
std::string describe_memory_cap(uint64_t bytes);

// How many bytes of models a device may keep: 2 GB, or what MODELWHY_DEVICE_MB says.
uint64_t room_on_device();

// NAME=VALUE, for the few variables that a runner needs. The others may hold secrets.
std::vector<std::string> variables_for_runner(bool may_be_python);

}  // namespace modelwhy
