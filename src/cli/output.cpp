#include "cli/output.h"

#include "cli/flags.h"
#include "report/json_parts.h"

namespace modelwhy {

Flags Output::flags() {
  Flags flags = json_flag(json_);
  flags.push_back(
      {"--with-text", "", "With --json, add the text report as the field `text`", set(with_text_)});
  return flags;
}

std::string Output::of(const Page& page, const std::function<std::string()>& json,
                       const std::function<void()>& write) const {
  if (json_ && !with_text_) return json();
  write();
  if (!json_) return page.text();
  Json fields = Json::parse(json());
  fields["text"] = page.text();
  return json_document(std::move(fields));
}

}  // namespace modelwhy
