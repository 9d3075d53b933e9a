#pragma once

#include <string>
#include <vector>

#include "report/description.h"

namespace modelwhy {

struct Terminal {
  size_t width = 100;
  bool colour = false;
  bool fits_tables = false;  // to the width; a pipe or a file gets them whole
};

// Builds a text report. Everything passes through reportable(), since it may come from a model.
class Page {
 public:
  explicit Page(const Terminal& terminal) : terminal_(terminal) {}

  // Sets the next line apart, if one follows.
  void blank() { is_blank_due_ = !text_.empty(); }
  void line(const std::string& text, Tone tone = Tone::Plain, size_t indent = 0);
  // Wraps at the terminal's width.
  void paragraph(const std::string& text, Tone tone = Tone::Plain, size_t indent = 0);

  // `alignment` has an 'l' or 'r' for each column. Without a `header`, no row is set apart. An
  // empty column is left out. Put the columns that matter least to the right: see fit_columns().
  void table(const std::vector<std::string>& header, std::vector<std::vector<std::string>> rows,
             std::string_view alignment, size_t indent = 0);

  const std::string& text() const { return text_; }

 private:
  Terminal terminal_;
  std::string text_;
  bool is_blank_due_ = false;
};

}  // namespace modelwhy
