// analytics.mil, the planner's own dump: MIL text whose ops have attributes such as
//
//   [BackendSupport = list<string, 3>(["unsupported", "bnns", "ane"]),
//    EstimatedRuntime = dict<string, fp64>({{"ane", 0.0072}, {"bnns", 0.186}}),
//    SelectedBackend = string("ane"), ValidationMessage = dict<string, string>({...})]

#include <algorithm>

#include "base/error.h"
#include "formats/coreml/op_types.h"
#include "formats/coreml/read/mil_text.h"
#include "traces/coreml/backends.h"
#include "traces/coreml/formats.h"

namespace modelwhy::coreml {
namespace {

BackendOp op_of(const mil::Operation& operation) {
  const auto attribute = [&](const char* name) {
    const auto found = operation.attributes.find(name);
    return found == operation.attributes.end() ? Attr() : found->second.tree;
  };
  const auto pairs = [&](const char* name) {
    std::vector<Attr> items = attribute(name).items;
    if (std::ranges::any_of(items, [](const Attr& pair) { return pair.items.size() != 2; }))
      fail("{} is not a dictionary", name);
    return items;
  };
  BackendOp op{.type = operation.type,
               .name = operation.outputs.empty() ? "" : operation.outputs[0].name,
               .selected = attribute("SelectedBackend").text};
  for (const Attr& backend : attribute("BackendSupport").items) {
    if (backend.text != "unsupported") op.supported.insert(backend.text);
  }
  for (const Attr& pair : pairs("EstimatedRuntime"))
    op.estimate_ms[pair.items[0].text] = checked_cost(pair.items[1].real);
  for (const Attr& pair : pairs("ValidationMessage"))
    op.refusal[pair.items[0].text] = pair.items[1].text;
  return op;
}

void add_block(const mil::Block& block, std::vector<BackendOp>& ops) {
  for (const mil::Operation& operation : block.operations) {
    if (operation.type == "const") continue;
    ops.push_back(within(fmt::format("line {}", operation.line), [&] { return op_of(operation); }));
    for (const mil::Block& inner : operation.blocks) add_block(inner, ops);
  }
}

}  // namespace

Record read_analytics(std::string_view text, const std::string& function) {
  const std::vector<mil::Function> functions = mil::parse_text(text);
  const std::vector<std::string> names = mil::names_of(functions);
  const std::string chosen = choose_function(names, function);
  std::vector<BackendOp> ops;
  add_block(std::ranges::find(functions, chosen, &mil::Function::name)->body, ops);
  Record record = record_of("Core ML planner dump", ops);
  std::erase_if(record.ops, [](const RecordedOp& op) { return is_plumbing(op.type); });
  record.function = chosen;
  record.functions = names;
  record.holds_program = true;
  return record;
}

}  // namespace modelwhy::coreml
