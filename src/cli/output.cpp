#include "cli/output.h"

#include "cli/flags.h"
#include "cli/terminal.h"
#include "device/remote/device.h"
#include "report/describe/device.h"
#include "report/json/device.h"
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
  const auto text = [&] { return text_report(with_device(words(), run_), standard_output()); };
  if (!json_) return text();
  Json more = Json::object();
  if (run_ != nullptr) more["ran_on"] = nullptr;
  if (run_ != nullptr && run_->device) {
    const DeviceReport device = run_->device->report();
    more["ran_on"] = json_of(device);
    if (const std::string doubt = doubt_of(device); !doubt.empty()) warn(doubt);
  }
  if (with_text_) more["text"] = text();
  std::string document = json();
  append_fields(document, std::move(more));
  return document;
}

Description with_device(Description description, const RunOptions* run) {
  if (run != nullptr && run->device) add_device(description, run->device->report());
  return description;
}

}  // namespace modelwhy
