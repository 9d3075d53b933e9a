#include "formats/coreml/read/model_json.h"

#include <algorithm>

#include "formats/coreml/read/bounds.h"

namespace modelwhy::coreml {
namespace {

constexpr uint64_t kMostBytes = uint64_t{256} << 20U;

class Counter : public nlohmann::json_sax<Json> {
 public:
  explicit Counter(uint64_t most_values) : most_values_(most_values) {}

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool string(string_t& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return count(); }
  bool key(string_t& /*name*/) override { return true; }
  bool start_object(size_t /*size*/) override { return descend(1) && count(); }
  bool start_array(size_t /*size*/) override { return descend(1) && count(); }
  bool end_object() override { return descend(-1); }
  bool end_array() override { return descend(-1); }
  // The parser proper reports it.
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  bool count() {
    require_at_most(++values_, most_values_, "values");
    return true;
  }

  bool descend(int levels) {
    require_shallow(depth_ += levels, "values");
    return true;
  }

  uint64_t most_values_;
  uint64_t values_ = 0;
  int depth_ = 0;
};

}  // namespace

void require_modest_json(std::string_view text, uint64_t most_values) {
  Counter counter(most_values);
  Json::sax_parse(text, &counter, Json::input_format_t::json, false);
}

Bytes json_file(const Folder& folder, const std::string& path) {
  require_within_limit(folder.size_of(path).value_or(0), kMostBytes, "bytes");
  Bytes file = folder.read_model_file(path);
  require_modest_json(file.text());
  return file;
}

int64_t integer_in(const Json& number) {
  if (!number.is_number_integer()) fail("a {} stands where an integer must", number.type_name());
  return number;
}

int integer_at(const Json& object, const char* key, int fallback) {
  const auto found = object.find(key);
  if (found == object.end()) return fallback;
  if (found->is_boolean()) return found->get<bool>() ? 1 : 0;
  return static_cast<int>(std::clamp<double>(*found, INT32_MIN, INT32_MAX));
}

}  // namespace modelwhy::coreml
