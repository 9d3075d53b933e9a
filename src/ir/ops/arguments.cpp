#include "ir/ops/arguments.h"

#include "base/text.h"
#include "ir/ops/kernels.h"

namespace modelwhy::executorch {

void name_arguments(Op& kernel) {
  const std::vector<std::string> names = split(kernel.def->arguments, ' ');
  if (kernel.attrs.size() < names.size()) fail("{} takes: {}", kernel.name, kernel.def->arguments);
  for (size_t i = 0; i < names.size(); ++i) kernel.attrs[i].name = names[i];
}

void add_result_arguments(Op& kernel, size_t results) {
  Attr all{.type = Attr::Type::TensorList};
  for (size_t slot = 0; slot < results; ++slot)
    all.items.push_back(Attr::of_slot(Attr::Type::Output, slot));
  const bool gives_list = kernel.is(Aten::SplitCopy, Aten::SplitWithSizesCopy, Aten::UnbindCopy);
  if (gives_list) {
    kernel.attrs.push_back(all);
  } else if (!is_in_place_kernel(kernel.name) && kernel.kind != Kind::Scalar &&
             kernel.kind != Kind::View) {
    kernel.attrs.insert(kernel.attrs.end(), all.items.begin(), all.items.end());
  }
  kernel.attrs.push_back(gives_list || results > 1 ? all : all.items.at(0));
}

}  // namespace modelwhy::executorch
