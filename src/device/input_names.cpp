// A method's inputs are the leaves of a tree, the pair of its positional and keyword arguments:
//   [1, {"type": "builtins.tuple", "context": "null", "children_spec": [
//         {"type": "builtins.tuple", "context": "null", "children_spec": [{"type": null, ...}]},
//         {"type": "builtins.dict", "context": "[\"mask\"]", "children_spec": [{"type": null,
//         ...}]}]}]

#include "device/input_names.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "traces/checked_json.h"

namespace modelwhy {
namespace {

void add_leaves(const coreml::Json& node, const std::string& name,
                std::vector<std::string>& names) {
  if (node.at("type").is_null()) return names.push_back(name);
  const coreml::Json& children = node.at("children_spec");
  std::vector<std::string> keys;
  if (node["type"] == "builtins.dict" || node["type"] == "collections.OrderedDict") {
    read_shallow_json(node.at("context").get<std::string>(), [&](const coreml::Json& context) {
      for (const coreml::Json& key : context)
        keys.push_back(key.is_string() ? key.get<std::string>() : "");
    });
  }
  keys.resize(children.size());
  for (size_t i = 0; i < keys.size(); ++i) add_leaves(children.at(i), keys[i], names);
}

std::string key_of(const Value& array) { return array.name.substr(0, array.name.rfind(".npy")); }

// "arr_2" is what numpy.savez calls its third array.
std::optional<size_t> number_in(std::string_view key) {
  if (key.starts_with("arr_")) key.remove_prefix(4);
  size_t number = 0;
  const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), number);
  return error == std::errc() && end == key.data() + key.size() ? std::optional(number)
                                                                : std::nullopt;
}

class ArrayMatch {
 public:
  ArrayMatch(const std::vector<Value>& arrays, const std::vector<std::string>& names,
             const std::function<bool(const Value&, size_t)>& fits)
      : arrays_(arrays), names_(names), fits_(fits), places_(arrays.size(), kNowhere) {}

  std::vector<size_t> places() {
    for (size_t i = 0; i < arrays_.size(); ++i) place_by_key(i);
    while (place_one_by_type()) {
    }
    const auto lost = std::ranges::find(places_, kNowhere);
    if (lost != places_.end()) refuse(lost - places_.begin());
    return places_;
  }

 private:
  static constexpr size_t kNowhere = SIZE_MAX;

  bool is_free(size_t input) const { return std::ranges::count(places_, input) == 0; }

  void place_by_key(size_t array) {
    const std::string key = key_of(arrays_[array]);
    std::optional<size_t> place = number_in(key);
    if (!key.empty() && std::ranges::count(names_, key) == 1)
      place = std::ranges::find(names_, key) - names_.begin();
    if (!place) return;
    if (*place >= names_.size())
      fail("'{}' is for input {}, but the model has {}", key, *place,
           count_of(names_.size(), "input"));
    if (!is_free(*place)) {
      fail("'{}' and '{}' are both for input {}; {}",
           key_of(arrays_[std::ranges::find(places_, *place) - places_.begin()]), key, *place,
           advice());
    }
    places_[array] = *place;
  }

  // Another name than the input's own is believed only if the array fits no other input at all.
  std::vector<size_t> choices(size_t array) const {
    std::vector<size_t> inputs;
    for (size_t input = 0; input < names_.size(); ++input) {
      if (fits_(arrays_[array], input)) inputs.push_back(input);
    }
    const bool is_only = inputs.size() == 1;
    std::erase_if(inputs, [&](size_t input) {
      const bool is_named_otherwise =
          !names_[input].empty() && names_[input] != key_of(arrays_[array]);
      return !is_free(input) || (is_named_otherwise && !is_only);
    });
    return inputs;
  }

  bool place_one_by_type() {
    for (size_t array = 0; array < arrays_.size(); ++array) {
      if (places_[array] != kNowhere) continue;
      // With one input there is no doubt, and the caller says why the array does not fit.
      const std::vector<size_t> inputs =
          names_.size() == 1 && is_free(0) ? std::vector<size_t>{0} : choices(array);
      if (inputs.size() != 1) continue;
      places_[array] = inputs[0];
      return true;
    }
    return false;
  }

  std::string advice() const {
    std::vector<std::string> known = names_;
    std::erase(known, "");
    return "give the arrays in the model's order and without names" +
           (known.empty() ? ", which the model does not keep"
                          : ", or use its names: " + join(known, ", "));
  }

  [[noreturn]] void refuse(size_t array) const {
    std::vector<std::string> inputs;
    for (const size_t input : choices(array)) inputs.push_back(std::to_string(input));
    const std::string key = key_of(arrays_[array]);
    if (inputs.empty())
      fail("'{}', which is {}, matches no input; {}", key,
           describe(arrays_[array].dtype, arrays_[array].logical_shape()), advice());
    fail("'{}' could be input {}; {}", key, join(inputs, " or "), advice());
  }

  const std::vector<Value>& arrays_;
  const std::vector<std::string>& names_;
  const std::function<bool(const Value&, size_t)>& fits_;
  std::vector<size_t> places_;
};

}  // namespace

std::vector<std::string> keyword_names(const Graph& method) {
  std::vector<std::string> names;
  try {
    if (const auto tree = method.metadata.find("input_tree"); tree != method.metadata.end())
      read_shallow_json(tree->second,
                        [&](const coreml::Json& root) { add_leaves(root.at(1), "", names); });
  } catch (const Error&) {  // the runtime does not read the tree, so any text may stand there
    names.clear();
  }
  if (names.size() != method.inputs.size()) names.assign(method.inputs.size(), "");
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) names[i] = method[method.inputs[i]].name;
  }
  return names;
}

std::vector<size_t> places_of(const std::vector<Value>& arrays,
                              const std::vector<std::string>& names,
                              const std::function<bool(const Value&, size_t)>& fits) {
  return ArrayMatch(arrays, names, fits).places();
}

}  // namespace modelwhy
