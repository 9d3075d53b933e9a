#pragma once

#include "report/digest.h"
#include "report/text_parts.h"
#include "tasks/explain.h"

// What every report says of a file with several methods.
namespace modelwhy {

constexpr std::string_view kWholeFile = "The whole file";

// A row for each method, worst first. `causes` has a cell for each, or none.
Digest::Table method_table(const WholeFile& file, const std::vector<std::string>& causes = {});
Digest::Table method_table(const Whole<Explanation>& whole);

// "3 calls of encoder and 60 of decoder take 2.4 s."
std::string workload_sentence(const WholeFile& file);

void write_file_header(Page& page, const WholeFile& file);
void write_table(Page& page, const Digest::Table& table);
void write_heading(Page& page, const std::string& title);
// Sets a method's own section apart.
void write_method_header(Page& page, const Overview& method, const WholeFile& file);

// The header and the table of a file, and under the header of each method what `write` adds.
template <typename Result, typename Write>
void write_each_method(Page& page, const Whole<Result>& whole, Write write) {
  if (whole.methods.size() == 1) {
    write_overview(page, whole.methods[0].overview);
    return write(whole.methods[0]);
  }
  write_file_header(page, whole);
  write_table(page, method_table(static_cast<const WholeFile&>(whole)));
  for (const Result& method : whole.methods) {
    write_method_header(page, method.overview, whole);
    write(method);
  }
}

}  // namespace modelwhy
