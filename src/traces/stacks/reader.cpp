#include "traces/stacks/reader.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "coreml/read/folder.h"
#include "coreml/reader.h"
#include "traces/stacks/formats.h"

namespace modelwhy {
namespace {

using Reader = Stacks (*)(std::string_view);

Stacks refuse_perf_data(std::string_view /*text*/) {
  fail("is perf's binary recording; give the text of `perf script`, made where it was recorded");
}

std::string_view text_of(const Bytes& file) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  return file.text().substr(file.has_at(0, kByteOrderMark) ? kByteOrderMark.size() : 0);
}

Reader reader_for(const Bytes& file) {
  constexpr size_t kHeadBytes = 1U << 18U;  // one stack of C++ templates can take tens of kB
  const std::string_view head = text_of(file).substr(0, kHeadBytes);
  if (head.starts_with("PERFILE2")) return refuse_perf_data;
  if (head.find('\0') != std::string_view::npos) return nullptr;
  if (stacks::is_svg(head)) return stacks::read_flame_graph;
  if (stacks::is_perf_script(head)) return stacks::read_perf_script;
  return stacks::is_folded(head) ? stacks::read_folded : nullptr;
}

// The file itself, or those in a zip, if they hold stacks.
std::map<std::string, Bytes> profiles_in(const std::string& path) {
  const Bytes file = Bytes::map_file(path);
  std::map<std::string, Bytes> found;
  if (!coreml::is_zip(file)) {
    if (reader_for(file) != nullptr) found[path] = file;
  } else if (!coreml::is_model(path)) {
    const auto folder = coreml::Folder::of_zip(file);
    for (const std::string& name : folder.list()) {
      if (const Bytes entry = folder.read(name); reader_for(entry) != nullptr) found[name] = entry;
    }
  }
  return found;
}

// flamegraph.pl --reverse puts the running frame at the root, and does not say so.
bool is_reversed(const Stacks& stacks) {
  const auto always_calls = [&](FrameId caller_id, FrameId callee_id) {
    const std::string& caller = stacks.frames[caller_id].symbol;
    const std::string& callee = stacks.frames[callee_id].symbol;
    return (caller.starts_with("__libc_start_") && callee == "main") ||
           (caller.starts_with("__libc_start_main") && callee == "__libc_start_call_main") ||
           (caller.find("clone") != std::string::npos && callee == "start_thread");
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
    return !profiles_in(path).empty();
  } catch (const Error&) {
    return false;  // whoever opens it next says why
  }
}

Stacks read_stacks(const std::string& path) {
  return within(path, [&] {
    const std::map<std::string, Bytes> found = profiles_in(path);
    if (found.empty()) fail("is not folded stacks, the text of `perf script` or a flame graph");
    if (found.size() > 1) {
      std::vector<std::string> names;
      for (const auto& entry : found) names.push_back(entry.first);
      fail("holds {} profiles ({}); unzip it, and give one, or two to compare", found.size(),
           join(names, ", "));
    }
    const Bytes& file = found.begin()->second;
    Stacks stacks = reader_for(file)(text_of(file));
    if (stacks.stacks.empty()) fail("holds no samples");
    if (is_reversed(stacks)) {
      for (Stack& stack : stacks.stacks) std::ranges::reverse(stack.frames);
    }
    stacks.path = path;
    return stacks;
  });
}

}  // namespace modelwhy
