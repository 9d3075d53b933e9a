#include "tasks/lineup_files.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/file_kind.h"
#include "base/interrupt.h"
#include "base/places.h"
#include "base/privacy.h"
#include "base/text.h"
#include "tasks/data_files.h"
#include "tasks/open.h"
#include "tasks/saved_profile.h"
#include "traces/coreml/record.h"
#include "traces/executorch/etrecord.h"
#include "traces/executorch/recording_file.h"
#include "traces/stacks/reader.h"

namespace modelwhy {
namespace {

namespace fs = std::filesystem;

enum class FileRole : uint8_t { Model, Unknown, Data, Evidence, Folder, Foreign, Bystander };

bool has_ending_among(const std::string& path, std::string_view endings) {
  const fs::path name = path.substr(0, path.find_last_not_of('/') + 1);
  return name.has_extension() &&
         std::ranges::count(split(endings, ' '), name.extension().string().substr(1)) > 0;
}

bool is_named_as_model(const std::string& path) {
  return has_ending_among(path, "pte ptn aimodel mlpackage mlmodelc mlmodel");
}

// For a file that cannot be told by its content.
FileRole role_by_name(const std::string& path) {
  if (is_named_as_model(path)) return FileRole::Model;
  if (has_ending_among(path, "ptd")) return FileRole::Data;
  if (has_ending_among(path, "etdump etdp etrecord mlperf")) return FileRole::Evidence;
  if (has_ending_among(path, "onnx tflite gguf")) return FileRole::Foreign;
  // What `variants/*` names besides.
  const bool is_aside = has_ending_among(path,
                                         "npz npy md rst txt log json csv toml yaml yml py ipynb "
                                         "sh html svg png jpg pt pth safetensors") ||
                        fs::path(path).filename() == "README" ||
                        fs::path(path).filename() == "LICENSE";
  return is_aside ? FileRole::Bystander : FileRole::Unknown;
}

bool holds_model_evidence(const std::string& path) {
  return is_saved_profile(path) || executorch::is_recording(path) ||
         executorch::is_etrecord(path) || coreml::is_record(path);
}

// A folder may hold a data set, so of most of its files only the first bytes are read.
FileRole role_of_file(const std::string& path, bool was_named) {
  const Bytes file = Bytes::map_file(path);
  if (file.has_at(4, "ET12")) return FileRole::Model;
  if (file.has_at(4, "FT01")) return FileRole::Data;
  if (file.has_at(8, "ED00")) return FileRole::Evidence;
  if (!was_named && !has_ending_among(path, "bin zip json csv tsv txt log mil"))
    return role_by_name(path);
  if (holds_model_evidence(path) || (was_named && is_stacks(path))) return FileRole::Evidence;
  const bool may_be_coreml = was_named || has_ending_among(path, "zip mil");
  return may_be_coreml && is_coreml_model(path) ? FileRole::Model : role_by_name(path);
}

FileRole role_of_path(const std::string& path, bool was_named) {
  std::error_code unreadable;
  try {
    if (!fs::is_directory(path, unreadable)) return role_of_file(path, was_named);
    if (coreml::is_record(path)) return FileRole::Evidence;
    const bool is_model =
        is_named_as_model(path) || is_coreml_model(path) || is_core_ai_model(path);
    return is_model ? FileRole::Model : FileRole::Folder;
  } catch (const Error&) {
    if (fs::is_directory(path, unreadable)) return FileRole::Model;
    const bool is_missing = was_named && !fs::exists(path, unreadable);
    return is_missing && !is_named_as_model(path) ? FileRole::Unknown : role_by_name(path);
  }
}

class ModelSearch {
 public:
  void take(const std::string& path, size_t argument) {
    root_ = path;
    sort_in({path, argument});
    // Links wait, so that a file is listed under its own name.
    for (; !links_.empty(); links_.pop_front()) sort_in(FoundFile(links_.front()));
  }

  void reserve(const std::string& path) { named_.insert(real_place(path)); }

  FoundFiles found;

 private:
  static std::string real_place(const std::string& path) {
    std::error_code unreadable;
    const fs::path place = fs::canonical(path, unreadable);
    return unreadable ? path : place.string();
  }

