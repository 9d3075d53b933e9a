#include "report/html/html.h"

#include "base/privacy.h"
#include "base/text.h"
#include "report/html/side_data.h"

namespace modelwhy {

// The page on either side of its data, from cmake/embed_report.py.
std::string_view report_head();
std::string_view report_tail();

namespace {

// The page has a view for each `kind`, in blocks.js.
Json json_of(const Paragraph& paragraph) {
  constexpr const char* kTones[] = {"plain", "strong", "faint", "alarm", "warning", "good"};
  return {{"kind", "paragraph"},
          {"text", paragraph.text},
          {"tone", kTones[static_cast<int>(paragraph.tone)]}};
}

Json json_of(const Heading& heading) { return {{"kind", "heading"}, {"text", heading.text}}; }

Json json_of(const Code& code) {
  return {{"kind", "code"}, {"lead", code.lead}, {"lines", code.lines}};
}

Json json_of(const Table& whole) {
  const Table table = without_empty_columns(whole);
  return {{"kind", table.bars.empty() ? "table" : "chart"},
          {"title", table.title},
          {"header", table.header},
          {"rows", table.rows},
          {"alignment", table.alignment},
          {"lead", table.lead},
          {"caption", table.caption},
          {"bars", table.bars},
          {"basis", table.basis},
          {"key", table.key}};
}

Json json_of(const Figures& figures) {
  Json items = Json::array();
  for (const auto& [name, values, basis, remark] : figures.items)
    items.push_back({{"name", name}, {"values", values}, {"basis", basis}, {"remark", remark}});
  return {{"kind", "figures"}, {"lead", figures.lead}, {"items", items}};
}

Json json_of(const Scatter& plot) {
  Json points = Json::array();
  for (const auto& [x, y, group, label] : plot.points)
    points.push_back({{"x", x}, {"y", y}, {"group", group}, {"label", label}});
  return {{"kind", "scatter"},
          {"title", plot.title},
          {"xTitle", plot.x_title},
          {"yTitle", plot.y_title},
          {"points", points}};
}

Json json_of(const Card& card) {
  Json remarks = Json::array();
  for (const auto& [label, text, code] : card.remarks)
    remarks.push_back({{"label", label}, {"text", text}, {"code", code}});
  return {{"kind", "card"},     {"id", card.id},          {"severity", name_of(card.severity)},
          {"tags", card.tags},  {"cost", card.cost},      {"basis", card.basis},
          {"side", card.side},  {"rows", card.ops},       {"examples", card.examples},
          {"remarks", remarks}, {"message", card.message}};
}

Json json_of(const Blocks& blocks) {
  Json list = Json::array();
  for (const Block& block : blocks) {
    if ((block.forms & kOnPage) != 0)
      list.push_back(std::visit([](const auto& one) { return json_of(one); }, block.content));
  }
  return list;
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

Json json_of(const Description& description, const ModelOptions& inherited) {
  const ModelOptions& options = description.options != nullptr ? *description.options : inherited;
  Json parts = Json::array();
  for (const Description& part : description.parts) {
    if ((part.forms & kOnPage) != 0) parts.push_back(json_of(part, options));
  }
  return {{"title", description.title},
          {"verdict", description.verdict.text},
          {"sources", json_of(description.sources)},
          {"body", json_of(description.body)},
          {"closing", json_of(description.closing)},
          {"hasOneScale", description.has_one_scale},
          {"parts", std::move(parts)},
          {"sides", sides_json(description.sides, options)}};
}

}  // namespace

std::string html_report(const Description& description, const std::string& command,
                        const ModelOptions& options) {
  Json data = json_of(description, options);
  data["command"] = command;
  return std::string(report_head()).append(script_text(std::move(data))).append(report_tail());
}

}  // namespace modelwhy
