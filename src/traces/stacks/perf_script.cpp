// The text of `perf script`, and of simpleperf's report_sample.py. A sample is a heading (thread
// name, id, processor, time, period, event), its frames from the innermost, and a blank line:
//
//   python3 10857 [001]  6164.467364:     250000 cpu-clock:ppp:
//           7f3a1c2d5f09 mkl_blas_sgemv+0x39 (/usr/lib/libtorch_cpu.so)
//           7f3a1b6ef2ad [unknown] (/usr/lib/libgomp.so.1)
//
// Without call graphs, the one frame follows on the heading's line. `perf script -F` may leave out
// the processor, the period, and one of time and event.

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "base/text.h"
#include "traces/stacks/formats.h"

namespace modelwhy::stacks {
namespace {

constexpr auto kNowhere = std::string_view::npos;

std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  text = trimmed(text.substr(word.size()));
  return word;
}

bool is_made_of(std::string_view word, std::string_view characters) {
  return !word.empty() && word.find_first_not_of(characters) == kNowhere;
}

struct Heading {
  std::string_view thread;
  std::string_view event;  // without modifiers such as ":ppp"
  std::optional<double> period;
  std::string_view rest;
};

// What follows the thread's id.
std::optional<Heading> parse_fields(std::string_view text) {
  Heading heading;
  std::string_view word = take_word(text);
  if (word.starts_with('[') && is_made_of(word, "[]0123456789")) word = take_word(text);
  const bool has_time = word.ends_with(':') && word.find('.') != kNowhere &&
                        amount_in(word.substr(0, word.size() - 1));
  if (has_time) {
    heading.rest = text;
    word = take_word(text);
  }
  // An address may be all digits too, but no event follows it.
  const std::optional<double> period = amount_in(word);
  if (period) word = take_word(text);
  if (word.ends_with(':') && word.find("::") == kNowhere && std::isalpha(word[0] & 0x7F) != 0)
    return Heading{"", word.substr(0, word.find(':')), period, text};
  if (period && word.empty()) heading = {.period = period};
  return has_time ? std::optional(heading) : std::nullopt;
}

std::optional<Heading> parse_heading(std::string_view line) {
  constexpr int kMostWordsInName = 8;  // a thread's name has at most 15 characters
  std::string_view text = line;
  take_word(text);
  for (int i = 0; i < kMostWordsInName && !text.empty(); ++i) {
    const std::string_view thread = trimmed(line.substr(0, line.size() - text.size()));
    if (!is_made_of(take_word(text), "0123456789/-")) continue;
    if (std::optional<Heading> heading = parse_fields(text)) {
      heading->thread = thread;
      return heading;
    }
  }
  return std::nullopt;
}

// Where the library's brackets open: "f(int) (/lib/a.so (deleted))".
size_t opening_of_last_group(std::string_view text) {
  if (!text.ends_with(')')) return kNowhere;
  int depth = 0;
  for (size_t i = text.size(); i-- > 0;) {
    depth += text[i] == ')' ? 1 : text[i] == '(' ? -1 : 0;
    if (depth == 0) return i == 0 || text[i - 1] == ' ' ? i : kNowhere;
  }
  return kNowhere;
}

std::optional<Frame> parse_frame(std::string_view text) {
  if (!is_made_of(take_word(text), "0123456789abcdef") || text.empty()) return std::nullopt;
  Frame frame;
  if (const size_t open = opening_of_last_group(text); open != kNowhere) {
    std::string_view place = text.substr(open + 1, text.size() - open - 2);
    place = place.substr(0, place.find(" (deleted)"));
    frame.is_inlined = place == "inlined";
    frame.in_os =
        place.starts_with("[kernel") || place.ends_with(".ko") || place.find("vmlinux") != kNowhere;
    if (place.starts_with('[') && place.ends_with(']')) place = place.substr(1, place.size() - 2);
    if (!frame.is_inlined && place != "unknown") frame.library = place.substr(place.rfind('/') + 1);
    text = trimmed(text.substr(0, open));
  }
  text = text.substr(0, text.rfind("+0x"));
  // simpleperf writes "libfoo.so[+1a2b]" for want of a symbol.
  if (text != "[unknown]" && text.find("[+") == kNowhere) frame.symbol = text;
  return frame;
}

// "op_add.cpp:41" or "libc.so.6[2724a]", which -F +srcline puts below a frame.
bool is_source_line(std::string_view line) {
  const std::string_view word = line.substr(0, line.find(" (inlined)"));
  return word.find(' ') == kNowhere && word.find_first_of(":[") != kNowhere;
}

class Parser {
 public:
  Stacks read(std::string_view text) {
    for (size_t number = 1; !text.empty(); ++number) take(take_line(text), number);
    const bool is_cut = heading_ && has_call_graph_;
    end_sample();
    Stacks stacks = result();
    skipped_.report(stacks, "line", "that perf script does not write");
    if (is_cut) {
      stacks.warnings.emplace_back(
          "ends inside a sample, so it may be cut off; that sample may lack its outer frames");
    }
    return stacks;
  }

