#include "report/html/html.h"

#include "base/privacy.h"
#include "base/text.h"
#include "report/flame.h"
#include "report/html/side_data.h"
#include "rules/finding.h"
#include "tasks/op_rows.h"

namespace modelwhy {

// The page on either side of its data, from cmake/embed_report.py.
std::string_view report_head();
std::string_view report_tail();

namespace {

Json json_of(const Digest::Entry& entry, const OpTable& ops) {
  const Finding& finding = *entry.finding;
  Json rows = Json::array();
  for (const OpId op : finding.ops) rows.push_back(&ops.row_of(op) - ops.rows.data());
  return {{"id", finding.id},
          {"severity", name_of(finding.severity)},
          {"status", entry.status},
          {"was", entry.was},
          {"cost", cost_of(finding, ops)},
          {"message", finding.message},
          {"advice", finding.advice},
          {"code", split(finding.code, '\n')},
          {"certainty", finding.certainty ? name_of(*finding.certainty) : ""},
          {"evidence", finding.evidence},
          {"fixable", finding.fixable},
          {"side", entry.side},
          {"rows", rows}};
}

Json json_of(const Digest::Chart& chart) {
  Json rows = Json::array();
  for (const auto& [name, amounts, texts] : chart.rows)
    rows.push_back({{"name", name}, {"amounts", amounts}, {"texts", texts}});
  return {{"title", chart.title},
          {"basis", chart.basis},
          {"key", chart.key},
          {"rows", rows},
          {"caption", chart.caption}};
}

void make_printable(Json& data) {
  if (data.is_string()) data = reportable(data.get_ref<const std::string&>());
  if (!data.is_structured()) return;
  for (Json& item : data) make_printable(item);
}

// Without a '<', nothing in a script element can close it or open a comment.
std::string script_text(Json data) {
  make_printable(data);
  std::string text;
  for (const char c : data.dump(-1, ' ', true, Json::error_handler_t::replace)) {
    if (c == '<') {
      text += "\\u003c";
    } else {
      text += c;
    }
  }
  return text;
}

Json json_of(const Digest::Table& table) {
  return {{"title", table.title},
          {"header", table.header},
          {"rows", table.rows},
          {"alignment", table.alignment},
          {"caption", table.caption}};
}

Json json_of(const Digest& digest, const ModelOptions& inherited) {
  const ModelOptions& options = digest.options != nullptr ? *digest.options : inherited;
  Json data = {{"command", digest.command},
               {"title", digest.title},
               {"verdict", digest.verdict},
               {"notes", digest.notes},
               {"context", digest.context},
               {"steps", digest.steps},
               {"hasOneScale", digest.has_one_scale},
               {"figures", Json::array()},
               {"findings", Json::array()},
               {"charts", Json::array()},
               {"tables", Json::array()},
               {"parts", Json::array()},
               {"sides", sides_json(digest.sides, options)}};
  for (const auto& [name, values, basis] : digest.figures)
    data["figures"].push_back({{"name", name}, {"values", values}, {"basis", basis}});
  for (const Digest::Entry& entry : digest.findings)
    data["findings"].push_back(json_of(entry, ops_of(entry, digest)));
  for (const Digest::Chart& chart : digest.charts) data["charts"].push_back(json_of(chart));
  for (const Digest::Table& table : digest.tables)
    data["tables"].push_back(json_of(without_empty_columns(table)));
  for (const Digest& part : digest.parts) data["parts"].push_back(json_of(part, options));
  return data;
}

}  // namespace

std::string html_report(const Digest& digest, const ModelOptions& options) {
  return std::string(report_head())
      .append(script_text(json_of(digest, options)))
      .append(report_tail());
}

}  // namespace modelwhy
