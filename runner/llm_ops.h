#pragma once

namespace runner {

// Once, before any method is loaded.
void register_llm_ops();

}  // namespace runner
