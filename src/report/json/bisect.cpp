#include "report/json/json.h"
#include "report/json/parts.h"

namespace modelwhy {

std::string bisection_json(const Bisection& bisection) {
  Json culprits = Json::array();
  for (const auto& [op, type, name, shapes] : bisection.culprits)
    culprits.push_back({{"op", op}, {"type", type}, {"name", or_null(name)}, {"shapes", shapes}});
  Json parts = Json::array();
  for (const auto& [path, holds] : bisection.parts)
    parts.push_back({{"path", path}, {"holds", holds}});
  return json_document({{"path", bisection.path},
                        {"method", bisection.method},
                        {"symptom", bisection.symptom ? Json(bisection.symptom->text) : Json()},
                        {"hangs", bisection.symptom && bisection.symptom->hangs},
                        {"ops", bisection.ops},
                        {"loads", bisection.loads},
                        {"culprits", culprits},
                        {"output", or_null(bisection.output)},
                        {"made_up_weights", bisection.has_made_up_weights},
                        {"parts", parts},
                        {"notes", bisection.notes}});
}

}  // namespace modelwhy
