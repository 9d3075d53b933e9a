// Works from the written file alone, and shares no code with the planner or the reader.
//
// A tensor is alive from the first instruction that names it to the last. Equal addresses cannot
// tell a view from a collision, so the writer gives the tensors that share memory on purpose one
// AllocationDetails table. Each such table is one block here. The parts of a join stand in a list
// that no instruction takes, before the whole, and are of its block.

#include "formats/executorch/plan_verifier.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "formats/executorch/container.h"
#include "formats/executorch/flat.h"
#include "formats/executorch/scalar_types.h"
#include "program_generated.h"

namespace modelwhy::executorch {
namespace {

struct Extent {
  std::pair<uint32_t, uint64_t> start;  // arena, offset
  uint64_t size = 0;
  int64_t first = 0;  // instructions, both counted
  int64_t last = 0;
  std::string name;

  bool reaches(const Extent& later) const {
    return start.first == later.start.first && later.start.second - start.second < size;
  }
};

class Lifetimes {
 public:
  Lifetimes(const fb::ExecutionPlan& plan, size_t states) : plan_(plan) {
    const auto instructions = items_of(item_of(plan.chains(), 0, "chain")->instructions());
    const auto end = std::ssize(instructions);
    find_joins(instructions);
    for (const int input : items_of(plan.inputs())) name(input, -1);
    for (int state = 0; state < static_cast<int>(states); ++state) {
      name(state, -1);
      name(state, end);
    }
    for (int64_t when = 0; when < end; ++when) follow(*instructions[when], when);
    for (const int output : items_of(plan.outputs())) name(output, end);
  }

  std::vector<Extent> blocks() && { return std::move(blocks_); }

 private:
  void find_joins(const std::vector<const fb::Instruction*>& instructions) {
    std::set<int> arguments;
    for (const fb::Instruction* instruction : instructions) {
      const auto* kernel = instruction->instr_args_as_KernelCall();
      const auto* delegate = instruction->instr_args_as_DelegateCall();
      for (const int argument : items_of(kernel != nullptr     ? kernel->args()
                                         : delegate != nullptr ? delegate->args()
                                                               : nullptr))
        arguments.insert(argument);
    }
    for (int index = 0; const fb::EValue* value : items_of(plan_.values())) {
      const auto* list = value->val_as_TensorList();
      if (!arguments.contains(index++) && list != nullptr) add_join(items_of(list->items()));
    }
  }

  void add_join(const std::vector<int>& tensors) {
    const auto place_of = [&](int index) -> const fb::AllocationDetails& {
      return required(required(tensor_at(index), "a joined tensor").allocation_info(), "its place");
    };
    const int whole = tensors.at(tensors.size() - 1);
    auto next = start_of(place_of(whole));
    for (size_t at = 0; at + 1 < tensors.size(); ++at) {
      if (start_of(place_of(tensors[at])) != next)
        fail("value {} is not in its place in value {}", tensors[at], whole);
      next.second += bytes_of(*tensor_at(tensors[at]));
      wholes_[&place_of(tensors[at])] = whole;
    }
  }

  const fb::Tensor* tensor_at(int index) const {
    return item_of(plan_.values(), index, "value")->val_as_Tensor();
  }

  static uint64_t bytes_of(const fb::Tensor& tensor) {
    return byte_count(dtype_from(static_cast<int>(tensor.scalar_type())), ints_of(tensor.sizes()));
  }

  static std::pair<uint32_t, uint64_t> start_of(const fb::AllocationDetails& place) {
    return {place.memory_id(),
            uint64_t{place.memory_offset_high()} << 32 | place.memory_offset_low()};
  }

  void follow(const fb::Instruction& instruction, int64_t when) {
    if (const auto* kernel = instruction.instr_args_as_KernelCall()) {
      const std::vector<int> arguments = items_of(kernel->args());
      const auto* called = item_of(plan_.operators(), kernel->op_index(), "operator");
      if (text_of(called->name()) == "executorch_prim::et_view")
        lend(arguments.at(0), arguments.back());
      for (const int argument : arguments) name(argument, when);
    } else if (const auto* delegate = instruction.instr_args_as_DelegateCall()) {
      for (const int argument : items_of(delegate->args())) name(argument, when);
      for (const fb::DelegateScratch* scratch : items_of(delegate->scratch()))
        occupy(required(scratch->allocation(), "a place"), scratch->size(), when, "scratch memory");
    } else if (const auto* move = instruction.instr_args_as_MoveCall()) {
      lend(move->move_from(), move->move_to());
      name(move->move_from(), when);
    } else if (const auto* jump = instruction.instr_args_as_JumpFalseCall()) {
      name(jump->cond_value_index(), when);
      const int64_t target = jump->destination_instruction();
      if (target > when) return;
      for (Extent& block : blocks_) {  // what a loop takes from outside, it needs on every turn
        if (block.first < target && block.last >= target) block.last = std::max(block.last, when);
      }
    }
  }

