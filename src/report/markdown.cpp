#include "report/markdown.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <functional>

#include "base/text.h"
#include "report/flame/flame.h"

namespace modelwhy {
namespace {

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

class MarkdownWriter {
 public:
  void block(const std::string& markup) { text_ += (text_.empty() ? "" : "\n") + markup + '\n'; }

  // What a terminal does not show is folded away.
  void write(const Description& description) {
    if (!description.verdict.text.empty()) block("**" + escaped(description.verdict.text) + "**");
    const auto is_figures = [](const Block& one) {
      return std::holds_alternative<Figures>(one.content);
    };
    const auto is_detail = [](const Block& one) {
      return (one.forms & kInText) == 0 && std::holds_alternative<Table>(one.content);
    };
    write(description.sources, is_figures);
    write(description.body, std::not_fn(is_detail));
    block("<details><summary>Totals, and where the figures come from</summary>");
    write(description.body, is_detail);
    write(description.sources, std::not_fn(is_figures));
    block("</details>");
    for (const Description& part : description.parts) {
      if ((part.forms & kInMarkdown) == 0) continue;
      write(Heading{part.title});
      write(part);
    }
    write(description.closing, [](const Block&) { return true; });
  }

  const std::string& text() const { return text_; }

 private:
  void write(const Blocks& blocks, const std::function<bool(const Block&)>& belongs) {
    for (const Block& one : blocks) {
      if ((one.forms & kInMarkdown) != 0 && belongs(one))
        std::visit([this](const auto& content) { this->write(content); }, one.content);
    }
  }

  void write(const Paragraph& paragraph) {
    if (!paragraph.text.empty()) block(with_code(paragraph.text));
  }

  void write(const Scatter& /*for_pages*/) {}

  void write(const Heading& heading) { block("#### " + escaped(heading.text)); }

  // Indented, since no line can end such a block early, as one could a fence.
  void write(const Code& code) {
    write(Paragraph{code.lead});
    Lines lines = code.lines;
    for (std::string& line : lines) line = "    " + legal_text(line);
    if (!lines.empty()) block(join(lines, "\n"));
  }

  void write(const Table& whole) {
    write(Paragraph{whole.lead});
    if (whole.rows.empty()) return;
    Table table = without_empty_columns(whole);
    if (table.header.empty()) table.header = {table.title};
    table.header.resize(table.alignment.size());
    if (!table.basis.empty()) table.header[0] += fmt::format(" ({})", table.basis);
    const auto line_of = [](Lines cells) {
      for (std::string& cell : cells) cell = escaped(cell);
      return "| " + join(cells, " | ") + " |";
    };
    Lines lines = {line_of(table.header), "|"};
    for (const char side : table.alignment) lines[1] += side == 'r' ? "--:|" : "---|";
    std::ranges::transform(table.rows, std::back_inserter(lines), line_of);
    block(join(lines, "\n"));
    write(Paragraph{table.caption});
  }

  void write(const Figures& figures) {
    if (figures.items.empty()) return;
    Table table{.rows = {{}}, .alignment = std::string(figures.items.size(), 'r')};
    for (const auto& [name, values, basis, remark] : figures.items) {
      table.header.push_back(basis.empty() ? name : fmt::format("{} ({})", name, basis));
      table.rows[0].push_back(join(values, " → ") + (remark.empty() ? "" : ", " + remark));
    }
    table.caption = figures.lead;
    write(table);
  }

  void write(const Card& card) {
    Lines facts = card.tags;
    facts.emplace(facts.begin(), name_of(card.severity));
    if (!card.cost.empty()) facts.push_back(fmt::format("{}, {}", card.cost, card.basis));
    block(fmt::format("**{}** ({})", escaped(card.id), escaped(join(facts, "; "))));
    write(Paragraph{card.message});
    if (card.is_brief) return;
    const size_t more = card.ops.size() - card.examples.size();
    write(Table{.header = {"op", "type", "", "shapes", "source"},
                .rows = card.examples,
                .alignment = "rlrll",
                .caption = more > 0 ? fmt::format("and {} more", more) : ""});
    for (const auto& [label, text, code] : card.remarks)
      write(Code{fmt::format("{}: {}", label, text), code});
  }

  std::string text_;
};

}  // namespace

std::string markdown_report(const Description& description, const std::string& command) {
  MarkdownWriter writer;
  writer.block(fmt::format("### modelwhy {}: {}", command, escaped(description.title)));
  writer.write(description);
  return writer.text();
}

}  // namespace modelwhy
