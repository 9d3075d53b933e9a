#include "tasks/coreml_functions.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace modelwhy {
namespace {

using coreml::Record;

// A record without a model stands for it.
void add_recorded_functions(const Record& record, bool wants_all, std::vector<Subject>& functions) {
  functions[0].options.method = record.function;
  for (const std::string& name : record.functions) {
    if (!wants_all || name == record.function) continue;
    Subject other{.options = functions[0].options};
    other.options.method = name;
    functions.push_back(std::move(other));
  }
}

void give_record(const Record& record, std::vector<Subject>& functions) {
  bool is_given = false;
  for (Subject& subject : functions) {
    const std::string& name =
        subject.program ? subject.program->graph.name : subject.options.method;
    if (std::ranges::count(record.functions, name) == 0) continue;
    Record& own = subject.records.emplace_back(
        name == record.function ? record : coreml::read_record(record.path, name));
    // An Xcode report times one function, and does not say which.
    if (std::exchange(is_given, true)) own.times.reset();
  }
  if (!is_given)
    fail("{0}: is a record of the function '{1}'; give --method {1}", record.path, record.function);
}

// Weights with one place in the weight file are stored once.
void remark_on_shared_weights(std::vector<Subject>& functions) {
  std::unordered_map<std::string_view, const Subject*> first_users;
  std::set<std::string_view> shared;
  double bytes = 0;
  for (const Subject& subject : functions) {
    for (const Value& value : subject.program->graph.values) {
      if (!value.is_constant() || value.key.empty()) continue;
      const bool is_anothers =
          first_users.try_emplace(value.key, &subject).first->second != &subject;
      if (is_anothers && shared.insert(value.key).second)
        bytes += static_cast<double>(value.bytes());
    }
  }
  if (bytes == 0) return;
  for (Subject& subject : functions) {
    subject.program->remarks.push_back(
        fmt::format("The functions share {} of weights, which are stored once but count in each "
                    "function that uses them.",
                    format_bytes(bytes)));
  }
}

}  // namespace

void share_among_functions(std::vector<Subject>& functions, bool wants_all) {
  const bool has_model = functions[0].program.has_value();
  if (!has_model && functions[0].records.empty()) return;
  const std::vector<std::string> names =
      has_model ? functions[0].program->functions : functions[0].records[0].functions;
  if (names.size() < 2) return;
  const std::vector<Record> records = std::exchange(functions[0].records, {});
  if (has_model) {
    remark_on_shared_weights(functions);
  } else {
    add_recorded_functions(records[0], wants_all, functions);
  }
  for (const Record& record : records) {
    if (std::ranges::find_first_of(record.functions, names) == record.functions.end()) {
      functions[0].records.push_back(record);  // a log names no function
    } else {
      give_record(record, functions);
    }
  }
}

}  // namespace modelwhy
