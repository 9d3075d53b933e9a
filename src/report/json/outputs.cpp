#include "report/json/outputs.h"

#include <algorithm>

namespace modelwhy {

Json measures_json(const Measures& measures) {
  Json fields = Json::object();
  for (const MeasureDoc& doc : kMeasures)
    fields[std::string(doc.field)] =
        measures.contains(doc.measure) ? Json(measures.at(doc.measure)) : Json();
  return fields;
}

Json accuracy_json(const std::vector<Accuracy>& outputs) {
  Json list = Json::array();
  for (const auto& [method, output, samples, not_finite, values] : outputs) {
    list.push_back({{"method", or_null(method)},
                    {"output", or_null(output)},
                    {"samples", samples},
                    {"not_finite", not_finite}});
    list.back().update(measures_json(values));
  }
  return list;
}

Json outputs_json(const std::optional<OutputChange>& change) {
  if (!change) return {};
  Json list = Json::array();
  std::optional<double> max_error;
  int64_t not_finite = 0;
  int64_t unequal = 0;
  for (const auto& [method, name, difference] : change->outputs) {
    list.push_back({{"method", or_null(method)},
                    {"name", name},
                    {"elements", difference.elements},
                    {"max_error", or_null(difference.max_error)},
                    {"not_finite", difference.not_finite},
                    {"unequal", difference.unequal}});
    max_error = std::max(max_error, difference.max_error);
    not_finite += difference.not_finite;
    unequal += difference.unequal;
  }
  Json partings = Json::array();
  for (const Parting& parting : change->partings) {
    Json layers = Json::array();
    for (const auto& [first, second, snr] : parting.layers)
      layers.push_back({{"before", first}, {"after", second}, {"snr_db", snr}});
    const auto layer = [&](const std::optional<size_t>& place) {
      return place ? layers[*place] : Json();
    };
    partings.push_back({{"method", parting.method},
                        {"first", layer(parting.earliest)},
                        {"steepest", layer(parting.steepest)},
                        {"layers", layers}});
  }
  // A program that tests only `max_error` must not pass a model that gives NaNs.
  return {{"not_compared", or_null(change->obstacle)},
          {"max_error", not_finite > 0 ? Json() : or_null(max_error)},
          {"not_finite", not_finite},
          {"unequal", unequal},
          {"evaluated", change->is_evaluated},
          {"outputs", std::move(list)},
          {"accuracy", accuracy_json(change->accuracy)},
          {"partings", std::move(partings)}};
}

}  // namespace modelwhy
