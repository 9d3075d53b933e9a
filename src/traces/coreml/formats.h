#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "traces/coreml/record.h"

// One reader for each format, and what they share. A reader fails with the place of a mistake.
namespace modelwhy::coreml {

Record read_plan_log(std::string_view text, const std::string& function);
Record read_plan_csv(std::string_view text, const std::string& function);
Record read_detailed_log(std::string_view text, const std::string& function);
Record read_analytics(std::string_view text, const std::string& function);
Record read_plan_json(std::string_view text, const std::string& function);
Record read_xcode_report(std::string_view text, const std::string& function);
Record read_mac_profile(std::string_view text, const std::string& function);

// Each line, without the white space around it.
std::vector<std::string_view> lines_of(std::string_view text);

// Fails unless all of `text` is a number that can be a time or a share.
double cost_in(std::string_view text);
double checked_cost(double cost);

// Of several functions: `wanted`, or else "main", or else the first.
std::string choose_function(const std::vector<std::string>& names, const std::string& wanted);

}  // namespace modelwhy::coreml
