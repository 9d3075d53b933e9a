// docs/json.md describes the fields. Those that the first release did not write are optional.

#include "tasks/saved_profile.h"

#include <filesystem>

#include "base/text.h"
#include "coreml/read/json.h"
#include "executorch/kernels.h"
#include "executorch/xnn_nodes.h"

namespace modelwhy {
namespace {

using coreml::Json;

template <typename T>
std::optional<T> optional_in(const Json& fields, const char* key) {
  if (!fields.contains(key) || fields[key].is_null()) return std::nullopt;
  return fields[key].get<T>();
}

template <typename T>
T field_in(const Json& fields, const char* key, T otherwise = {}) {
  return optional_in<T>(fields, key).value_or(otherwise);
}

Spread spread_in(const Json& fields) {
  return {fields.at("median"), fields.at("low"), fields.at("high")};
}

Kind kind_of(const OpRow& row) {
  if (row.device == kXnnpackDevice) {
    const executorch::NodeType* node = executorch::find_node_type(row.type);
    return node != nullptr ? node->kind : Kind::Other;
  }
  if (row.device != kKernelDevice) return Kind::Delegate;
  const executorch::Kernel* kernel = executorch::find_kernel(row.name);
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
            .time_ms = fields.at("time_ms").get<double>(),
            .share = fields.at("share").get<double>(),
            .basis = Basis::Measured,
            .flops = field_in<double>(fields, "flops"),
            .bytes = field_in<double>(fields, "bytes"),
            .instruction = field_in(fields, "instruction", -1),
            .node = field_in(fields, "node", -1),
            .least_ms = optional_in<double>(fields, "least_ms")};
  row.kind = kind_of(row);
  if (!row.outputs.empty()) row.result_elements = elements_in(row.outputs[0]);
  return row;
}

Measurement measurement_in(const Json& fields) {
  Measurement measured{.runner = field_in<std::string>(fields, "runner"),
                       .threads = fields.at("threads"),
                       .cores = field_in<int>(fields, "cores"),
                       .load_ms = fields.at("load_ms").get<double>(),
                       .first_call_ms = fields.at("first_call_ms").get<double>(),
                       .call_ms = spread_in(fields.at("call_ms")),
                       .calls = fields.at("calls"),
                       .traced_call_ms = fields.at("traced_call_ms")};
  measured.times = {.basis = Basis::Measured,
                    .delegate_overhead_ms = {field_in<double>(fields, "delegate_overhead_ms")},
                    .rest_ms = fields.at("rest_ms")};
  if (const auto limits = optional_in<Json>(fields, "limits")) {
    measured.limits = {limits->at("flops_per_s"), field_in<double>(*limits, "int8_ops_per_s"),
                       limits->at("memory_bytes_per_s"), limits->at("cache_bytes_per_s")};
  }
  for (const Json& variant : field_in<Json>(fields, "variants")) {
    measured.variants.push_back(
        {{variant.at("threads"), variant.at("load") == "map", variant.at("weight_cache")},
         variant.at("load_ms"),
         variant.at("first_call_ms"),
         spread_in(variant.at("call_ms")),
         variant.at("ratio"),
         variant.at("peak_bytes")});
  }
  return measured;
}

Profile profile_in(const Json& fields) {
  if (fields.at("schema") != 1)
    fail("has schema {}, from a later release of modelwhy", fields["schema"].dump());
  const Json& model = fields.at("model");
  // Not one nested initializer: GCC 12 frees its finished parts twice if a later one throws.
  Profile profile;
  profile.overview = {.path = model.at("path"),
                      .format = model.at("format"),
                      .delegates = model.at("delegates"),
                      .file_bytes = model.at("file_bytes"),
                      .method = model.at("method"),
                      .signature = model.at("signature"),
                      .methods = model.at("methods"),
                      .remarks = model.at("remarks")};
  profile.measurement = measurement_in(fields);
  profile.ops = {
      .basis = Basis::Measured, .total_ms = fields.at("total_ms"), .rest_ms = fields.at("rest_ms")};
  for (const Json& row : fields.at("ops")) {
    profile.ops.rows.push_back(row_in(row, profile.ops.rows.size()));
    profile.measurement.times.op_ms.push_back(row.at("time_ms"));
  }
  if (const auto roofline = optional_in<Json>(fields, "roofline")) {
    profile.roofline = {roofline->at("least_ms"), roofline->at("flops"),
                        roofline->at("weight_bytes"), roofline->at("bound") == "memory"};
  }
  return profile;
}

}  // namespace

bool is_saved_profile(const std::string& path) {
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(path, unreadable)) return false;
  const Bytes file = within(path, [&] { return Bytes::map_file(path); });
  constexpr size_t kSniffed = 256;
  const std::string_view text = file.text();
  const auto has = [&](std::string_view mark) { return text.find(mark) != std::string_view::npos; };
  const std::string_view start = text.substr(0, kSniffed);
  return start.find('{') < start.find('"') && start.find('\0') == std::string_view::npos &&
         has("\"traced_call_ms\"") && has("\"ExecuTorch\"");
}

Profile read_saved_profile(const std::string& path) {
  Profile profile = within(path, [&] {
    return coreml::read_json(Bytes::map_file(path).text(), [](const Json& fields) {
      if (!fields.contains("traced_call_ms"))
        fail("is the JSON of another command; save that of `modelwhy profile`");
      return profile_in(fields);
    });
  });
  profile.measurement.recorded_in = path;
  profile.overview.records = {path};
  return profile;
}

}  // namespace modelwhy
