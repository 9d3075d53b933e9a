#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tasks/op_rows.h"
#include "tasks/size.h"

namespace modelwhy {

// What a model's file adds to a table of its ops. Each list has an entry for each row, or none.
struct Anatomy {
  std::vector<std::vector<size_t>> sources;       // the rows whose results it reads
  std::vector<std::vector<size::Range>> weights;  // where those that it reads stand in a .pte
  std::vector<size::LivePoint> live;
  std::optional<SizeAccount> size;
  std::string missing;  // why some of these are not there
};

// Reads the file again and runs nothing. Of `options`, only the data files count.
Anatomy anatomy_of(const Overview& overview, const OpTable& ops, const ModelOptions& options);

}  // namespace modelwhy
