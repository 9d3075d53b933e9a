#pragma once

#include "report/description.h"
#include "tasks/outputs.h"

// The difference of two models' outputs, as every report gives it.
namespace modelwhy {

// "none", "0.31%", "NaN or inf", "2 of 16 integers"
std::string difference_cell(const OutputDifference& difference);

// "its outputs differ from those of A by up to 0.31%". `change` must have outputs.
std::string difference_clause(const OutputChange& change, const std::string& reference);

// What the figures mean, and what to bear in mind. Each is a sentence.
std::vector<std::string> difference_notes(const std::vector<const OutputChange*>& changes);

// For a comparison of two: the difference or its obstacle, with those notes.
std::string outputs_paragraph(const OutputChange& change);

// That paragraph, the measures of accuracy, and the layer at which the files part.
void add_output_change(Blocks& blocks, const OutputChange& change);

}  // namespace modelwhy
