// The layout is described in container.cpp. Segments are written in the exporter's order:
// constants, the first contents of states, delegate payloads, named data.

#include "formats/executorch/writer.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "formats/executorch/method_writer.h"
#include "formats/executorch/partition.h"

namespace modelwhy::executorch {
namespace {

using flatbuffers::Offset;

constexpr uint64_t kWeightAlignment = 16;  // what the exporter asks for XNNPACK's weights

// The file does not say what alignment another backend asked for, so its data keeps what it had,
// up to a page. A mapping starts on a page, so an address shows the alignment in the file.
uint64_t inherited_alignment(const Bytes& data) {
  constexpr uintptr_t kPage = 4096;
  const uintptr_t address = reinterpret_cast<uintptr_t>(data.data()) | kPage;
  return address & -address;
}

struct Header {
  uint32_t root_offset;
  char identifier[4];
  char magic[4];
  uint32_t length;
  uint64_t program_size;
  uint64_t segment_base;
  uint64_t segment_data_size;
};

std::vector<Bytes> file_pieces(const flatbuffers::FlatBufferBuilder& builder,
                               const Segments& segments) {
  constexpr uint32_t kPrefix = 8;  // the root offset and identifier, which the header repeats
  constexpr uint32_t kInserted = sizeof(Header) - kPrefix;
  const Bytes program = Bytes::copy(builder.GetBufferPointer(), builder.GetSize());
  const uint64_t size = program.size() + kInserted;
  const Header header{program.read<uint32_t>(0, "the root") + kInserted,
                      {'E', 'T', '1', '2'},
                      {'e', 'h', '0', '0'},
                      kInserted,
                      size,
                      align_up(size, segments.alignment()),
                      segments.size()};
  std::vector pieces = {Bytes::copy(&header, sizeof(header)),
                        program.slice(kPrefix, program.size() - kPrefix, "the program"),
                        Bytes::of(std::vector<uint8_t>(header.segment_base - size))};
  pieces.insert(pieces.end(), segments.pieces().begin(), segments.pieces().end());
  return pieces;
}

}  // namespace

void write_pte(Model model, const std::string& path) {
  ProgramParts parts;
  HeldData held{model.named_data};
  std::vector<Offset<fb::ExecutionPlan>> methods;
  for (Graph& graph : model.methods) {
    if (!graph.rewrite_obstacle.empty())
      fail("{} cannot be rewritten: {}", graph.name, graph.rewrite_obstacle);
    form_delegate_calls(graph, held);
    verify(graph);
    methods.push_back(write_method(graph, parts));
  }

  flatbuffers::FlatBufferBuilder& builder = parts.builder;
  Segments segments;
  const auto constants = fb::CreateSubsegmentOffsetsDirect(builder, segments.add(parts.constants),
                                                           &parts.constants.offsets());
  const std::vector states = {fb::CreateSubsegmentOffsetsDirect(
      builder, segments.add(parts.initial_states), &parts.initial_states.offsets())};
  for (const auto& [payload, is_xnnpack] : parts.payloads) {
    segments.add(payload, is_xnnpack ? Segments::kAlignment : inherited_alignment(payload));
  }
  std::vector<Offset<fb::NamedData>> names;
  for (const auto& [key, data] : held.by_name) {
    const uint64_t alignment =
        model.named_data.contains(key) ? inherited_alignment(data) : kWeightAlignment;
    const uint32_t segment = held.apart.contains(key) ? segments.add_apart(data, alignment)
                                                      : segments.add(data, alignment);
    names.push_back(fb::CreateNamedDataDirect(builder, key.c_str(), segment));
  }
  std::vector<Offset<fb::DataSegment>> ranges;
  for (const auto& [offset, size] : segments.ranges())
    ranges.push_back(fb::CreateDataSegment(builder, offset, size));

  // Python's deserializer wants the two deprecated lists to be present.
  const std::vector<Offset<fb::Buffer>> no_buffers;
  const std::vector<Offset<fb::BackendDelegateInlineData>> no_inline_data;
  fb::FinishProgramBuffer(
      builder, fb::CreateProgramDirect(builder, 0, &methods, &no_buffers, &no_inline_data, &ranges,
                                       constants, &states, &names));
  write_file(path, file_pieces(builder, segments));
}

}  // namespace modelwhy::executorch
