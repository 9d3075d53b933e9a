// A .ptd or a recording goes to the model whose name it bears, or else to the one that it fits. Two
// variants may have the same keys and the same ops, so a doubt is reported and never guessed away.

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "formats/executorch/container.h"
#include "tasks/data_files.h"
#include "tasks/lineup_steps.h"
#include "tasks/saved_profile.h"
#include "traces/executorch/recording_file.h"

namespace modelwhy {
namespace {

namespace fs = std::filesystem;

struct Kinship {
  enum Degree : uint8_t { None, Around, Beside, Named, Prefixed, Namesake };

  Degree degree = None;
  size_t detail = 0;  // more is closer

  auto operator<=>(const Kinship&) const = default;  // NOLINT(modernize-use-nullptr)
};

fs::path tidy_place(const std::string& path) {
  std::error_code unknown;
  return fs::absolute(path.substr(0, path.find_last_not_of('/') + 1), unknown).lexically_normal();
}

class Relatives {
 public:
  explicit Relatives(const FoundFiles& files) {
    for (const FoundFile& model : files.models) homes_.insert(tidy_place(model.path).parent_path());
  }

  Kinship between(const FoundFile& file, const std::string& model_path) const {
    const fs::path place = tidy_place(file.path);
    const fs::path model = tidy_place(model_path);
    const fs::path folder = place.parent_path();
    const bool is_beside = folder == model.parent_path();
    const bool is_above = model.string().starts_with((folder / "").string());
    if (file.depth > 0 && !is_above && homes_.contains(folder)) return {};
    const std::string stem = model.stem();
    const std::string own = place.stem();
    const size_t near = is_beside ? 1 : 0;
    if (own == stem || own == model.filename() ||
        (!homes_.contains(folder) && folder.stem() == stem))
      return {Kinship::Namesake, near};
    if (own.starts_with(stem) &&
        std::string_view("-_. ").find(own[stem.size()]) != std::string::npos)
      return {Kinship::Prefixed, 2 * stem.size() + near};
    if (file.depth == 0) return {Kinship::Named, near};
    if (is_beside) return {Kinship::Beside};
    // As int8/runs/phone.etdump is to int8/model.pte.
    const fs::path home = model.parent_path();
    return {Kinship::Around,
            place.string().starts_with((home / "").string()) ? home.string().size() : 0};
  }

