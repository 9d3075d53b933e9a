#include "base/text.h"
#include "report/digest_parts.h"
#include "report/size_report.h"

namespace modelwhy {
namespace {

Digest digest_of_one_size(const SizeAccount& account) {
  const auto bytes = [](auto count) { return format_bytes(static_cast<double>(count)); };
  const size::Memory& memory = account.memory;
  Digest digest{.title = file_name_of(account.overview.path),
                .verdict = account.summary,
                .figures = {{"File", {bytes(account.file.bytes)}},
                            {"Memory", {bytes(memory.total_bytes())}, word_for(Basis::Predicted)}},
                .sides = {{.overview = &account.overview, .size = &account}}};
  add_context(digest, digest.sides[0]);
  if (const auto& measured = memory.measured) {
    digest.figures.push_back({"Memory",
                              {bytes(measured->peak_bytes - measured->runtime_bytes)},
                              word_for(Basis::Measured)});
  }
  Digest::Chart file{"The file"};
  for (const size::Part& part : account.file.parts)
    file.rows.push_back({part.name, {static_cast<double>(part.bytes)}, {bytes(part.bytes)}});
  Digest::Chart run{"Memory of a run"};
  for (const auto& [name, count, basis] : memory.parts)
    run.rows.push_back(
        {name, {static_cast<double>(count)}, {bytes(count) + ", " + word_for(basis)}});
  digest.charts = {file, run};
  return digest;
}

}  // namespace

Digest digest_of(const SizeAccount& account) {
  Digest digest = digest_of_one_size(account);
  if (account.methods.size() == 1) return digest;
  const auto accounts = std::make_shared<std::vector<SizeAccount>>();
  for (const MethodMemory& method : account.methods)
    accounts->push_back({method, "", account.file});
  Digest whole{.title = digest.title,
               .verdict = account.summary,
               .figures = {digest.figures[0]},
               .charts = {digest.charts[0]},
               .tables = {memory_table(account.methods)},
               .kept = accounts};
  const Overview file = whole_file_of(account.methods).overview;
  add_context(whole, {&file});
  for (const SizeAccount& one : *accounts) {
    Digest& part = whole.parts.emplace_back(digest_of_one_size(one));
    part.title = one.overview.method;
    part.verdict = one.memory.parts.empty()
                       ? "It needs no memory."
                       : "The largest part of its memory is " + one.memory.parts[0].name + ".";
    part.figures.erase(part.figures.begin());
    part.charts.erase(part.charts.begin());
    leave_to_whole(part, whole);
  }
  return whole;
}

}  // namespace modelwhy
