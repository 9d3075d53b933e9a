#include "report/text/text.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/text/columns.h"

namespace modelwhy {
namespace {

constexpr size_t kListIndent = 2;
constexpr size_t kCardIndent = 3;

class TextWriter {
 public:
  explicit TextWriter(const Terminal& terminal) : terminal_(terminal), page_(terminal) {}

  void write(const Description& description) {
    write(description.sources);
    if (!description.verdict.text.empty()) {
      page_.blank();
      write(description.verdict);
    }
    cards_ = 0;
    write(description.body);
    for (const Description& part : description.parts) {
      if ((part.forms & kInText) == 0) continue;
      write(Heading{part.heading.empty() ? part.title : part.heading});
      write(part);
    }
    page_.blank();
    write(description.closing);
  }

  const std::string& text() const { return page_.text(); }

 private:
  void write(const Blocks& blocks) {
    for (const Block& block : blocks) {
      if ((block.forms & kInText) != 0)
        std::visit([this](const auto& content) { this->write(content); }, block.content);
    }
  }

  void write(const Paragraph& paragraph) {
    if (paragraph.is_apart) page_.blank();
    page_.paragraph(paragraph.text, paragraph.tone);
  }

  void write(const Scatter& /*for_pages*/) {}

  void write(const Heading& heading) {
    page_.blank();
    page_.paragraph("== " + heading.text, Tone::Strong);
    cards_ = 0;
  }

  void write(const Code& code) {
    page_.blank();
    page_.paragraph(code.lead);
    for (const std::string& line : code.lines) page_.line(line, Tone::Good, kListIndent);
    page_.blank();
  }

  void write(const Table& table) {
    if (table.rows.empty() && table.lead.empty()) return;
    page_.blank();
    if (!table.lead.empty()) page_.paragraph(table.lead);
    if (table.keeps_columns) {
      write_in_bands(without_empty_columns(table));
    } else if (!table.rows.empty()) {
      page_.table(table.header, table.rows, table.alignment,
                  table.header.empty() ? kListIndent : 0);
    }
    if (!table.caption.empty()) page_.paragraph(table.caption, Tone::Faint);
    page_.blank();
  }

  // Columns that do not fit go on in a further table, after the names again.
  void write_in_bands(const Table& table) {
    std::vector<size_t> widths;
    widths.reserve(table.header.size());
    for (const std::string& title : table.header) widths.push_back(display_width(title));
    for (const Lines& row : table.rows) {
      for (size_t i = 0; i < row.size(); ++i)
        widths[i] = std::max(widths[i], display_width(printable(row[i])));
    }
    const auto width_up_to = [&](size_t first, size_t end) {
      size_t width = widths[0];
      for (size_t i = first; i < end; ++i) width += kColumnGap + widths[i];
      return width;
    };
    const size_t count = widths.size();
    const size_t words = std::min(table.alignment.rfind('r'), count - 1) + 1;  // follow the figures
    const size_t room = terminal_.fits_tables ? terminal_.width : SIZE_MAX;
    for (size_t first = 1, end = 0; first < count; first = end) {
      end = width_up_to(first, count) <= room || first >= words ? count : words;
      while (end > first + 1 && width_up_to(first, end) > room) --end;
      const auto band_of = [&](auto cells) {
        cells.erase(cells.begin() + static_cast<ptrdiff_t>(end), cells.end());
        cells.erase(cells.begin() + 1, cells.begin() + static_cast<ptrdiff_t>(first));
        return cells;
      };
      Rows rows;
      std::ranges::transform(table.rows, std::back_inserter(rows), band_of);
      page_.blank();
      page_.table(band_of(table.header), rows, band_of(table.alignment));
    }
  }

  // Single values run on in a line, and pairs make a table.
  void write(const Figures& figures) {
    if (figures.items.empty()) return;
    if (figures.items[0].values.size() > 1) {
      Table table{.alignment = "lll", .lead = figures.lead};
      for (const auto& [name, values, basis, remark] : figures.items)
        table.rows.push_back({name, join(values, " -> "), remark});
      return write(table);
    }
    Lines parts;
    for (const auto& [name, values, basis, remark] : figures.items)
      parts.push_back(name + " " + values[0] + (remark.empty() ? "" : " (" + remark + ")"));
    page_.paragraph((figures.lead.empty() ? "" : figures.lead + ": ") + join(parts, ", "));
  }

  void write(const Card& card) {
    constexpr Tone kTones[] = {Tone::Alarm, Tone::Warning, Tone::Strong, Tone::Strong};
    Lines facts = card.tags;
    facts.emplace(facts.begin(), name_of(card.severity));
    if (!card.cost.empty()) facts.push_back(card.cost);
    page_.blank();
    page_.line(fmt::format("{}. {}   {}", ++cards_, card.id, join(facts, ", ")),
               kTones[static_cast<int>(card.severity)]);
    page_.paragraph(card.message, Tone::Plain, kCardIndent);
    if (!card.is_brief) write_details(card);
    page_.blank();
  }

  void write_details(const Card& card) {
    constexpr size_t kInner = kCardIndent + kListIndent;
    page_.table({}, card.examples, "rlrll", kInner);
    if (const size_t more = card.ops.size() - card.examples.size(); more > 0)
      page_.line(fmt::format("and {} more", more), Tone::Faint, kInner);
    for (const auto& [label, text, code] : card.remarks) {
      if (text.empty()) {
        page_.line(fmt::format("{}: {}", label, join(code, " ")), Tone::Good, kCardIndent);
        continue;
      }
      page_.paragraph(fmt::format("{}: {}", label, text), Tone::Plain, kCardIndent);
      for (const std::string& line : code) page_.line(line, Tone::Good, kInner);
    }
  }

  Terminal terminal_;
  Page page_;
  size_t cards_ = 0;
};

}  // namespace

std::string text_report(const Description& description, const Terminal& terminal) {
  TextWriter writer(terminal);
  writer.write(description);
  return writer.text();
}

}  // namespace modelwhy
