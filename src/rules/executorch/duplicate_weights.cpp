#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "rules/executorch/rule.h"
#include "size/weights.h"

namespace modelwhy::executorch_rules {
namespace {

// Equal biases and norm weights are common, and small. `fix` writes a file that is 5% smaller.
constexpr double kLeastDuplicateBytes = 64e3;
constexpr double kLeastDuplicateShare = 0.06;
constexpr double kMediumDuplicateBytes = 1e6;

std::optional<Finding> find_duplicate_weights(const Context& context) {
  const Model& model = context.model;
  std::vector<size::Weight> weights =
      size::merge_copies(size::weights_of(model), /*by_excerpts=*/true);
  double stored = 0;
  double repeated = 0;
  for (const size::Weight& weight : weights) {
    stored += static_cast<double>(weight.data.size() + weight.repeated_bytes());
    repeated += static_cast<double>(weight.repeated_bytes());
  }
  const double share = repeated / std::max(stored, static_cast<double>(model.file_bytes));
  if (repeated < kLeastDuplicateBytes || share < kLeastDuplicateShare) return {};
  std::erase_if(weights, [](const size::Weight& weight) { return weight.copies.empty(); });
  const size::Weight& worst = *std::ranges::max_element(weights, {}, &size::Weight::repeated_bytes);
  const size_t others = weights.size() - 1;
  const bool is_rewritable = std::ranges::all_of(
      model.methods, [](const Graph& method) { return method.rewrite_obstacle.empty(); });
  return Finding{
      .severity = repeated >= kMediumDuplicateBytes && share >= kMediumShare ? Severity::Medium
                                                                             : Severity::Low,
      .subject = "weights that are stored more than once",
      .message = fmt::format(
          "{} of the file ({}) are repeats: {}[{}], the weight of {}, is stored {} times{}.",
          format_bytes(repeated), format_share(share), worst.dtype, fmt::join(worst.shape, ","),
          worst.name, worst.copies.size() + 1,
          others == 0 ? ""
                      : fmt::format(", and {} more than once", count_of(others, "other weight"))),
      .fixable = is_rewritable && model.data_paths.empty() && model.missing_data.empty()};
}

}  // namespace

const FileRule kDuplicateWeights = {
    {"duplicate-weights", "ExecuTorch", "The same weights are stored more than once.",
     "The exporter keeps the constants of kernels apart from those of XNNPACK. A table that serves "
     "both as the embedding and as the output layer is therefore written twice. This costs "
     "download and disk, and no time in a call. `explain` compares only excerpts of large weights; "
     "`size` and `fix` compare every byte.",
     "The exporter itself makes the copy, so repair the file with `modelwhy fix`.",
     "Stores equal bytes once. Weights in a .ptd are left."},
    find_duplicate_weights};

}  // namespace modelwhy::executorch_rules
