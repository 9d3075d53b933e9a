#include <fmt/format.h>

#include "base/text.h"
#include "report/digest_parts.h"
#include "report/whole_words.h"
#include "tasks/profile.h"

namespace modelwhy {
namespace {

Digest::Chart wall_chart(const Wall& wall, Basis basis) {
  Digest::Chart chart{.title = "Your " + format_ms(wall.wall_ms), .basis = word_for(basis)};
  const auto add = [&](const std::string& name, double ms) {
    chart.rows.push_back({name, {ms}, {time_and_share(ms, ms / wall.wall_ms)}});
  };
  add("load", wall.load_ms);
  for (const WallCalls& part : wall.methods) {
    add(fmt::format("{}{}{} ({})", count_of(part.calls, "call"), part.method.empty() ? "" : " of ",
                    part.method, name_of(wall.count)),
        part.total_ms);
  }
  add("outside the model", wall.outside_ms);
  return chart;
}

template <typename Result>
Digest digest_of_methods(const Whole<Result>& whole) {
  if (whole.methods.size() == 1) return digest_of(whole.methods[0]);
  Digest digest{.title = file_name_of(whole.overview.path),
                .verdict = count_of(whole.methods.size(), "method") + ".",
                .tables = {method_table(whole)}};
  add_context(digest, {&whole.overview});
  for (const Result& method : whole.methods) {
    Digest& part = digest.parts.emplace_back(digest_of(method));
    part.title = method.overview.method;
    part.calls = whole.workload.calls_of(part.title);
    leave_to_whole(part, digest);
  }
  return digest;
}

}  // namespace

void leave_to_whole(Digest& part, const Digest& whole) {
  for (const std::string& note : whole.notes) std::erase(part.notes, note);
  for (const std::string& line : whole.context) std::erase(part.context, line);
}

Digest digest_of(const Whole<Explanation>& whole) {
  Digest digest = digest_of_methods(whole);
  digest.verdict = whole.summary;
  for (const Finding& finding : whole.findings) digest.findings.push_back({&finding});
  if (const Explanation& main = whole.methods[whole.main]; main.wall) {
    digest.notes.push_back(main.wall->sentence);
    const bool is_timed = main.measurement || main.ops.planning;
    digest.charts.push_back(wall_chart(*main.wall, is_timed ? Basis::Measured : Basis::Predicted));
  }
  return digest;
}

Digest digest_of(const Whole<OpListing>& whole) { return digest_of_methods(whole); }

Digest digest_of(const Whole<Profile>& whole) { return digest_of_methods(whole); }

}  // namespace modelwhy
