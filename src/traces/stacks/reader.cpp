#include "traces/stacks/reader.h"

#include <algorithm>

#include "base/error.h"
#include "base/file_kind.h"
#include "base/text.h"
#include "base/zip.h"
#include "formats/coreml/reader.h"
#include "traces/stacks/formats.h"

namespace modelwhy {
namespace {

using Reader = Stacks (*)(std::string_view);

Stacks refuse_perf_data(std::string_view /*text*/) {
  fail("is perf's binary recording; give the text of `perf script`, made where it was recorded");
}

constexpr size_t kHeadBytes = 1U << 18U;  // one stack of C++ templates can take tens of kB

Reader reader_for(const Bytes& file) {
  const std::string_view head = without_byte_order_mark(file.text().substr(0, kHeadBytes));
  if (head.starts_with("PERFILE2")) return refuse_perf_data;
  if (head.find('\0') != std::string_view::npos || foreign_verdict(file)) return nullptr;
  if (stacks::is_svg(head)) return stacks::read_flame_graph;
  if (stacks::is_perf_script(head)) return stacks::read_perf_script;
  return stacks::is_folded(head) ? stacks::read_folded : nullptr;
}

std::vector<Zip::Member> profiles_in(Zip& zip) {
  std::vector<Zip::Member> found;
  for (const Zip::Member& member : zip.members()) {
    if (reader_for(zip.read_start(member, kHeadBytes)) != nullptr) found.push_back(member);
  }
  return found;
}

// The file itself, or the one in a zip that holds stacks.
Bytes profile_in(const std::string& path) {
  Bytes file = map_input(path);
  if (!Zip::is_one(file)) return file;
  Zip zip(file);
  const std::vector<Zip::Member> found = profiles_in(zip);
  if (found.size() <= 1) return found.empty() ? Bytes() : zip.read(found[0]);
  std::vector<std::string> names;
  names.reserve(found.size());
  for (const Zip::Member& member : found) names.push_back(member.name);
  fail("holds {} profiles ({}); unzip it, and give one, or two to compare", found.size(),
       join(names, ", "));
}

// flamegraph.pl --reverse puts the running frame at the root, and does not say so.
bool is_reversed(const Stacks& stacks) {
  const auto always_calls = [&](FrameId caller_id, FrameId callee_id) {
    const std::string& caller = stacks.frames[caller_id].symbol;
    const std::string& callee = stacks.frames[callee_id].symbol;
    return (caller.starts_with("__libc_start_") && callee == "main") ||
           (caller.starts_with("__libc_start_main") && callee == "__libc_start_call_main") ||
           (callee == "start_thread" && caller.find("clone") != std::string::npos);
  };
  double lead = 0;
  for (const auto& [frames, weight] : stacks.stacks) {
    for (size_t i = 1; i < frames.size(); ++i) {
      if (always_calls(frames[i], frames[i - 1])) lead += weight;
      if (always_calls(frames[i - 1], frames[i])) lead -= weight;
    }
  }
  return lead > 0;
}

}  // namespace

bool is_stacks(const std::string& path) {
  try {
    const Bytes file = map_input(path);
    if (!Zip::is_one(file)) return reader_for(file) != nullptr;
    Zip zip(file);
    return !profiles_in(zip).empty() && !coreml::is_model(path);
  } catch (const Error&) {
    return false;  // whoever opens it next says why
  }
}

Stacks read_stacks(const std::string& path) {
  return within(path, [&] {
    const Bytes file = profile_in(path);
    const Reader reader = reader_for(file);
    if (reader == nullptr) fail("is not folded stacks, the text of `perf script` or a flame graph");
    Stacks stacks = reader(without_byte_order_mark(file.text()));
    if (stacks.stacks.empty()) fail("holds no samples");
    if (is_reversed(stacks)) {
      for (Stack& stack : stacks.stacks) std::ranges::reverse(stack.frames);
    }
    stacks.path = path;
    return stacks;
  });
}

}  // namespace modelwhy
