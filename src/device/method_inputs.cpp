#include "device/method_inputs.h"

#include <algorithm>
#include <cmath>

#include "analysis/shapes.h"
#include "analysis/shared_sizes.h"
#include "base/error.h"
#include "base/text.h"
#include "device/arrays.h"
#include "device/coreml_inputs.h"
#include "device/input_names.h"
#include "formats/coreml/reader.h"
#include "ir/elements.h"

namespace modelwhy {
namespace {

// Empty also if the Core ML models cannot be read, which `fix` then leaves as they are.
std::map<std::string, ValueId> coreml_arguments_of(const Model& model, const Graph& method) {
  try {
    if (coreml::calls_coreml(method))
      return coreml_arguments(method, coreml::read_delegates(model, method, {}));
    return {};
  } catch (const Error&) {
    return {};
  }
}

class MethodInputs {
 public:
  MethodInputs(const Model& model, const Graph& method, const InputOptions& options)
      : model_(model),
        method_(method),
        options_(options),
        values_(analysis::declared_inputs(method)),
        is_given_(values_.size()) {
    for (const std::string& name : names_of_inputs(model, method, options)) {
      const Value& input = values_[wanted_.size()];
      wanted_.push_back(
          {.name = name,
           .dtype = input.dtype,
           .rank = input.rank(),
           .takes =
               [bounds = input.logical_shape(), is_dynamic = input.dynamic](const Ints& shape) {
                 return is_dynamic ? std::ranges::equal(shape, bounds, std::less_equal())
                                   : shape == bounds;
               },
           .type = input.describe()});
    }
  }

  std::vector<Values> saved_calls(size_t most) const {
    if (options_.npz_path.empty()) return {Values()};
    return read_samples(options_.npz_path, wanted_, Arrays::ForAllInputs, most);
  }

  void take_arrays(const Values& arrays) {
    for (size_t i = 0; i < arrays.size(); ++i) {
      is_given_[i] = true;
      Value& input = values_[i];
      if (input.literal) {
        input.literal->real = element_at(arrays[i].dtype, arrays[i].data, 0);
        input.literal->integer = std::llround(input.literal->real);
        continue;
      }
      input.shape = permuted(arrays[i].shape, input.dim_order);
      input.data =
          input.dim_order.empty() ? arrays[i].data : transposed_data(arrays[i], input.dim_order);
    }
  }

  void take_shapes() {
    for (const auto& [name, shape] : options_.shapes)
      within(options_.shapes_flag, [&, &name = name, &shape = shape] { take_shape(name, shape); });
  }

  const Values& values() const { return values_; }

  Values completed() && {
    const std::string misfit = analysis::share_sizes(method_, is_given_, values_);
    if (misfit.empty()) return std::move(values_);
    std::vector<std::string> others;
    for (size_t i = 0; i < values_.size(); ++i) {
      if (!is_given_[i] && values_[i].dynamic)
        others.push_back(fmt::format("{} ({})", input_title(wanted_[i], i), wanted_[i].type));
    }
    fail("{}: {} cannot take these sizes: {}{}{}",
         options_.npz_path.empty() ? options_.shapes_flag : options_.npz_path, method_.name, misfit,
         others.empty() ? "" : "; give the size of ",
         others.empty() ? "" : listed(others) + " too");
  }

 private:
  static std::string listed(std::vector<std::string> items) {
    constexpr size_t kMostItems = 4;
    if (items.size() > kMostItems) {
      items[kMostItems - 1] = count_of(items.size() - kMostItems + 1, "more input");
      items.resize(kMostItems);
    }
    return join(items, " and ");
  }

