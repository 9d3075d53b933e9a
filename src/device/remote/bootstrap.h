#pragma once

#include "device/remote/chip.h"
#include "device/remote/link.h"

// What is done through the device's shell, before there is an agent. It needs a POSIX `sh`, and
// tools that toybox and BusyBox have too.
namespace modelwhy {

// This comes first.
Chip survey(Link& link);

// Sends the programs for that chip unless the device has them, and starts the agent. Returns the
// bytes that it sent.
uint64_t start_agent(Link& link, const Chip& chip);

// Removes all that modelwhy keeps on the device. Returns the bytes that this freed.
uint64_t clear_device(Link& link);

}  // namespace modelwhy
