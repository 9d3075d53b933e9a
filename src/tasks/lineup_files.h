#pragma once

#include <string>
#include <vector>

// Finds the models among a command's files and folders, and what may belong to them.
namespace modelwhy {

struct FoundFile {
  std::string path;
  size_t argument = 0;  // the place on the command line of it, or of its folder
  size_t depth = 0;     // 0 if it was named, and 1 if it lies directly in a folder that was
};

struct FoundFiles {
  std::vector<FoundFile> models;  // with what should be one, and cannot be read
  std::vector<FoundFile> data;    // .ptd files
  std::vector<FoundFile> evidence;
  std::vector<std::string> foreign;  // the models of other runtimes that the folders hold
};

// A package, a compiled model or a report is no such folder.
bool names_a_folder(const std::vector<std::string>& paths);
// Or such a folder.
bool names_several_models(const std::vector<std::string>& paths);

// Links are followed, and a file that a folder holds twice counts once. Hidden files and Python
// environments are passed over. Fails if there is no model and no recording.
FoundFiles find_models(const std::vector<std::string>& paths,
                       const std::vector<std::string>& data_paths);

// For each, the shortest end of its path that tells it from the others.
std::vector<std::string> short_names(const std::vector<FoundFile>& files);

}  // namespace modelwhy
