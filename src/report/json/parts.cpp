#include "report/json/parts.h"

#include "base/privacy.h"

namespace modelwhy {
namespace {

std::string text_of(const Json& data) {
  return data.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace

void hide_private_folders(Json& data) {
  if (data.is_string()) {
    auto& text = data.get_ref<std::string&>();
    if (text.find_first_of("/\\") != std::string::npos) text = without_private_folders(text);
  }
  if (!data.is_structured()) return;
  for (Json& item : data) hide_private_folders(item);
}

std::string json_document(Json fields) {
  Json document = {{"schema", 1}};
  move_fields(std::move(fields), document);
  // Programs open what `fix` wrote by these, so they stay as the caller gave them.
  std::vector<std::pair<Json::json_pointer, Json>> kept;
  for (const char* field : {"/output", "/coreml/parts"}) {
    if (const Json::json_pointer place(field); document.contains(place))
      kept.emplace_back(place, document[place]);
  }
  hide_private_folders(document);
  for (auto& [place, value] : kept) document[place] = std::move(value);
  return text_of(document);
}

void append_fields(std::string& document, Json fields) {
  if (fields.empty()) return;
  hide_private_folders(fields);
  document.resize(document.rfind("\n}"));
  document += ',' + text_of(fields).substr(1);
}

}  // namespace modelwhy
