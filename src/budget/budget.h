#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "evaluate/accuracy.h"
#include "ir/tensor_type.h"
#include "profile/workload.h"
#include "rules/finding.h"

// What a model may cost, as a user's TOML file gives it. docs/ci.md describes the keys.
namespace modelwhy::budget {

// A budget of schema 1 guards one method, and one of schema 2 all.
constexpr int64_t kSchema = 2;

enum class Metric {
  FileSize,
  PlannedMemory,
  PeakMemory,
  DelegatedShare,
  AneShare,
  DeviceSwitches,
  PromptRate,
  TokenRate
};
enum class Unit { Bytes, Share, Count };

struct MetricDoc {
  Metric metric;
  std::string_view key;
  std::string_view title;
  Unit unit;

  bool is_minimum() const { return key.starts_with("min_"); }
  bool is_rate() const { return metric == Metric::PromptRate || metric == Metric::TokenRate; }
  bool is_of_file() const { return metric == Metric::FileSize; }
};

constexpr MetricDoc kMetrics[] = {
    {Metric::FileSize, "max_file_size", "file size", Unit::Bytes},
    {Metric::PlannedMemory, "max_planned_memory", "planned memory", Unit::Bytes},
    {Metric::PeakMemory, "max_peak_memory", "peak memory", Unit::Bytes},
    {Metric::DelegatedShare, "min_delegated_share", "delegated share", Unit::Share},
    {Metric::AneShare, "min_ane_share", "Neural Engine share", Unit::Share},
    {Metric::DeviceSwitches, "max_device_switches", "device switches", Unit::Count},
    {Metric::PromptRate, "min_prompt_tokens_per_s", "prompt tokens a second", Unit::Count},
    {Metric::TokenRate, "min_tokens_per_s", "generated tokens a second", Unit::Count}};

// Each `place` is like "budget.toml:7".
struct Limit {
  MetricDoc doc;
  double bound = 0;
  std::string place;
};

struct Ban {
  std::string id;
  std::string place;
};

// What a finding costs. A severity counts upwards from 0 for a note.
enum class Cost { PredictedMs, MeasuredMs, Ops, Severity };

struct CostDoc {
  Cost cost;
  std::string_view key;
};

constexpr CostDoc kCosts[] = {{Cost::PredictedMs, "max_predicted_ms"},
                              {Cost::MeasuredMs, "max_measured_ms"},
                              {Cost::Ops, "max_ops"},
                              {Cost::Severity, "max_severity"}};

using Costs = std::map<Cost, double>;

constexpr double gravity_of(Severity severity) {
  return static_cast<int>(Severity::Note) - static_cast<int>(severity);
}

struct Acceptance {
  std::string id;
  std::string reason;
  Costs caps;          // with none, it is accepted at any cost
  std::string method;  // empty for every method, each within the caps
};

// Its paths are ready to open.
struct Baseline {
  std::string model;
  std::vector<std::string> data;
  std::vector<std::string> evidence;
  double max_slowdown = 0;  // 0.1 allows 1.1 times the baseline's time
  std::string place;
};

// How near a model's outputs must be to those of a reference. Its paths are ready to open.
struct Fidelity {
  std::string reference;
  std::vector<std::string> data;
  std::map<std::string, std::string> inputs;  // by method; "" for each that they fit
  Measures limits;
  std::string place;
};

// "min_snr", "max_kl"
std::string key_of(Measure measure);

// What one method has in place of the general limits.
struct MethodBudget {
  std::vector<Limit> limits;
  std::optional<double> max_slowdown;
  std::string place;
};

struct Budget {
  std::string path;
  int64_t schema = kSchema;
  std::vector<Limit> limits;  // of the file, and of each method
  std::map<std::string, MethodBudget> methods;
  std::optional<Severity> fail_on;  // and anything graver
  std::vector<Ban> forbidden;
  std::vector<Acceptance> accepted;
  std::optional<Baseline> baseline;
  std::optional<Fidelity> accuracy;
  Workload workload;
  std::string workload_place;
  std::map<std::string, Ints> shapes;  // as --shape gives them

  // Without those of the file.
  std::vector<Limit> limits_of(const std::string& method) const;
  // The method's own, or else that for every method. Null if there is neither.
  const Acceptance* acceptance_of(const std::string& id, const std::string& method) const;
};

// Fails, naming the line, on anything that it does not know.
Budget parse_budget(const std::string& text, const std::string& path);

// As TOML writes a string.
std::string toml_quoted(const std::string& text);

}  // namespace modelwhy::budget
