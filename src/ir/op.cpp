#include "ir/op.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace modelwhy {

std::string_view name_of(Kind kind) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"other",     "unary", "binary", "compare", "where",  "cast",   "convolution", "linear",
       "matmul",    "pool",  "reduce", "softmax", "norm",   "resize", "copy",        "reshape",
       "transpose", "slice", "concat", "pad",     "expand", "gather", "scatter",     "fill",
       "view",      "join",  "scalar", "label",   "jump",   "move",   "free",        "delegate"});
  static_assert(kNames.size() == static_cast<size_t>(Kind::Delegate) + 1);
  return kNames[static_cast<size_t>(kind)];
}

const Attr* Op::find(std::string_view attr_name) const {
  const auto found = std::ranges::find(attrs, attr_name, &Attr::name);
  return found == attrs.end() ? nullptr : &*found;
}

const Attr& Op::attr(std::string_view attr_name) const {
  const Attr* found = find(attr_name);
  if (found == nullptr) fail("{} has no argument '{}'", name, attr_name);
  return *found;
}

ValueId Op::input(std::string_view attr_name) const {
  const Attr* found = find(attr_name);
  return found != nullptr && found->type == Attr::Type::Input ? inputs.at(found->integer)
                                                              : kNoValue;
}

void Op::set(Attr attr) {
  std::erase_if(attrs, [&](const Attr& old) { return old.name == attr.name; });
  attrs.push_back(std::move(attr));
}

}  // namespace modelwhy
