#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "rules/finding.h"

// A result in words, tables and figures. describe/ words each result once, and the text, Markdown
// and HTML reports only lay that out. In any text, `code` stands between backticks.
namespace modelwhy {

struct ModelOptions;
struct OpTable;
struct Overview;
struct StackProfile;
namespace size {
struct FileAccount;
struct Memory;
}  // namespace size

enum class Tone : uint8_t { Plain, Strong, Faint, Alarm, Warning, Good };

using Lines = std::vector<std::string>;
using Rows = std::vector<Lines>;

struct Paragraph {
  std::string text;
  Tone tone = Tone::Plain;
  bool is_apart = false;  // from the paragraph before it
};

struct Heading {
  std::string text;
};

// Lines to paste.
struct Code {
  std::string lead;
  Lines lines;
};

struct Table {
  std::string title;  // a terminal goes by the header instead
  Lines header;       // may be empty
  Rows rows;
  std::string alignment;  // an 'l' or 'r' for each column; an empty column is left out
  std::string lead;
  std::string caption;
  bool keeps_columns = false;  // a narrow terminal continues it below, and drops nothing

  // For each row, the length of its bar on a page, or those of before and after.
  std::vector<std::vector<double>> bars;
  std::string basis;
  std::string key;  // "type" or "device", if the rows name groups of ops
};

struct Figure {
  std::string name;
  Lines values;  // one, or before and after
  std::string basis;
  std::string remark;
};

struct Figures {
  std::string lead;
  std::vector<Figure> items;
};

// Only a page draws it.
struct Scatter {
  struct Point {
    double x = 0;
    double y = 0;
    std::string group;
    std::string label;
  };

  std::string title;
  std::string x_title;
  std::string y_title;
  std::vector<Point> points;
};

// A finding.

struct Card {
  struct Remark {
    std::string label;
    std::string text;
    Lines code;
  };

  std::string id;
  Severity severity = Severity::Note;
  Lines tags;  // "only in A", "repaired"
  std::string cost;
  std::string basis;
  std::string message;
  size_t side = 0;
  std::vector<size_t> ops;  // rows of that side, costliest first
  Rows examples;            // the first of them
  std::vector<Remark> remarks;
  bool is_brief = false;  // only a page has room for the examples and remarks
};

// The reports that show a block.
enum Forms : uint8_t {
  kInText = 1,
  kInMarkdown = 2,
  kOnPage = 4,
  kInFiles = kInMarkdown | kOnPage,
  kOffPage = kInText | kInMarkdown,  // a page has a view of its own for it
  kEverywhere = kInText | kInFiles,
};

struct Block {
  std::variant<Paragraph, Heading, Code, Table, Figures, Scatter, Card> content;
  Forms forms = kEverywhere;
};

struct Blocks : std::vector<Block> {
  template <typename Content>
  void add(Content content, Forms forms = kEverywhere) {
    push_back({std::move(content), forms});
  }
  // These pass over an empty text.
  void say(std::string text, Tone tone = Tone::Plain);
  void say_apart(std::string text, Tone tone = Tone::Plain);
};

// What the views of a page draw: ops, sampled stacks, or bytes and memory. A comparison has two.
struct Side {
  const Overview* overview = nullptr;
  const OpTable* ops = nullptr;
  const StackProfile* profile = nullptr;
  const size::FileAccount* file = nullptr;
  const size::Memory* memory = nullptr;
  std::string label;  // "A", "Before"; empty if it is the only one
};

// It points into the result, which must outlive it.
struct Description {
  std::string title;    // a file's or a method's name
  std::string heading;  // of a part, where there is room for more than its title
  Blocks sources;       // the files, and where the figures come from
  Paragraph verdict{.tone = Tone::Strong};
  Blocks body;
  std::vector<Description> parts;  // one for each of several methods or files
  Blocks closing;                  // what holds for all parts, and what to do next

  std::vector<Side> sides;
  bool has_one_scale = true;  // false: the two sides' times cannot be compared
  std::string csv;            // of a result whose rows are not ops

  // Of a part.
  Forms forms = kEverywhere;
  size_t calls = 1;                       // in the workload
  const ModelOptions* options = nullptr;  // how its model is read, if not as the command's is

  std::shared_ptr<const void> kept;  // a result that was made only for this
};

Table without_empty_columns(Table table);

}  // namespace modelwhy