  void sort_in(const FoundFile& file) {
    stop_if_interrupted();
    const bool was_named = file.depth == 0;
    const FileRole role = role_of_path(file.path, was_named);
    const std::string place = real_place(file.path);
    // Two models may each have a link to one .ptd.
    if (role != FileRole::Data || was_named) {
      const bool is_new = seen_.insert(place).second;
      if (was_named ? !is_new && role != FileRole::Model : !is_new || named_.contains(place))
        return;
    }
    if (role == FileRole::Folder) enter(file);
    if (role == FileRole::Data) found.data.push_back(file);
    if (role == FileRole::Evidence) found.evidence.push_back(file);
    if (role == FileRole::Foreign && !was_named) found.foreign.push_back(file.path);
    if (role == FileRole::Model ||
        (was_named && (role == FileRole::Unknown || role == FileRole::Foreign)))
      found.models.push_back(file);
  }

  void enter(const FoundFile& folder) {
    std::error_code error;
    if (folder.depth > 0 &&
        (lies_in(root_, folder.path) || fs::exists(fs::path(folder.path) / "pyvenv.cfg", error)))
      return;
    std::vector<fs::path> entries;
    for (fs::directory_iterator entry(folder.path, error), end; !error && entry != end;
         entry.increment(error))
      entries.push_back(entry->path());
    if (error) found.models.push_back(folder);  // its row says why, as it may hide some
    std::ranges::sort(entries);
    for (const fs::path& entry : entries) {
      const std::string name = entry.filename();
      if (name.starts_with('.') || name == "__MACOSX") continue;
      const FoundFile file{entry, folder.argument, folder.depth + 1};
      if (fs::is_symlink(entry, error)) {
        links_.push_back(file);
      } else {
        sort_in(file);
      }
    }
  }

  std::string root_;
  std::set<std::string> named_;
  std::set<std::string> seen_;
  std::deque<FoundFile> links_;
};

}  // namespace

bool names_a_folder(const std::vector<std::string>& paths) {
  return std::ranges::any_of(paths, [](const std::string& path) {
    std::error_code unreadable;
    return fs::is_directory(path, unreadable) && role_of_path(path, true) == FileRole::Folder;
  });
}

bool names_several_models(const std::vector<std::string>& paths) {
  const auto is_model = [](const std::string& path) {
    const FileRole role = role_of_path(path, true);
    return role == FileRole::Model || role == FileRole::Foreign;
  };
  return names_a_folder(paths) || (paths.size() > 1 && std::ranges::count_if(paths, is_model) > 1);
}

FoundFiles find_models(const std::vector<std::string>& paths,
                       const std::vector<std::string>& data_paths) {
  ModelSearch search;
  for (const std::string& path : paths) search.reserve(path);
  for (size_t i = 0; i < paths.size(); ++i) search.take(paths[i], i);
  FoundFiles& found = search.found;
  for (const std::string& path : data_paths) {
    map_data_files({path});
    found.data.push_back({path, paths.size()});
  }
  if (found.models.empty()) {
    std::erase_if(found.evidence,
                  [](const FoundFile& file) { return has_ending_among(file.path, "etrecord"); });
    found.models = std::exchange(found.evidence, {});
  }
  if (found.models.empty())
    fail("{}: {} no .pte, Core ML model or recording{}", join(paths, ", "),
         paths.size() == 1 ? "holds" : "hold",
         found.foreign.empty() ? "" : "; modelwhy does not read " + found.foreign[0]);
  return std::move(found);
}

std::vector<std::string> short_names(const std::vector<FoundFile>& files) {
  std::vector<std::vector<std::string>> parts;
  std::vector<size_t> shown;
  for (const FoundFile& file : files) {
    parts.push_back(
        split(without_private_folders(fs::path(file.path).lexically_normal().string()), '/'));
    std::erase(parts.back(), "");
    shown.push_back(std::min(std::max<size_t>(file.depth, 1), parts.back().size()));
  }
  std::vector<std::string> names(files.size());
  for (bool has_grown = true; has_grown;) {
    std::map<std::string, std::set<std::vector<std::string>>> bearers;
    for (size_t i = 0; i < files.size(); ++i) {
      names[i] = join({parts[i].end() - static_cast<ptrdiff_t>(shown[i]), parts[i].end()}, "/");
      bearers[names[i]].insert(parts[i]);
    }
    has_grown = false;
    for (size_t i = 0; i < files.size(); ++i) {
      if (bearers[names[i]].size() == 1 || shown[i] == parts[i].size()) continue;
      ++shown[i];
      has_grown = true;
    }
  }
  std::map<std::string, size_t> uses;
  for (std::string& name : names) {
    if (const size_t use = ++uses[name]; use > 1) name += fmt::format(" ({})", use);
  }
  return names;
}

}  // namespace modelwhy