 private:
  struct Event {
    StacksBuilder builder;
    size_t samples = 0;
    bool has_periods = true;
  };

  void take(std::string_view indented, size_t number) {
    const std::string_view line = trimmed(indented);
    if (line.empty()) return end_sample();
    if (indented.starts_with('#')) return;
    if (const std::optional<Heading> heading = parse_heading(line)) {
      end_sample();
      heading_ = heading;
      std::optional<Frame> frame = parse_frame(heading->rest);
      has_call_graph_ = !frame;
      if (frame) frames_.push_back(std::move(*frame));
    } else if (std::optional<Frame> frame = parse_frame(line); frame && heading_) {
      has_call_graph_ = true;
      frames_.push_back(std::move(*frame));
      require_shallow_stack(frames_.size());
    } else if (!heading_ || !is_source_line(line)) {
      skipped_.add(number, line);
      // Without its innermost frame, a sample would be charged to the wrong function.
      if (frames_.empty()) heading_.reset();
    }
  }

  void end_sample() {
    if (heading_) {
      Event& event = events_[heading_->event];
      if (frames_.empty()) frames_.emplace_back();
      frames_.push_back({std::string(heading_->thread)});
      std::vector<FrameId> ids;
      for (; !frames_.empty(); frames_.pop_back())
        ids.push_back(event.builder.id_of(frames_.back()));
      event.builder.add(ids, heading_->period.value_or(1));
      event.has_periods = event.has_periods && heading_->period;
      ++event.samples;
    }
    heading_.reset();
  }

  // Periods differ from sample to sample, so a weight is in samples of the mean period.
  Stacks result() const {
    if (events_.empty()) return {};
    const auto& [name, event] =
        *std::ranges::max_element(events_, {}, [](const auto& e) { return e.second.samples; });
    Stacks stacks = event.builder.finish();
    stacks.format = "perf script";
    if (stacks.stacks.empty()) return stacks;
    const double mean_period = stacks.total / static_cast<double>(event.samples);
    for (Stack& stack : stacks.stacks) stack.weight /= mean_period;
    stacks.total = static_cast<double>(event.samples);
    if (event.has_periods && (name.starts_with("cpu-clock") || name.starts_with("task-clock")))
      stacks.ms_per_unit = mean_period / 1e6;
    for (const auto& [other_name, other] : events_) {
      if (&other == &event) continue;
      stacks.warnings.push_back(fmt::format("skipped {} of the event '{}', and read those of '{}'",
                                            count_of(other.samples, "sample"), other_name, name));
    }
    return stacks;
  }

  std::map<std::string_view, Event> events_;
  Skipped skipped_;
  std::optional<Heading> heading_;  // of the sample being read
  std::vector<Frame> frames_;
  bool has_call_graph_ = false;
};

}  // namespace

bool is_perf_script(std::string_view head) {
  bool follows_heading = false;
  while (!head.empty()) {
    const std::string_view line = trimmed(take_line(head));
    if (line.empty()) continue;
    if (follows_heading && parse_frame(line) && line.ends_with(')')) return true;
    const std::optional<Heading> heading = parse_heading(line);
    follows_heading = heading.has_value();
    if (heading && heading->period && parse_frame(heading->rest)) return true;
  }
  return false;
}

Stacks read_perf_script(std::string_view text) { return Parser().read(text); }

}  // namespace modelwhy::stacks
