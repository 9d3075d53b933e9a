#pragma once

#include <map>
#include <string>

#include "base/bytes.h"

namespace executorch_flatbuffer {
struct Program;
struct BackendDelegate;
struct SubsegmentOffsets;
}  // namespace executorch_flatbuffer

namespace modelwhy::executorch {

namespace fb = executorch_flatbuffer;
using NamedData = std::map<std::string, Bytes>;

// A verified .pte, and the data that its program refers to.
class Container {
 public:
  explicit Container(Bytes file);

  const fb::Program& program() const { return *program_; }
  const Bytes& file() const { return file_; }
  const NamedData& named_data() const { return named_data_; }

  // The first thing in the header or the program that is not in our schema, or "".
  std::string unknown_part() const;

  Bytes constant(uint32_t index, uint64_t size) const;
  Bytes initial_state(uint32_t index, uint64_t size) const;
  Bytes payload(const fb::BackendDelegate& delegate) const;

 private:
  Bytes segment(uint32_t index) const;
  Bytes subsegment(const fb::SubsegmentOffsets& table, uint32_t index, uint64_t size) const;

  Bytes file_;
  const fb::Program* program_ = nullptr;
  uint64_t segment_base_ = 0;
  NamedData named_data_;
};

// The start of a .pte or .ptd, up to the end of its FlatBuffer.
Bytes flatbuffer_of(const Bytes& file);

Bytes segment_at(const Bytes& file, uint64_t base, uint64_t offset, uint64_t size, size_t index);

// Nothing is read from such a file.
bool is_ptd_of_0_6(const Bytes& file);
constexpr std::string_view kLayoutOf06 =
    "has the layout of ExecuTorch 0.6, which neither modelwhy nor a later runtime reads";

NamedData read_ptd(const Bytes& file);
// Like Container::unknown_part, for a .ptd in today's layout that has been read.
std::string unknown_in_ptd(const Bytes& file);

}  // namespace modelwhy::executorch
