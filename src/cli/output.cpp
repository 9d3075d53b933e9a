#include "cli/output.h"

#include "cli/flags.h"
#include "cli/terminal.h"
#include "report/json/parts.h"
#include "report/text/text.h"

namespace modelwhy {

Flags Output::flags() {
  Flags flags = json_flag(json_);
  flags.push_back(
      {"--with-text", "", "With --json, add the text report as the field `text`", set(with_text_)});
  return flags;
}

std::string Output::of(const std::function<std::string()>& json,
                       const std::function<Description()>& words) const {
  if (json_ && !with_text_) return json();
  std::string text = text_report(words(), standard_output());
  if (!json_) return text;
  Json fields = Json::parse(json());
  fields["text"] = std::move(text);
  return json_document(std::move(fields));
}

}  // namespace modelwhy
