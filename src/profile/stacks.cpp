#include "profile/stacks.h"

#include <algorithm>
#include <tuple>

#include "base/privacy.h"

namespace modelwhy {
namespace {

constexpr auto kNowhere = std::string_view::npos;

bool drop_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

bool is_address(std::string_view text) {
  return text.starts_with("0x") && text.find_first_not_of("0123456789abcdefABCDEF", 2) == kNowhere;
}

bool is_library(std::string_view text) {
  return text.ends_with(".so") || text.find(".so.") != kNowhere || text.ends_with(".dylib") ||
         text.ends_with(".dll");
}

std::string file_name(std::string_view path) {
  return std::string(path.substr(path.find_last_of("/\\") + 1));
}

// The length of "operator<<" or the like at the start of `text`, whose brackets do not nest.
size_t operator_length(std::string_view text) {
  constexpr std::string_view kWord = "operator";
  if (!text.starts_with(kWord)) return 0;
  for (const std::string_view sign : {"()", "<<", ">>", "<=", ">=", "->", "<", ">", " "}) {
    if (text.substr(kWord.size()).starts_with(sign)) return kWord.size() + sign.size();
  }
  return 0;
}

// Older releases of flamegraph.pl write < and > as ( and ), so the two kinds count as one.
std::string without_arguments(std::string_view symbol) {
  const bool is_qualified = symbol.find("::") != kNowhere;
  std::string name;
  int depth = 0;
  for (size_t i = 0; i < symbol.size(); ++i) {
    const char c = symbol[i];
    if (const size_t length = operator_length(symbol.substr(i))) {
      if (depth == 0) name += symbol.substr(i, length);
      i += length - 1;
    } else if (c == '<' || c == '(') {
      ++depth;
    } else if (c == '>' || c == ')') {
      depth = std::max(depth - 1, 0);
    } else if (depth > 0 || (c == ':' && (name.empty() || name.ends_with("::")))) {
      continue;  // or the colons after "(anonymous namespace)"
    } else if (c == ' ' && is_qualified) {
      const std::string_view rest = symbol.substr(i + 1);
      if (rest.starts_with("[")) break;  // "[clone ._omp_fn.0]"
      if (rest.starts_with("const")) {
        i += std::string_view("const").size();
      } else if (!rest.starts_with(">") && !rest.starts_with("<") && !rest.starts_with("(")) {
        name.clear();  // that was the return type
      }
    } else {
      name += c;
    }
  }
  return name;
}

}  // namespace

bool Frame::operator<(const Frame& other) const {
  return std::tie(symbol, library, in_os, is_inlined) <
         std::tie(other.symbol, other.library, other.in_os, other.is_inlined);
}

std::string Frame::name() const {
  return !symbol.empty() ? symbol : library.empty() ? "[unknown]" : "[" + library + "]";
}

std::string Frame::short_name() const {
  if (symbol.empty() || is_python() || symbol == kNotDrawn) return name();
  const std::string bare = without_arguments(symbol.substr(0, symbol.find("@@")));
  if (const size_t lambda = bare.find("::{lambda"); lambda != kNowhere)
    return bare.substr(0, lambda) + "::{lambda}";
  return bare.empty() ? symbol : bare;
}

bool Frame::is_python() const {
  return symbol.find(".py:") != kNowhere || symbol.ends_with(".py)") ||
         symbol.find(" (<") != kNowhere;
}

// stackcollapse-perf.pl: "main", "schedule_[k]", "[libgomp.so.1]", "[unknown]"
// py-spy: "sgemm (libblas.so.3)", "0x7f12 (libc.so.6)"; DTrace: "libsystem.dylib`memcpy"
Frame frame_spelled(std::string_view text) {
  Frame frame;
  frame.in_os = drop_suffix(text, "_[k]");
  frame.is_inlined = drop_suffix(text, "_[i]");
  drop_suffix(text, "_[j]");
  if (text.starts_with('[') && text.ends_with(']')) {
    if (text != "[unknown]") frame.library = file_name(text.substr(1, text.size() - 2));
    return frame;
  }
  if (const size_t open = text.rfind(" ("); open != kNowhere && text.ends_with(')')) {
    const std::string_view place = text.substr(open + 2, text.size() - open - 3);
    if (is_library(place) || is_address(text.substr(0, open))) {
      frame.library = file_name(place);
      text = text.substr(0, open);
    }
  } else if (const size_t tick = text.find('`'); tick != kNowhere) {
    frame.library = file_name(text.substr(0, tick));
    text.remove_prefix(tick + 1);
  }
  if (!is_address(text)) frame.symbol = text;
  return frame;
}

std::string spelling_of(const Frame& frame) {
  return frame.name() + (frame.in_os ? "_[k]" : frame.is_inlined ? "_[i]" : "");
}

std::optional<double> Stacks::ms_of(double weight) const {
  return ms_per_unit ? std::optional(weight * *ms_per_unit) : std::nullopt;
}

FrameId StacksBuilder::id_of(const Frame& frame) {
  if (const auto known = ids_.find(frame); known != ids_.end()) return known->second;
  Frame plain = frame;
  plain.symbol = with_short_paths(frame.symbol);
  plain.library = file_name(frame.library);
  return ids_.try_emplace(std::move(plain), ids_.size()).first->second;
}

void StacksBuilder::add(const std::vector<FrameId>& frames, double weight) {
  if (weight > 0 && !frames.empty()) weights_[frames] += weight;
}

Stacks StacksBuilder::finish() const {
  Stacks result;
  std::vector<FrameId> place(ids_.size());
  for (const auto& [frame, id] : ids_) {
    place[id] = result.frames.size();
    result.frames.push_back(frame);
  }
  for (const auto& [frames, weight] : weights_) {
    for (FrameId& id : result.stacks.emplace_back(Stack{frames, weight}).frames) id = place[id];
    result.total += weight;
  }
  std::ranges::sort(result.stacks, {}, &Stack::frames);
  return result;
}

}  // namespace modelwhy
