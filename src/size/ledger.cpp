#include "size/ledger.h"

#include <algorithm>
#include <map>
#include <set>

namespace modelwhy::size {
namespace {

using Label = Ledger::Label;

const Label kPadding = {{}, PartKind::Padding, "padding"};
const Label kOther = {{}, PartKind::Other, "other"};

struct Stretch {
  uint64_t offset;
  uint64_t bytes;
  const Label* label;
};

// Sweeps over the ends of the labels that lie in `file`. Between two ends, the earliest open wins.
std::vector<Stretch> segments_of(const Bytes& file, const std::vector<Label>& labels) {
  std::vector<std::pair<uint64_t, const Label*>> ends = {{file.size(), &kOther}};
  for (const Label& label : labels) {
    const uint64_t offset =
        reinterpret_cast<uintptr_t>(label.data.data()) - reinterpret_cast<uintptr_t>(file.data());
    if (label.data.empty() || offset >= file.size()) continue;
    ends.insert(ends.end(), {{offset, &label}, {offset + label.data.size(), &label}});
  }
  std::ranges::sort(ends);
  std::vector<Stretch> segments;
  std::set<const Label*> open;
  uint64_t start = 0;
  for (const auto& [end, label] : ends) {
    if (end > start) {
      const auto is_zeros = [text = file.text().substr(start, end - start)] {
        return text.find_first_not_of('\0') == std::string_view::npos;
      };
      segments.push_back({start, end - start,
                          !open.empty() ? *open.begin()
                          : is_zeros()  ? &kPadding
                                        : &kOther});
      start = end;
    }
    if (open.erase(label) == 0) open.insert(label);
  }
  return segments;
}

}  // namespace

std::string_view name_of(PartKind kind) {
  constexpr std::string_view kNames[] = {"weights",  "duplicates", "graph", "delegate",
                                         "metadata", "padding",    "other"};
  return kNames[static_cast<int>(kind)];
}

uint64_t FileAccount::bytes_of(PartKind kind) const {
  uint64_t total = 0;
  for (const Part& part : parts) total += part.kind == kind ? part.bytes : 0;
  return total;
}

FileAccount Ledger::close() && {
  FileAccount account{.weights = merge_copies(std::move(weights_))};
  std::vector<Label> labels;
  for (const Weight& weight : account.weights) {
    labels.push_back({weight.data, PartKind::Weights, "weights " + weight.dtype});
    for (const Bytes& copy : weight.copies)
      labels.push_back({copy, PartKind::Duplicates, "duplicates"});
  }
  labels.insert(labels.end(), labels_.begin(), labels_.end());

  std::vector<std::vector<Stretch>> segments;
  std::map<std::string, Part> parts;
  for (const auto& [path, file] : files_) {
    account.bytes += file.size();
    for (const auto& [offset, bytes, label] : segments.emplace_back(segments_of(file, labels)))
      parts.try_emplace(label->name, Part{label->kind, label->name}).first->second.bytes += bytes;
  }
  for (const auto& [name, part] : parts) account.parts.push_back(part);
  std::ranges::stable_sort(account.parts, std::greater(), &Part::bytes);

  for (size_t i = 0; i < files_.size(); ++i) {
    FileMap map{files_[i].first, files_[i].second.size()};
    for (const auto& [offset, bytes, label] : segments[i]) {
      const size_t part =
          std::ranges::find(account.parts, label->name, &Part::name) - account.parts.begin();
      if (map.ranges.empty() || map.ranges.back().part != part)
        map.ranges.push_back({offset, 0, part});
      map.ranges.back().bytes += bytes;
    }
    account.files.push_back(std::move(map));
  }
  return account;
}

}  // namespace modelwhy::size
