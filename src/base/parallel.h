#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace modelwhy {

// Calls `work(i)` for each job, on as many threads as this process has cores. A job starts only
// when it is alone or the `bytes` of those under way leave room for its own. After an exception no
// more start, and it is thrown again here. A job may not start a runner.
void in_parallel(const std::string& task, const std::vector<uint64_t>& bytes, uint64_t most_bytes,
                 const std::function<void(size_t)>& work);

}  // namespace modelwhy
