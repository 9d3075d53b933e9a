#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rules/finding.h"

// What a model may cost, as a user's TOML file gives it. docs/budgets.md describes the keys.
namespace modelwhy::budget {

enum class Metric { FileSize, PlannedMemory, DelegatedShare, AneShare, DeviceSwitches };
enum class Unit { Bytes, Share, Count };

struct MetricDoc {
  Metric metric;
  std::string_view key;
  std::string_view title;
  Unit unit;

  bool is_minimum() const { return key.starts_with("min_"); }
};

constexpr MetricDoc kMetrics[] = {
    {Metric::FileSize, "max_file_size", "file size", Unit::Bytes},
    {Metric::PlannedMemory, "max_planned_memory", "planned memory", Unit::Bytes},
    {Metric::DelegatedShare, "min_delegated_share", "delegated share", Unit::Share},
    {Metric::AneShare, "min_ane_share", "Neural Engine share", Unit::Share},
    {Metric::DeviceSwitches, "max_device_switches", "device switches", Unit::Count}};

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
  Costs caps;  // with none, it is accepted at any cost
};

// Its paths are ready to open.
struct Baseline {
  std::string model;
  std::vector<std::string> data;
  std::vector<std::string> evidence;
  double max_slowdown = 0;  // 0.1 allows 1.1 times the baseline's time
  std::string place;
};

struct Budget {
  std::string path;
  std::vector<Limit> limits;
  std::optional<Severity> fail_on;  // and anything graver
  std::vector<Ban> forbidden;
  std::vector<Acceptance> accepted;
  std::optional<Baseline> baseline;
};

// Fails, naming the line, on anything that it does not know.
Budget parse_budget(const std::string& text, const std::string& path);

// As TOML writes a string.
std::string toml_quoted(const std::string& text);

}  // namespace modelwhy::budget
