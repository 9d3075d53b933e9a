#include "cost/coreml/chip.h"

#include <chip_tables.h>

#include "base/bytes.h"
#include "formats/coreml/read/json.h"

namespace modelwhy::coreml {
namespace {

double positive(const Json& number) {
  if (!(number.get<double>() > 0)) fail("{} is not a positive number", number.dump());
  return number;
}

void read_limits(const Json& table, Chip& chip) {
  const auto limit = [&](const char* name) -> int64_t {
    return table.at("limits").at(name).at("value");
  };
  const Json& charges = table.at("charges_ms");
  chip.name = table.at("chip");
  chip.charges = {charges.at("launch"), charges.at("switch"), charges.at("finish")};
  chip.limits = {.axis = limit("axis"),
                 .width = limit("axis"),
                 .rank = limit("rank"),
                 .conv_width = limit("conv_width"),
                 .conv_height = limit("conv_height"),
                 .conv_square = limit("conv_square"),
                 .max_pool_width = limit("max_pool_width"),
                 .max_pool_other_width = limit("max_pool_other_width"),
                 .network_avg_pool = limit("network_avg_pool"),
                 .matmul_inner = limit("matmul_inner")};
}

Rates rates_in(const Json& entry) {
  const std::string key = entry.value("by", "");
  Rates rates{
      .measure = entry.at("per") == "flops" ? Rates::Measure::Flops : Rates::Measure::InputElements,
      .key = key == "intensity" ? Rates::Key::Intensity
             : key == "outputs" ? Rates::Key::OutputElements
                                : Rates::Key::None};
  for (const Json& point : entry.at("points")) {
    rates.points.push_back({.key = positive(point.value("key", Json(1)))});
    for (const Device device : kDevices) {
      const std::string id(id_of(device));
      if (point.contains(id)) rates.points.back().per_ms[device] = positive(point[id]);
    }
  }
  if (rates.points.empty()) fail("a rate has no points");
  return rates;
}

void read_rates(const Json& table, Chip& chip) {
  const Json& usual = table.at("default");
  for (const Device device : {Device::Ane, Device::Cpu}) {
    const Json& roofline = usual.at(std::string(id_of(device)));
    chip.roofline[device] = {positive(roofline.at("flops")), positive(roofline.at("bytes"))};
  }
  chip.usual_gpu_over_cpu = positive(usual.at("gpu_over_cpu"));
  table.at("gpu_over_cpu").get_to(chip.gpu_over_cpu);
  table.at("seen").get_to(chip.seen);
  table.at("refused").at("ane").get_to(chip.refused[Device::Ane]);
  table.at("refused").at("gpu").get_to(chip.refused[Device::Gpu]);
  for (const auto& [type, entry] : table.at("rates").items()) chip.rates[type] = rates_in(entry);
}

void read_differences(const Json& entry, Chip& chip) {
  chip.name = entry.at("chip");
  chip.limits.width = entry.value("width", chip.limits.width);
  chip.refuses_fp32_casts = entry.value("refuses_fp32_casts", false);
  chip.refused[Device::Ane].merge(entry.value("refuses", std::set<std::string>()));
  chip.remark =
      fmt::format("No plans of an {} were fitted. By single reports, {}. All else is as on an M4.",
                  chip.name, entry.at("reported").get<std::string>());
}

}  // namespace

std::vector<std::string> chip_names() {
  std::vector<std::string> names = {"m4"};
  read_json(kM4Limits, [&](const Json& table) {
    for (const auto& entry : table.at("other_chips").items()) names.push_back(entry.key());
  });
  return names;
}

Chip load_chip(const std::string& rates_path, const std::string& target) {
  Chip chip;
  const auto add_rates = [&](const Json& table) { read_rates(table, chip); };
  read_json(kM4Limits, [&](const Json& table) { read_limits(table, chip); });
  if (rates_path.empty()) {
    read_json(kM4Rates, add_rates);
  } else {
    within(rates_path, [&] { read_json(Bytes::map_file(rates_path).text(), add_rates); });
  }
  read_json(kM4Limits, [&](const Json& table) {
    if (table.at("other_chips").contains(target))
      read_differences(table["other_chips"][target], chip);
  });
  return chip;
}

}  // namespace modelwhy::coreml