 private:
  std::set<fs::path> homes_;
};

struct DataFile {
  FoundFile file;
  std::optional<std::set<std::string>> keys;  // none if it cannot be read
};

std::vector<DataFile> data_files_of(const FoundFiles& files) {
  std::vector<DataFile> all;
  for (const FoundFile& file : files.data) {
    DataFile& data = all.emplace_back(DataFile{file});
    failure_of(file.path, [&] {
      std::set<std::string> keys;
      for (const auto& entry : executorch::read_ptd(Bytes::map_file(file.path)))
        keys.insert(entry.first);
      data.keys = std::move(keys);
    });
  }
  return all;
}

void take_data_files(const std::vector<DataFile>& all, const Relatives& relatives, LineupRow& row) {
  if (is_coreml_model(row.options.path)) return;
  const Model model = open_model(row.options);
  std::set<std::string> missing(model.missing_data.begin(), model.missing_data.end());
  // What a closed backend loads by name does not show as missing.
  const bool may_need_more = std::ranges::any_of(model.methods, [](const Graph& method) {
    return std::ranges::count(method.ops, Kind::Delegate, &Op::kind) > 0;
  });
  std::multimap<Kinship, const DataFile*, std::greater<>> by_kinship;
  for (const DataFile& data : all)
    by_kinship.emplace(relatives.between(data.file, model.path), &data);
  std::vector<std::string>& taken = row.options.data_paths;
  for (const auto& [kinship, data] : by_kinship) {
    if (kinship.degree == Kinship::None) break;
    std::vector<std::string> given;
    if (data->keys) std::ranges::set_intersection(missing, *data->keys, std::back_inserter(given));
    if (given.empty()) {
      if (kinship.degree == Kinship::Namesake && (data->keys ? may_need_more : !missing.empty()))
        taken.push_back(data->file.path);
      continue;
    }
    for (auto [rival, end] = by_kinship.equal_range(kinship); rival != end; ++rival) {
      const DataFile& other = *rival->second;
      std::error_code unreadable;
      if (!other.keys || !other.keys->contains(given[0]) ||
          fs::equivalent(other.file.path, data->file.path, unreadable))
        continue;
      row.notes.push_back(fmt::format(
          "its weights could be those of {} or of {}; give the right one the model's name",
          data->file.path, other.file.path));
      return;
    }
    taken.push_back(data->file.path);
    for (const std::string& key : given) missing.erase(key);
  }
}

// The rows that are nearest of kin, and whether that is by name.
std::pair<std::vector<LineupRow*>, bool> claimants_of(const FoundFile& file,
                                                      const Relatives& relatives, Lineup& lineup) {
  Kinship best;
  for (const LineupRow& row : lineup.rows)
    best = std::max(best, relatives.between(file, row.options.path));
  return {rows_where(lineup,
                     [&](const LineupRow& row) {
                       return best.degree != Kinship::None &&
                              relatives.between(file, row.options.path) == best;
                     }),
          best.degree >= Kinship::Prefixed};
}

// Fails with the reason if it has none.
LineupRow& owner_of_evidence(const FoundFile& file, const FoundFiles& files,
                             const Relatives& relatives, Lineup& lineup) {
  auto [claimants, is_by_name] = claimants_of(file, relatives, lineup);
  if (is_by_name && claimants.size() == 1) return *claimants[0];
  if (file.depth == 0 && !is_by_name)
    claimants = rows_where(lineup, [](const LineupRow&) { return true; });
  std::vector<std::string> misfits(lineup.rows.size());
  const auto place_of = [&](const LineupRow* row) { return row - lineup.rows.data(); };
  for_rows("Finding the model of " + file.path, claimants, [&](LineupRow& row) {
    const ModelOptions options{.path = row.options.path, .more_paths = {file.path}};
    misfits[place_of(&row)] = failure_of(file.path, [&] { list_ops(options); });
  });
  if (claimants.size() == 1 && !misfits[place_of(claimants[0])].empty())
    fail("{}", misfits[place_of(claimants[0])]);
  std::erase_if(claimants, [&](const LineupRow* row) { return !misfits[place_of(row)].empty(); });
  if (claimants.empty()) fail("is of none of these models");
  if (claimants.size() == 1) return *claimants[0];
  // On a command line, evidence follows its model.
  LineupRow* before = nullptr;
  for (size_t i = 0; i < files.models.size() && files.models[i].argument < file.argument; ++i)
    before = file.depth == 0 && files.models[i].depth == 0 ? &lineup.rows[i] : nullptr;
  if (std::ranges::count(claimants, before) > 0) return *before;
  fail("fits both {} and {}; name it after its model", claimants[0]->name, claimants[1]->name);
}

bool holds_call_times(const std::string& path) {
  bool is_timed = false;
  failure_of(path, [&] { is_timed = is_saved_profile(path) || executorch::is_recording(path); });
  return is_timed;
}

void give_out_evidence(const FoundFiles& files, const Relatives& relatives, Lineup& lineup) {
  // A model takes one file of timings: one that was named, or else its ETDump before a table of it.
  std::vector<FoundFile> evidence = files.evidence;
  std::ranges::stable_sort(evidence, {}, [](const FoundFile& file) {
    return std::pair(file.depth > 0, !file.path.ends_with(".etdump"));
  });
  for (const FoundFile& file : evidence) {
    const std::string reason = failure_of(file.path, [&] {
      LineupRow& row = owner_of_evidence(file, files, relatives, lineup);
      std::vector<std::string>& own = row.options.more_paths;
      if (const auto timed = std::ranges::find_if(own, holds_call_times);
          timed != own.end() && holds_call_times(file.path))
        fail("{} has its timings from {}", row.name, *timed);
      own.push_back(file.path);
    });
    if (reason.empty()) continue;
    if (lineup.is_check && file.depth == 0) fail("{}: {}", file.path, reason);
    lineup.notes.push_back(fmt::format("Left out {}: {}.", file.path, reason));
  }
}

}  // namespace

void give_out_files(const FoundFiles& files, Lineup& lineup) {
  const Relatives relatives(files);
  const std::vector<DataFile> data = data_files_of(files);
  if (!data.empty()) {
    for_rows("Matching .ptd files", rows_where(lineup, [](const LineupRow&) { return true; }),
             [&](LineupRow& row) {
               failure_of(row.options.path, [&] {
                 take_data_files(data, relatives, row);
               });  // it fails again when it is read
             });
  }
  for (const FoundFile& file : files.data) {
    const auto uses = [&](const LineupRow& row) {
      return std::ranges::count(row.options.data_paths, file.path) > 0;
    };
    if (std::ranges::none_of(lineup.rows, uses)) {
      const std::string damage =
          failure_of(file.path, [&] { executorch::read_ptd(map_data_files({file.path})[0]); });
      lineup.notes.push_back(fmt::format("Left out {}: {}.", file.path,
                                         damage.empty() ? "no model takes its weights" : damage));
    }
  }
  give_out_evidence(files, relatives, lineup);
  if (!files.foreign.empty())
    lineup.notes.push_back(fmt::format(
        "Left out {}, as modelwhy reads only ExecuTorch and Core ML.", join(files.foreign, ", ")));
}

}  // namespace modelwhy
