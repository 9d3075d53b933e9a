#include "report/markdown.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "report/flame.h"
#include "report/text_parts.h"
#include "rules/finding.h"

namespace modelwhy {
namespace {

using Rows = std::vector<std::vector<std::string>>;

// Plain text that stays plain: no markup, link, formula, mention or reference to an issue.
std::string escaped(const std::string& raw) {
  // GitHub finds "@name" and "#41" after it has read escapes, so an unseen joiner parts them.
  constexpr std::string_view kJoiner = "&#8288;";
  const std::string text = legal_text(raw);
  const auto is_word = [&](size_t at) {
    return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
  };
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool is_markup = std::string_view("\\`*[]<>|&~$#").find(c) != std::string_view::npos ||
                           (c == '_' && !(is_word(i - 1) && is_word(i + 1))) ||
                           (i == 0 && (c == '-' || c == '+'));
    if (is_markup) result += '\\';
    result += c;
    if (((c == '@' || c == '#') && is_word(i + 1)) || text.compare(i, 3, "://") == 0 ||
        text.compare(i, 3, "ww.") == 0)
      result += kJoiner;
  }
  return result;
}

// A finding's own words put code between backticks. Whatever else is in there stays text as well.
std::string with_code(const std::string& text) {
  const std::vector<std::string> pieces = split(text + "`", '`');
  if (pieces.size() % 2 == 0 || std::ranges::count(pieces, "") > 0) return escaped(text);
  std::string result;
  for (size_t i = 0; i < pieces.size(); ++i)
    result += i % 2 == 0 ? escaped(pieces[i]) : "`" + legal_text(pieces[i]) + "`";
  return result;
}

class Document {
 public:
  void block(const std::string& markup) { text_ += (text_.empty() ? "" : "\n") + markup + '\n'; }
  void paragraph(const std::string& text) {
    if (!text.empty()) block(with_code(text));
  }

  // `alignment` has an 'l' or 'r' for each column.
  void table(Rows rows, std::string_view alignment) {
    if (rows.size() < 2) return;
    std::vector<std::string> lines;
    for (std::vector<std::string>& row : rows) {
      for (std::string& cell : row) cell = escaped(cell);
      lines.push_back("| " + join(row, " | ") + " |");
    }
    std::string rule = "|";
    for (size_t i = 0; i < rows[0].size(); ++i) rule += alignment[i] == 'r' ? "--:|" : "---|";
    lines.insert(lines.begin() + 1, rule);
    block(join(lines, "\n"));
  }

  // Indented, since no line can end such a block early, as one could a fence.
  void code(const std::string& text) {
    std::vector<std::string> lines = split(text, '\n');
    for (std::string& line : lines) line = "    " + legal_text(line);
    if (!lines.empty()) block(join(lines, "\n"));
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

void write_figures(Document& document, const std::vector<Digest::Figure>& figures) {
  Rows rows(2);
  for (const auto& [name, values, basis] : figures) {
    rows[0].push_back(basis.empty() ? name : fmt::format("{} ({})", name, basis));
    rows[1].push_back(join(values, " → "));
  }
  document.table(rows, std::string(figures.size(), 'r'));
}

void write_finding(Document& document, const Digest::Entry& entry, const OpTable& ops) {
  constexpr size_t kMostOps = 3;
  const Finding& finding = *entry.finding;
  std::vector<std::string> facts = {std::string(name_of(finding.severity)),
                                    entry.was.empty() ? "" : "was " + entry.was, entry.status,
                                    cost_of(finding, ops)};
  std::erase(facts, "");
  document.block(fmt::format("**{}** ({})", escaped(finding.id), escaped(join(facts, "; "))));
  document.paragraph(finding.message);
  if (finding.severity > Severity::Medium || entry.status == "repaired") return;
  Rows rows = {{"Op", "Type", "Device", "Shapes"}};
  for (size_t i = 0; i < std::min(finding.ops.size(), kMostOps); ++i) {
    const OpRow& row = ops.row_of(finding.ops[i]);
    rows.push_back({std::to_string(row.index), row.type, row.device, shapes_of(row)});
  }
  if (finding.ops.size() > kMostOps)
    rows.push_back({"", fmt::format("and {} more", finding.ops.size() - kMostOps), "", ""});
  document.table(rows, "rlll");
  if (finding.certainty)
    document.paragraph(
        fmt::format("How sure: {}. {}", name_of(*finding.certainty), finding.evidence));
  if (!finding.advice.empty()) document.paragraph("Remedy: " + finding.advice);
  document.code(finding.code);
  if (finding.fixable && entry.status.empty()) document.block("`modelwhy fix` repairs this.");
}

void write_chart(Document& document, const Digest::Chart& chart, const std::vector<Side>& sides) {
  Rows rows = {
      {chart.basis.empty() ? chart.title : fmt::format("{} ({})", chart.title, chart.basis)}};
  for (const Side& side : sides) rows[0].push_back(side.label);
  if (sides.empty()) rows[0].emplace_back();
  for (const Digest::Chart::Row& row : chart.rows) {
    rows.push_back(row.texts);
    rows.back().insert(rows.back().begin(), row.name);
  }
  document.table(rows, "lrr");
  document.paragraph(chart.caption);
}

void write_digest_table(Document& document, const Digest::Table& whole) {
  const Digest::Table table = without_empty_columns(whole);
  Rows rows = table.rows;
  rows.insert(rows.begin(), table.header);
  document.table(rows, table.alignment);
  document.paragraph(table.caption);
}

void write_digest(Document& document, const Digest& digest) {
  document.block("**" + escaped(digest.verdict) + "**");
  for (const std::string& note : digest.notes) document.paragraph(note);
  write_figures(document, digest.figures);
  for (const Digest::Table& table : digest.tables) write_digest_table(document, table);
  Rows steps = digest.steps;
  steps.insert(steps.begin(), {"Pass", "Count", "What it did"});
  document.table(steps, "lrl");
  for (const Digest::Entry& entry : digest.findings)
    write_finding(document, entry, ops_of(entry, digest));
  document.block("<details><summary>Totals, and where the figures come from</summary>");
  for (const Digest::Chart& chart : digest.charts) write_chart(document, chart, digest.sides);
  for (const std::string& line : digest.context) document.paragraph(line);
  document.block("</details>");
  for (const Digest& part : digest.parts) {
    document.block("#### " + escaped(part.title));
    write_digest(document, part);
  }
}

}  // namespace

std::string markdown_report(const Digest& digest) {
  Document document;
  document.block(fmt::format("### modelwhy {}: {}", digest.command, escaped(digest.title)));
  write_digest(document, digest);
  return document.text();
}

}  // namespace modelwhy
