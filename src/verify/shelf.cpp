#include "verify/shelf.h"

#include <sys/mman.h>

namespace modelwhy {

Values Shelf::shelved(Values values) {
  constexpr size_t kLeastBytes = 4 << 20;  // a file for less costs more time than it is worth
  for (Value& value : values) {
    if (value.data.size() < kLeastBytes) continue;
    TempDir scratch;
    const std::string path = scratch.new_path("");
    write_file(path, {value.data});
    value.data = mappings_.emplace_back(Bytes::map_file(path));
  }
  return values;
}

void Shelf::rest() const {
  for (const Bytes& mapping : mappings_)
    madvise(const_cast<uint8_t*>(mapping.data()), mapping.size(), MADV_DONTNEED);
}

}  // namespace modelwhy
