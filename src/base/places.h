#pragma once

#include <filesystem>
#include <string>
#include <vector>

// Where paths really lead.
namespace modelwhy {

// What `path` names once its links are followed. That need not exist.
std::string link_target(const std::string& path);

// Whether `inner` is `outer` or lies below it. Neither need exist.
bool lies_in(const std::filesystem::path& inner, const std::filesystem::path& outer);

// The files and folders that make up these inputs. A file of a Core ML model brings its package, or
// the weights beside it.
std::vector<std::filesystem::path> parts_of(const std::vector<std::string>& inputs);

}  // namespace modelwhy
