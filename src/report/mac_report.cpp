#include "report/mac_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/json_parts.h"
#include "report/ops_json.h"
#include "report/text_parts.h"
#include "report/whole_words.h"
#include "rules/coreml/mac_verdict.h"

namespace modelwhy {
namespace {

using coreml::MacRun;
using coreml::MacStep;
using Style = Page::Style;

std::string cell_of(const MacRun& run, MacStep step, std::optional<double> ms) {
  if (ms) return format_ms(*ms);
  const auto problem = std::ranges::find(run.problems, step, &coreml::Problem::step);
  if (problem == run.problems.end()) return "-";
  return problem->timed_out ? "no answer" : "failed";
}

// "69 ane, 2 cpu"
std::string placement_of(const MacRun& run) {
  std::vector<std::string> parts;
  for (const coreml::Device device : coreml::kDevices) {
    if (const auto count =
            std::ranges::count(run.ops, std::optional(device), &coreml::RecordedOp::device))
      parts.push_back(fmt::format("{} {}", count, id_of(device)));
  }
  return parts.empty() ? cell_of(run, MacStep::Plan, {}) : join(parts, ", ");
}

std::vector<std::string> row_of(const MacRun& run) {
  const std::optional<Spread>& calls = run.times.call_ms;
  return {run.units,
          cell_of(run, MacStep::Compile, run.times.compile_ms),
          cell_of(run, MacStep::FirstLoad, run.times.first_load_ms),
          cell_of(run, MacStep::CachedLoad, run.times.cached_load_ms),
          cell_of(run, MacStep::Predict, run.first_call_ms),
          cell_of(run, MacStep::Predict, calls ? std::optional(calls->median) : std::nullopt),
          placement_of(run)};
}

Json json_of(const coreml::RecordedOp& op) {
  Json supported;
  for (const coreml::Device device : coreml::kDevices) {
    if (op.supported && (*op.supported)[device]) supported.push_back(id_of(device));
  }
  return {{"type", or_null(op.type)},
          {"name", or_null(op.name)},
          {"device", op.device ? Json(id_of(*op.device)) : Json()},
          {"supported", supported},
          {"share", or_null(op.share)}};
}

Json times_of(const MacRun& run) {
  const std::optional<Spread>& calls = run.times.call_ms;
  return {{"compute_units", run.units},
          {"compile_ms", or_null(run.times.compile_ms)},
          {"load_ms", or_null(run.times.first_load_ms)},
          {"cached_load_ms", or_null(run.times.cached_load_ms)},
          {"first_call_ms", or_null(run.first_call_ms)},
          {"call_ms",
           calls ? Json{{"median", calls->median}, {"low", calls->low}, {"high", calls->high}}
                 : Json()},
          {"calls", run.calls}};
}

Json json_of(const MacRun& run) {
  Json fields = times_of(run);
  fields.update({{"problems", Json::array()}, {"ops", Json::array()}});
  for (const coreml::Problem& problem : run.problems) {
    fields["problems"].push_back({{"step", coreml::kStepIds[static_cast<size_t>(problem.step)]},
                                  {"timed_out", problem.timed_out},
                                  {"message", or_null(problem.message)}});
  }
  for (const coreml::RecordedOp& op : run.ops) fields["ops"].push_back(json_of(op));
  return fields;
}

void write_verdict(Page& page, const std::string& verdict, const coreml::MacProfile& profile) {
  page.paragraph(verdict, coreml::trouble_in(profile).empty() ? Style::Strong : Style::Alarm);
}

void write_runs(Page& page, const coreml::MacProfile& profile, const OpTable& ops) {
  constexpr size_t kMostTypes = 12;
  page.blank();
  std::vector<std::vector<std::string>> rows;
  for (const MacRun& run : profile.runs) rows.push_back(row_of(run));
  page.table(
      {"units", "compile", "first load", "cached load", "first call", "later calls", "planned ops"},
      rows, "lrrrrrl");
  for (const MacRun& run : profile.runs) {
    for (const coreml::Problem& problem : run.problems) {
      if (!problem.timed_out)
        page.paragraph(fmt::format("With {}, {}", run.units, describe(problem, profile)),
                       Style::Warning);
    }
  }
  if (ops.basis == Basis::Planned) {
    page.blank();
    page.paragraph(fmt::format("Core ML's plan with {}; these are its estimates, not timings:",
                               profile.runs[0].units));
    write_groups(page, ops, "type", kMostTypes);
  }
}

Json function_json(const coreml::MacProfile& profile, const OpListing& listing) {
  Json fields = {{"model", overview_json(listing.overview)},
                 {"machine", profile.machine},
                 {"coremltools", profile.coremltools},
                 {"timeout_s", profile.timeout_s},
                 {"summary", coreml::verdict_on(profile)}};
  fields.update(times_of(profile.runs[0]));
  for (const MacRun& run : profile.runs) fields["runs"].push_back(json_of(run));
  fields["measurement"] = Json();
  move_fields(json_of(listing.ops), fields);
  return fields;
}

}  // namespace

void write_mac_profile(Page& page, const MacReport& report) {
  const Whole<OpListing>& whole = report.listing;
  const coreml::MacProfile& worst = report.profiles[0];
  const bool is_alone = whole.methods.size() == 1;
  if (is_alone) {
    write_overview(page, whole.methods[0].overview);
  } else {
    write_file_header(page, whole);
  }
  page.paragraph(fmt::format("Measured on {}, through coremltools {}; a phone's times will differ",
                             worst.machine, worst.coremltools));
  page.blank();
  write_verdict(page, whole.summary, worst);
  if (!is_alone) write_table(page, method_table(static_cast<const WholeFile&>(whole)));
  for (size_t i = 0; i < whole.methods.size(); ++i) {
    const coreml::MacProfile& profile = report.profiles[i];
    if (!is_alone) write_method_header(page, whole.methods[i].overview, whole);
    if (i > 0) write_verdict(page, coreml::verdict_on(profile), profile);
    write_runs(page, profile, whole.methods[i].ops);
  }
  page.blank();
  page.paragraph(
      "For causes and remedies, save this with --json, and give that file and the model to "
      "`modelwhy explain`.",
      Style::Faint);
}

std::string mac_profile_json(const MacReport& report) {
  const Whole<OpListing>& whole = report.listing;
  Json methods = Json::array();
  Json others = Json::array();
  for (size_t i = 0; i < whole.methods.size(); ++i) {
    methods.push_back(json_of(whole.costs[i]));
    if (i != whole.main) others.push_back(function_json(report.profiles[i], whole.methods[i]));
  }
  Json fields = function_json(report.profiles[whole.main], whole.methods[whole.main]);
  move_fields({{"workload", workload_json(whole)},
               {"methods", std::move(methods)},
               {"other_methods", std::move(others)}},
              fields);
  return json_document(std::move(fields));
}

}  // namespace modelwhy
