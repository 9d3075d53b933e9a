// An ETDump is a size-prefixed FlatBuffer with a block of events for each load and each call.
// Events are stored as they end, so a delegate's operators come before its DELEGATE_CALL. Ticks
// are nanoseconds on POSIX systems.

#include "traces/etdump.h"

#include <utility>

#include "etdump_schema_flatcc_generated.h"
#include "executorch/flat.h"

namespace modelwhy {
namespace {

using executorch::items_of;
using executorch::text_of;

constexpr double kTicksPerMs = 1e6;

TracedCall read_call(const etdump::RunData& block) {
  TracedCall call;
  std::vector<TracedInstruction::Operator> operators;
  for (const etdump::Event* entry : items_of(block.events())) {
    const etdump::ProfileEvent* event = entry->profile_event();
    if (event == nullptr || event->end_time() < event->start_time()) continue;
    const double ms = static_cast<double>(event->end_time() - event->start_time()) / kTicksPerMs;
    const std::string name = text_of(event->name());
    if (name.empty()) {
      operators.push_back({text_of(event->delegate_debug_id_str()), ms});
    } else if (name == "Method::execute") {
      call.ms = ms;
    } else if (name.ends_with("_CALL")) {
      call.instructions.push_back({event->instruction_id(), ms, std::exchange(operators, {})});
    }
  }
  return call;
}

}  // namespace

std::vector<TracedCall> read_etdump(const Bytes& file) {
  constexpr unsigned kMaxDepth = 64;
  const size_t size = file.read<uint32_t>(0, "the size") + sizeof(uint32_t);
  flatbuffers::Verifier verifier(file.slice(0, size, "the trace").data(), size, kMaxDepth, size);
  if (!etdump::VerifySizePrefixedETDumpBuffer(verifier))
    fail("truncated or damaged: not a valid ETDump");
  std::vector<TracedCall> calls;
  for (const etdump::RunData* block :
       items_of(etdump::GetSizePrefixedETDump(file.data())->run_data())) {
    if (text_of(block->name()) == "Execute") calls.push_back(read_call(*block));
  }
  return calls;
}

}  // namespace modelwhy