  std::optional<size_t> position_of(const std::string& name) const {
    for (size_t i = 0; i < wanted_.size(); ++i) {
      if (name == std::to_string(i) || name == wanted_[i].name) return i;
    }
    // What a later Core ML call takes is no input of the method, and is Core ML's to size.
    const auto arguments = coreml_arguments_of(model_, method_);
    if (!arguments.contains(name)) {
      const bool lacks_names = std::ranges::count(wanted_, "", &WantedArray::name) > 0;
      fail("{} has no input '{}'; it has {}{}", method_.name, name,
           wanted_.empty() ? "none" : input_listing(wanted_),
           lacks_names ? ". Give a position, or the ETRecord that has the names (--etrecord)" : "");
    }
    const auto input = std::ranges::find(method_.inputs, arguments.at(name));
    if (input == method_.inputs.end()) return std::nullopt;
    return input - method_.inputs.begin();
  }

  void take_shape(const std::string& name, const Ints& shape) {
    const std::optional<size_t> position = position_of(name);
    if (!position) return;
    const WantedArray& wanted = wanted_[*position];
    Value& input = values_[*position];
    const std::string title = input_title(wanted, *position);
    if (!wanted.takes(shape))
      fail("{} is {}, so it cannot be {}", title, wanted.type, describe(input.dtype, shape));
    if (is_given_[*position] && input.logical_shape() != shape) {
      fail("{} is given as both {} and {}", title, describe(input.dtype, input.logical_shape()),
           describe(input.dtype, shape));
    }
    input.shape = permuted(shape, input.dim_order);
    is_given_[*position] = true;
  }

  const Model& model_;
  const Graph& method_;
  const InputOptions& options_;
  std::vector<WantedArray> wanted_;
  Values values_;
  std::vector<bool> is_given_;
};

}  // namespace

InputShare share_among_methods(const Model& model, const InputOptions& options,
                               const std::string& method) {
  std::vector<std::string> methods;
  std::vector<std::string> takers;
  for (const Graph& graph : model.methods) {
    methods.push_back(graph.name);
    if (!graph.ops.empty()) takers.push_back(graph.name);
  }
  if (takers.empty() || !method.empty()) takers = {model.method(method).name};
  const auto trial = [&model](const std::string& name, const InputOptions& own,
                              InputShare::Extent extent) {
    if (extent == InputShare::Extent::All) {
      sized_inputs(model, model.method(name), own);
    } else {
      MethodInputs(model, model.method(name), own).take_shapes();
    }
  };
  return {options, model.path, methods, takers, trial};
}

std::vector<std::string> names_of_inputs(const Model& model, const Graph& method,
                                         const InputOptions& options) {
  std::vector<std::string> names = keyword_names(method);
  const auto recorded = options.names.find(method.name);
  if (recorded != options.names.end() && recorded->second.size() == names.size()) {
    for (size_t i = 0; i < names.size(); ++i) {
      if (names[i].empty()) names[i] = recorded->second[i];
    }
  }
  if (std::ranges::count(names, "") == 0) return names;
  for (const auto& [name, value] : coreml_arguments_of(model, method)) {
    const size_t i = std::ranges::find(method.inputs, value) - method.inputs.begin();
    if (i < names.size() && names[i].empty()) names[i] = name;
  }
  return names;
}

Values sized_inputs(const Model& model, const Graph& method, const InputOptions& options) {
  if (!options.has_arrays() && options.shapes.empty()) return analysis::declared_inputs(method);
  return sized_samples(model, method, options, 1)[0];
}

std::vector<Values> sized_samples(const Model& model, const Graph& method,
                                  const InputOptions& options, size_t most) {
  const MethodInputs blank(model, method, options);
  std::vector<Values> samples = blank.saved_calls(most);
  for (size_t i = 0; i < samples.size(); ++i) {
    MethodInputs inputs = blank;
    inputs.take_arrays(samples[i]);
    inputs.take_shapes();
    const bool has_known_sizes = i > 0 && std::ranges::equal(inputs.values(), samples[i - 1], {},
                                                             &Value::shape, &Value::shape);
    if (has_known_sizes) {
      samples[i] = inputs.values();
    } else {
      samples[i] = std::move(inputs).completed();
    }
  }
  return samples;
}

}  // namespace modelwhy
