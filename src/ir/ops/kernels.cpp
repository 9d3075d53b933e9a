#include "ir/ops/kernels.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/text.h"

namespace modelwhy::executorch {
namespace {

template <typename Visit>
void for_each_name(bool are_patterns, Visit visit) {
  for (const OpDef& row : kernel_definitions()) {
    if ((row.kind == Kind::Other && row.arguments.empty()) != are_patterns) continue;
    visit(std::string(row.name), row);
    for (const std::string& name : split(row.also, ' ')) visit(name, row);
  }
}

using Index = std::unordered_map<std::string, const OpDef*>;

const OpDef* look_up(const Index& index, const std::string& key) {
  const auto found = index.find(key);
  return found != index.end() ? found->second : nullptr;
}

}  // namespace

const OpDef* find_kernel(std::string_view name) {
  static const Index by_name = [] {
    Index index;
    for_each_name(false,
                  [&](const std::string& one, const OpDef& row) { index.emplace(one, &row); });
    return index;
  }();
  static constexpr OpDef kScalarArithmetic{"", Kind::Scalar};
  if (const OpDef* known = look_up(by_name, std::string(name))) return known;
  return name.starts_with("executorch_prim::") ? &kScalarArithmetic : nullptr;
}

const OpDef* find_kernel_of_type(const std::string& type) {
  static const Index by_type = [] {
    Index index;
    for_each_name(false, [&](const std::string& one, const OpDef& row) {
      index.emplace(kernel_type(one), &row);
    });
    return index;
  }();
  return look_up(by_type, type);
}

const OpDef* find_kernel_of_node(Xnn node) {
  const auto found = std::ranges::find(kernel_definitions(), node, &OpDef::function);
  return found != kernel_definitions().end() ? &*found : nullptr;
}

Op kernel_op(const std::string& name) {
  Op op{.type = kernel_type(name),
        .name = name,
        .backend = std::string(kKernelDevice),
        .pure = is_pure_kernel(name)};
  if (const OpDef* known = find_kernel(name)) {
    op.def = known;
    op.kind = known->kind;
    return op;
  }
  static const auto patterns = [] {
    std::vector<std::pair<std::string, const OpDef*>> all;
    for_each_name(true,
                  [&](const std::string& one, const OpDef& row) { all.emplace_back(one, &row); });
    return all;
  }();
  const auto match = std::ranges::find_if(patterns, [&](const auto& entry) {
    return fnmatch(entry.first.c_str(), op.type.c_str(), 0) == 0;
  });
  if (match != patterns.end()) op.def = match->second;
  return op;
}

Op view_op(ValueId source, ValueId view) {
  return {.type = "view",
          .name = "view",
          .kind = Kind::View,
          .backend = std::string(kKernelDevice),
          .inputs = {source},
          .outputs = {view}};
}

Op join_op(std::vector<ValueId> parts, ValueId whole) {
  return {.type = "join",
          .name = "join",
          .kind = Kind::Join,
          .backend = std::string(kKernelDevice),
          .inputs = std::move(parts),
          .outputs = {whole}};
}

std::string kernel_type(std::string_view name) {
  if (const size_t scope = name.rfind("::"); scope != std::string_view::npos) {
    name.remove_prefix(scope + 2);
  }
  return std::string(name.substr(0, name.find('.')));
}

bool is_pure_kernel(std::string_view name) {
  // Random draws, and batch norm that updates its running statistics.
  static const std::set<std::string_view> kImpure = {
      "bernoulli", "multinomial", "native_dropout", "normal",   "rand",   "rand_like",
      "randint",   "randn",       "randn_like",     "randperm", "uniform"};
  if (kImpure.contains(kernel_type(name))) return false;
  if (name == "aten::_native_batch_norm_legit.out") return false;
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{
          "aten::", "dim_order_ops::", "executorch_prim::", "quantized_decomposed::"},
      [&](std::string_view scope) { return name.starts_with(scope); });
}

bool has_stand_in(const Graph& graph, const Op& op) {
  return is_bundled_llm_op(op.name) && std::ranges::all_of(op.inputs, [&](ValueId input) {
           return !graph[input].is_tensor() || graph[input].dtype == DType::F32;
         });
}

bool is_bundled_llm_op(std::string_view name) {
  return name == "llama::custom_sdpa.out" || name == "llama::update_cache.out";
}

bool is_in_place_kernel(std::string_view name) {
  const std::string type = kernel_type(name);
  return type.ends_with('_') || type == "et_copy_index";
}

bool is_prim_op(std::string_view name) {
  const OpDef* kernel = find_kernel(name);
  return name.starts_with("executorch_prim::") ||
         (kernel != nullptr && kernel->kind == Kind::Scalar);
}

bool is_optimized_kernel(const Op& op) {
  static const std::set<std::string_view> kOptimized = {
      "_log_softmax",      "add", "bmm", "div", "elu", "exp", "gelu", "le", "linear", "mm", "mul",
      "native_layer_norm", "sub"};
  return kOptimized.contains(op.type);
}

}  // namespace modelwhy::executorch
