#pragma once

#include <string>

// Rows for a spreadsheet. The columns are named as the fields of JSON, and are only added to.
namespace modelwhy {

struct OpTable;
struct StackProfile;

std::string ops_csv(const OpTable& table);
std::string frames_csv(const StackProfile& profile);

}  // namespace modelwhy
