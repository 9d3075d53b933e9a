#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace modelwhy {

// The amounts of a table that a spreadsheet may have saved: "0.25", "0,25", "1,250.5", "2,5E-01" or
// "25%". One table has one decimal mark.
class SheetNumbers {
 public:
  // Fails if the cells have both marks, or do not show which they have.
  explicit SheetNumbers(const std::vector<std::string_view>& cells);

  // Nothing if the cell is not an amount.
  std::optional<double> read(std::string_view cell) const;
  // For times that no cell gives to better than a microsecond.
  std::optional<std::string> rounding_warning(double ms_per_unit) const;

 private:
  char mark_ = '.';
  std::optional<double> finest_digit_;
};

}  // namespace modelwhy
