#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/dataflow.h"
#include "profile/profile.h"

namespace modelwhy {

// One op as reports show it.
struct OpRow {
  size_t index = 0;
  OpId op = kNoOp;
  std::string type;
  std::string name;
  std::string device;                  // empty if it is not known
  std::vector<std::string> supported;  // the devices that could run it
  std::string reason;                  // why it is not on a faster one
  std::vector<std::string> inputs;     // "f32[1,80,64]"
  std::vector<std::string> outputs;
  std::optional<double> time_ms;
  std::optional<double> share;
  Basis basis = Basis::Predicted;
  double flops = 0;
  double bytes = 0;
  int32_t instruction = -1;
  int32_t node = -1;
  Kind kind = Kind::Other;
  bool has_work = true;  // false: a shape is not known, so neither are the flops and bytes
  double result_elements = 0;
  int32_t depth = 0;
  bool is_refused = false;   // by the Neural Engine
  std::string disagreement;  // what was predicted, where a record says otherwise
  std::string module;        // a dotted path, such as "encoder.layers.3.mlp"; empty if not known
  std::string source;        // "model.py:41"
  std::optional<double> least_ms;  // what this machine needs for its flops and bytes
  std::string layout;  // of its result on a GPU: "texture/channels", or "a -> b" if it changes that
};

// What a table of Core ML ops adds.
struct Planning {
  std::string chip;
  std::vector<std::string> units;
  double charges_ms = 0;  // for launches and switches; not in the table's total or shares
  std::vector<std::pair<size_t, size_t>> switches;  // the rows on either side of a change of device
  std::optional<double> weight_bytes;
  std::optional<double> peak_activation_bytes;
};

// The ops of a method, and the time of one call that is in none of them.
struct OpTable {
  std::vector<OpRow> rows;  // in program order
  Basis basis = Basis::Predicted;
  double total_ms = 0;
  double rest_ms = 0;
  std::optional<Planning> planning;
  double stall_ms = 0;  // the part of `rest_ms` that is inside ops

  const OpRow& row_of(OpId op) const;

  // A record of Core ML may lack any of these.
  bool has_times() const { return !planning || total_ms > 0; }
  bool has_shares() const;
  bool has_work() const;
};

// A row for each instruction of an ExecuTorch method, or for each node of an XNNPACK or Vulkan
// call.
OpTable executorch_op_table(const Graph& graph, const OpTimes& times);

struct OpGroup {
  std::string name;
  size_t count = 0;
  double time_ms = 0;
  double share = 0;
  double flops = 0;
  double bytes = 0;

  void operator+=(const OpGroup& other);
};

constexpr std::string_view kUnknownDevice = "(none)";

constexpr std::string_view kNoModule = "(other)";

// Totals by "type", "device" or "module", costliest first. By "repeat", modules that differ only
// in their numbers are one.
std::vector<OpGroup> group_ops(const OpTable& table, const std::string& by);

// The time that is in no row: "(between ops)" and "(stalls inside ops)", where there is any.
std::vector<OpGroup> rest_groups(const OpTable& table);

// How reports name an op of a .pte, by its row: "#12".
std::string row_name(const Graph& graph, OpId id);

}  // namespace modelwhy
