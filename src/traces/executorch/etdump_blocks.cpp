// An ETDump is a size-prefixed FlatBuffer with a block of events for each load and each call.
//
// It is built back to front, so a file that is cut short loses its earliest blocks, and with them
// the vtables that say where every table keeps its fields. The rest can still be read, because
// the tracer (etdump_flatcc.cpp) adds fields in a fixed order and leaves out defaults:
//
//   RunData       vtable, name, [input index], [allocators], events, then the list of events
//   Event         vtable, a ProfileEvent or an event of another sort
//   ProfileEvent  vtable, start, end, [chain, if not 0], instruction, name, [a delegate's metadata]

#include "traces/executorch/etdump_blocks.h"

#include "etdump_schema_flatcc_generated.h"
#include "formats/executorch/flat.h"
#include "traces/executorch/series.h"

namespace modelwhy::executorch {
namespace {

using Take = std::function<void(std::vector<DumpEvent>&)>;

constexpr uint64_t kWord = 4;

template <typename Text>
std::string_view view_of(const Text* text) {
  if (text == nullptr) return {};
  return {reinterpret_cast<const char*>(text->Data()), text->size()};
}

void read_whole(const etdump::ETDump& dump, const Take& take) {
  std::vector<DumpEvent> events;
  for (const etdump::RunData* block : items_of(dump.run_data())) {
    events.clear();
    for (const etdump::Event* entry : items_of(block->events())) {
      const etdump::ProfileEvent* event = entry->profile_event();
      if (event == nullptr) continue;
      const bool is_delegated = view_of(event->name()).empty();
      events.push_back({view_of(is_delegated ? event->delegate_debug_id_str() : event->name()),
                        is_delegated, event->delegate_debug_id_int(), event->instruction_id(),
                        event->start_time(), event->end_time(),
                        view_of(event->delegate_debug_metadata())});
    }
    take(events);
  }
}

class Salvager {
 public:
  explicit Salvager(const Bytes& file) : file_(file), budget_(file.size() / kWord) {}

  size_t read(const Take& take) {
    const uint64_t blocks = follow(follow(kWord) + kWord);
    const uint32_t count = word(blocks);
    file_.slice(blocks + kWord, count * kWord, "the list of calls");
    size_t lost = 0;
    for (uint64_t i = 1; i <= count; ++i) {
      std::vector<DumpEvent> events;
      try {
        events = block(follow(blocks + i * kWord));
      } catch (const Error&) {
        ++lost;
        continue;
      }
      take(events);
    }
    return lost;
  }

 private:
  uint32_t word(uint64_t at) const { return file_.read<uint32_t>(at, "the list of calls"); }
  uint64_t follow(uint64_t at) const { return at + word(at); }
  uint64_t vtable_of(uint64_t table) const { return table - static_cast<int32_t>(word(table)); }
  std::string_view text(uint64_t at) const {
    return file_.slice(at + kWord, word(at), "a name").text();
  }

  std::vector<DumpEvent> block(uint64_t table) {
    uint64_t field = table + 2 * kWord;
    while (word(field) != kWord) {
      if ((field += kWord) > table + 4 * kWord) fail("no list of events");
    }
    const uint64_t list = follow(field);
    const uint64_t count = word(list);
    if (count > budget_) fail("more events than the file has room for");
    budget_ -= count;
    // The block's name was written first, so the block is whole if that is there.
    text(follow(table + kWord));
    // Only tensors follow the event of the whole load or call, whose vtable marks the timed ones.
    uint64_t last = list + count * kWord;
    while (last > list && !is_whole_method(follow(last))) last -= kWord;
    if (last == list) fail("no load or call");
    std::vector<DumpEvent> events;
    for (uint64_t item = list + kWord; item <= last; item += kWord) {
      if (vtable_of(follow(item)) == vtable_of(follow(last)))
        events.push_back(event(follow(follow(item) + kWord)));
    }
    return events;
  }

  bool is_whole_method(uint64_t entry) const {
    try {
      const std::string_view name = event(follow(entry + kWord)).name;
      return name == kCallEvent || name == kLoadEvent;
    } catch (const Error&) {
      return false;
    }
  }

  DumpEvent event(uint64_t table) const {
    DumpEvent event{.start = file_.read<uint64_t>(table + kWord, "a time"),
                    .end = file_.read<uint64_t>(table + 3 * kWord, "a time")};
    uint64_t field = table + 5 * kWord;
    if (word(field) == UINT32_MAX) field += kWord;
    event.instruction = static_cast<int32_t>(word(field));
    event.name = text(follow(field + kWord));
    event.is_delegated = !is_runtime_event(event.name);
    if (event.is_delegated) event.metadata = text(follow(field + 2 * kWord));
    if (event.end < event.start) fail("an event ends before it starts");
    return event;
  }

  const Bytes& file_;
  uint64_t budget_;
};

}  // namespace

size_t read_blocks(const Bytes& file, const Take& take) {
  // The tracer writes each event's text anew, but a FlatBuffer lets all events point at one.
  constexpr uint64_t kMostReuse = 8;
  uint64_t text_bytes = 0;
  const Take take_checked = [&](std::vector<DumpEvent>& events) {
    for (const DumpEvent& event : events) text_bytes += event.name.size() + event.metadata.size();
    if (text_bytes > kMostReuse * file.size())
      fail("damaged: its events hold more text than it does");
    take(events);
  };
  constexpr unsigned kMaxDepth = 64;
  const uint64_t size = file.read<uint32_t>(0, "the size") + kWord;
  if (size <= file.size() && size < FLATBUFFERS_MAX_BUFFER_SIZE) {
    flatbuffers::Verifier verifier(file.data(), size, kMaxDepth, size / kWord);
    if (etdump::VerifySizePrefixedETDumpBuffer(verifier)) {
      read_whole(*etdump::GetSizePrefixedETDump(file.data()), take_checked);
      return 0;
    }
  }
  return Salvager(file).read(take_checked);
}

}  // namespace modelwhy::executorch
