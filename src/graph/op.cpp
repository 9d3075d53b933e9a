#include "graph/op.h"

#include <algorithm>

#include "base/error.h"

namespace modelwhy {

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