  // From here on, `borrower` may be another name for `owner`.
  void lend(int owner, int borrower) {
    std::set<int> owners = lenders_[owner];
    owners.insert(owner);
    lenders_[borrower].merge(owners);
  }

  void name(int index, int64_t when) {
    const fb::EValue& value = *item_of(plan_.values(), index, "value");
    std::vector<int> tensors = {index};
    if (const auto* list = value.val_as_TensorList()) tensors = items_of(list->items());
    if (const auto* list = value.val_as_OptionalTensorList()) tensors = items_of(list->items());
    std::erase(tensors, -1);
    for (const int tensor : tensors) {
      keep(tensor, when);
      for (const int owner : lenders_[tensor]) keep(owner, when);
    }
  }

  void keep(int index, int64_t when) {
    const fb::Tensor* tensor = tensor_at(index);
    if (tensor == nullptr || tensor->allocation_info() == nullptr) return;
    if (const auto whole = wholes_.find(tensor->allocation_info()); whole != wholes_.end())
      tensor = tensor_at(whole->second);
    occupy(*tensor->allocation_info(), bytes_of(*tensor), when, fmt::format("value {}", index));
  }

  void occupy(const fb::AllocationDetails& place, uint64_t size, int64_t when, std::string name) {
    if (size == 0) return;
    const auto [entry, is_new] = numbers_.try_emplace(&place, blocks_.size());
    if (is_new) blocks_.push_back({start_of(place), size, when, when, std::move(name)});
    Extent& block = blocks_[entry->second];
    block.size = std::max(block.size, size);
    block.first = std::min(block.first, when);
    block.last = std::max(block.last, when);
  }

  const fb::ExecutionPlan& plan_;
  std::vector<Extent> blocks_;
  std::unordered_map<const fb::AllocationDetails*, size_t> numbers_;
  std::unordered_map<int, std::set<int>> lenders_;
  std::unordered_map<const fb::AllocationDetails*, int> wholes_;  // of parts
};

void require_inside(const Extent& block, const Ints& arenas) {
  const auto [arena, offset] = block.start;
  const uint64_t room = arena > 0 && arena < arenas.size() ? arenas[arena] : 0;
  if (offset > room || block.size > room - offset) fail("{} lies outside its arena", block.name);
}

}  // namespace

void verify_memory_plan(const Bytes& file, size_t method, size_t states) {
  const Container container(file);
  const fb::ExecutionPlan& plan =
      *item_of(container.program().execution_plan(), static_cast<int64_t>(method), "method");
  const Ints arenas = ints_of(plan.non_const_buffer_sizes());
  std::vector<Extent> blocks = Lifetimes(plan, states).blocks();
  std::ranges::stable_sort(blocks, {}, &Extent::first);

  // Those that are alive do not overlap, so only a new block's two neighbours can reach it.
  std::multimap<std::pair<uint32_t, uint64_t>, const Extent*> alive;
  std::multimap<int64_t, decltype(alive)::iterator> by_end;
  const auto require_apart = [](const Extent& lower, const Extent& upper) {
    if (lower.reaches(upper))
      fail("{} and {} overlap in memory while both are needed", lower.name, upper.name);
  };
  for (const Extent& block : blocks) {
    require_inside(block, arenas);
    for (; !by_end.empty() && by_end.begin()->first < block.first; by_end.erase(by_end.begin()))
      alive.erase(by_end.begin()->second);
    const auto entry = alive.emplace(block.start, &block);
    if (entry != alive.begin()) require_apart(*std::prev(entry)->second, block);
    if (std::next(entry) != alive.end()) require_apart(block, *std::next(entry)->second);
    by_end.emplace(block.last, entry);
  }
}

}  // namespace modelwhy::executorch
