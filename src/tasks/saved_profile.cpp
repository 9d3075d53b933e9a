// docs/json.md describes the fields. Those of the first release must be there, though some
// may be null.

#include "tasks/saved_profile.h"

#include "base/limits.h"
#include "base/text.h"
#include "formats/coreml/read/json.h"
#include "ir/ops/kernels.h"
#include "ir/ops/nodes.h"
#include "traces/checked_json.h"

namespace modelwhy {
namespace {

using coreml::Json;

constexpr double kMostWork = 1e30;  // flops and bytes, and their rates

template <typename T>
std::optional<T> optional_in(const Json& fields, const char* key) {
  if (fields.at(key).is_null()) return std::nullopt;
  return fields[key].get<T>();
}

template <typename T>
T field_in(const Json& fields, const char* key) {
  return optional_in<T>(fields, key).value_or(T());
}

// Fails, naming `key`, if `read` does.
template <typename Read>
auto checked_field(const Json& fields, const char* key, Read read) {
  const Json& number = fields.at(key);
  return within(key, [&] { return read(number); });
}

double amount_in(const Json& fields, const char* key, double most = kLargestAmount) {
  return checked_field(fields, key, [&](double number) {
    if (number < 0 || number > most) fail("{} is out of range", number);
    return number;
  });
}

double work_in(const Json& fields, const char* key) {
  return fields.at(key).is_null() ? 0 : amount_in(fields, key, kMostWork);
}

uint64_t whole_in(const Json& fields, const char* key) {
  return checked_field(fields, key, [](const Json& number) { return count_in(number); });
}

int small_count_in(const Json& fields, const char* key, std::optional<int> otherwise = {}) {
  if (otherwise && fields.at(key).is_null()) return *otherwise;
  return checked_field(fields, key, [](const Json& number) {
    return static_cast<int>(count_in(number, kMostModelOps));
  });
}

Spread spread_in(const Json& fields) {
  return {amount_in(fields, "median"), amount_in(fields, "low"), amount_in(fields, "high")};
}

Kind kind_of(const OpRow& row) {
  if (row.device == kXnnpackDevice) {
    const OpDef* node = executorch::find_node_type(row.type);
    return node != nullptr ? node->kind : Kind::Other;
  }
  if (row.device != kKernelDevice) return Kind::Delegate;
  const OpDef* kernel = executorch::find_kernel(row.name);
  return kernel != nullptr ? kernel->kind : Kind::Other;
}

// "f32[1,<=80]"
double elements_in(const std::string& type) {
  double elements = 1;
  for (const std::string& size : split(type.substr(std::min(type.find('['), type.size())), ',')) {
    const size_t digits = size.find_first_of("0123456789");
    if (digits != std::string::npos) elements *= std::strtod(&size[digits], nullptr);
  }
  return elements;
}

OpRow row_in(const Json& fields, size_t index) {
  using Texts = std::vector<std::string>;
  OpRow row{.index = index,
            .op = static_cast<OpId>(index),
            .type = fields.at("type"),
            .name = field_in<std::string>(fields, "name"),
            .device = fields.at("device"),
            .supported = field_in<Texts>(fields, "supported"),
            .reason = field_in<std::string>(fields, "reason"),
            .inputs = fields.at("inputs"),
            .outputs = fields.at("outputs"),
            .time_ms = amount_in(fields, "time_ms"),
            .share = amount_in(fields, "share"),
            .basis = Basis::Measured,
            .flops = work_in(fields, "flops"),
            .bytes = work_in(fields, "bytes"),
            .instruction = small_count_in(fields, "instruction", -1),
            .node = small_count_in(fields, "node", -1)};
  if (optional_in<double>(fields, "least_ms")) row.least_ms = amount_in(fields, "least_ms");
  row.depth = small_count_in(fields, "depth");
  row.module = field_in<std::string>(fields, "module");
  row.kind = kind_of(row);
  if (!row.outputs.empty()) row.result_elements = elements_in(row.outputs[0]);
  return row;
}

Measurement measurement_in(const Json& fields) {
  Measurement measured{.runner = field_in<std::string>(fields, "runner"),
                       .threads = small_count_in(fields, "threads"),
                       .cores = small_count_in(fields, "cores", 0),
                       .load_ms = amount_in(fields, "load_ms"),
                       .first_call_ms = amount_in(fields, "first_call_ms"),
                       .call_ms = spread_in(fields.at("call_ms")),
                       .calls = whole_in(fields, "calls"),
                       .traced_call_ms = amount_in(fields, "traced_call_ms")};
  measured.times = {.basis = Basis::Measured,
                    .delegate_overhead_ms = {work_in(fields, "delegate_overhead_ms")},
                    .rest_ms = amount_in(fields, "rest_ms")};
  if (fields.contains("stall_ms"))
    measured.times.stall_ms = amount_in(fields, "stall_ms", measured.times.rest_ms);
  if (const auto limits = optional_in<Json>(fields, "limits")) {
    measured.limits = {amount_in(*limits, "flops_per_s", kMostWork),
                       work_in(*limits, "int8_ops_per_s"),
                       amount_in(*limits, "memory_bytes_per_s", kMostWork),
                       amount_in(*limits, "cache_bytes_per_s", kMostWork)};
  }
  for (const Json& variant : field_in<Json>(fields, "variants")) {
    measured.variants.push_back({{small_count_in(variant, "threads"), variant.at("load") == "map",
                                  variant.at("weight_cache")},
                                 amount_in(variant, "load_ms"),
                                 amount_in(variant, "first_call_ms"),
                                 spread_in(variant.at("call_ms")),
                                 amount_in(variant, "ratio"),
                                 amount_in(variant, "peak_bytes")});
  }
  return measured;
}

InputSize size_in(const Json& fields) {
  using Source = InputSize::Source;
  const auto sizes_in = [](const Json& list) {
    Ints sizes;
    for (const Json& size : list)
      sizes.push_back(size.is_null() ? -1 : static_cast<int64_t>(count_in(size)));
    return sizes;
  };
  InputSize size{
      .source = fields.at("source") == name_of(Source::Given) ? Source::Given : Source::Largest,
      .ops_at_bounds = whole_in(fields, "ops_at_bounds")};
  for (const Json& input : fields.at("inputs")) {
    InputSize::Input& entry = size.inputs.emplace_back();
    entry.name = input.at("name");
    entry.shape = sizes_in(input.at("shape"));
    entry.bounds = sizes_in(input.at("bounds"));
    entry.position = whole_in(input, "position");
  }
  return size;
}

Profile profile_in(const Json& fields) {
  const Json& model = fields.at("model");
  // Not one nested initializer: GCC 12 frees its finished parts twice if a later one throws.
  Profile profile;
  profile.overview = {.path = model.at("path"),
                      .format = model.at("format"),
                      .delegates = model.at("delegates"),
                      .file_bytes = whole_in(model, "file_bytes"),
                      .method = model.at("method"),
                      .signature = model.at("signature"),
                      .methods = model.at("methods"),
                      .remarks = model.at("remarks")};
  profile.measurement = measurement_in(fields);
  profile.ops = {.basis = Basis::Measured,
                 .total_ms = amount_in(fields, "total_ms"),
                 .rest_ms = amount_in(fields, "rest_ms"),
                 .stall_ms = profile.measurement.times.stall_ms};
  if (model.contains("size") && !model["size"].is_null())
    profile.overview.size = size_in(model["size"]);
  require_within_limit(fields.at("ops").size(), kMostModelOps, "ops");
  for (const Json& row : fields.at("ops")) {
    profile.ops.rows.push_back(row_in(row, profile.ops.rows.size()));
    profile.measurement.times.op_ms.push_back(amount_in(row, "time_ms"));
  }
  if (const auto roofline = optional_in<Json>(fields, "roofline")) {
    profile.roofline = {amount_in(*roofline, "least_ms"), amount_in(*roofline, "flops", kMostWork),
                        amount_in(*roofline, "weight_bytes", kMostWork),
                        roofline->at("bound") == "memory"};
  }
  return profile;
}

}  // namespace

bool is_saved_profile(const std::string& path) {
  constexpr size_t kSniffed = 256;
  const std::string start(start_of_evidence(path).text().substr(0, kSniffed));
  if (start.find('{') >= start.find('"') || start.find('\0') != std::string::npos) return false;
  const Bytes file = within(path, [&] { return evidence_in(path); });
  const auto has = [&](const char* mark) { return file.text().find(mark) != std::string::npos; };
  return has("\"traced_call_ms\"") && has("\"ExecuTorch\"");
}

std::vector<Profile> read_saved_profile(const std::string& path) {
  std::vector<Profile> profiles = within(path, [&] {
    return read_shallow_json(evidence_in(path).text(), [](const Json& fields) {
      if (!fields.contains("traced_call_ms"))
        fail("is the JSON of another command; save that of `modelwhy profile`");
      if (fields.at("schema") != 1)
        fail("has schema {}, from a later release of modelwhy", count_in(fields["schema"]));
      std::vector<Profile> methods = {profile_in(fields)};
      if (!fields.contains("other_methods")) return methods;
      for (const Json& other : fields["other_methods"]) methods.push_back(profile_in(other));
      return methods;
    });
  });
  for (Profile& profile : profiles) {
    profile.measurement.recorded_in = path;
    profile.overview.records = {path};
  }
  return profiles;
}

}  // namespace modelwhy
