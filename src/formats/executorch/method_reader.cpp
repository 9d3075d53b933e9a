// A kernel call lists every argument of its schema, then its return value: an `out` tensor appears
// twice, and several are followed by a list of them. A delegate call lists inputs, then outputs,
// with no mark between. Jump targets are instruction numbers; they become Label ops.

#include "formats/executorch/method_reader.h"

#include "base/text.h"
#include "formats/executorch/flat.h"
#include "formats/executorch/sanity.h"
#include "formats/executorch/xnn_reader.h"
#include "ir/ops/kernels.h"
#include "ir/ops/nodes.h"
#include "program_generated.h"

namespace modelwhy::executorch {
namespace {

class MethodReader {
 public:
  MethodReader(const Container& container, const NamedData& external, const fb::ExecutionPlan& plan,
               Allowance& allowance, std::vector<std::string>& remarks)
      : container_(container),
        external_(external),
        plan_(plan),
        allowance_(allowance),
        remarks_(remarks),
        table_(container, external, plan, graph_, allowance) {}

  Graph read() && {
    graph_.name = text_of(plan_.name());
    graph_.arena_bytes = ints_of(plan_.non_const_buffer_sizes());
    if (const auto* trees = plan_.container_meta_type()) {
      graph_.metadata["input_tree"] = text_of(trees->encoded_inp_str());
      graph_.metadata["output_tree"] = text_of(trees->encoded_out_str());
    }
    for (const auto* buffer : items_of(plan_.non_const_buffer_device())) {
      if (buffer->device_type() != fb::DeviceType::CPU) {
        graph_.rewrite_obstacle = "it plans memory on another device";
      }
    }
    for (const fb::EValue* value : items_of(plan_.values())) {
      const fb::Tensor* tensor = value->val_as_Tensor();
      const auto* extra = tensor != nullptr ? tensor->extra_tensor_info() : nullptr;
      if (extra != nullptr && extra->device_type() != fb::DeviceType::CPU)
        graph_.rewrite_obstacle = "it has tensors on another device";
    }
    if (size_of(plan_.chains()) > 1) graph_.rewrite_obstacle = "it has several instruction chains";

    for (const int index : items_of(plan_.inputs()))
      graph_.inputs.push_back(table_.define_input(index));
    for (const fb::Chain* chain : items_of(plan_.chains())) read_chain(*chain);
    for (const int index : items_of(plan_.outputs())) graph_.outputs.push_back(table_.read(index));
    return std::move(graph_);
  }

 private:
  void read_chain(const fb::Chain& chain) {
    const auto instructions = items_of(chain.instructions());
    allowance_.take_ops(instructions.size());
    graph_.ops.reserve(graph_.ops.size() + instructions.size());
    std::set<int64_t> targets;
    for (const fb::Instruction* instruction : instructions) {
      const auto* jump = instruction->instr_args_as_JumpFalseCall();
      if (jump == nullptr) continue;
      const int64_t target = jump->destination_instruction();
      if (target < 0) fail("damaged: a jump to instruction {}", target);
      targets.insert(std::min<int64_t>(target, std::ssize(instructions)));
    }
    chain_length_ = std::ssize(instructions);
    for (int64_t i = 0; i <= chain_length_; ++i) {
      if (targets.contains(i)) {
        Op label = plain_op("label", Kind::Label);
        label.instruction = -1;
        label.attrs = {Attr::of_int("label", i)};
        graph_.ops.push_back(std::move(label));
      }
      if (i == chain_length_) break;
      within(fmt::format("instruction {}", position_), [&] { read_instruction(*instructions[i]); });
      ++position_;
    }
  }

  Op plain_op(const std::string& type, Kind kind) const {
    return {.type = type,
            .name = type,
            .kind = kind,
            .backend = std::string(kKernelDevice),
            .instruction = position_};
  }

  void read_instruction(const fb::Instruction& instruction) {
    if (const auto* kernel = instruction.instr_args_as_KernelCall()) return read_kernel(*kernel);
    if (const auto* call = instruction.instr_args_as_DelegateCall()) return read_delegate(*call);
    Op op;
    if (const auto* jump = instruction.instr_args_as_JumpFalseCall()) {
      op = plain_op("jump_false", Kind::Jump);
      op.attrs = {
          table_.argument(jump->cond_value_index(), op),
          Attr::of_int("label", std::min<int64_t>(jump->destination_instruction(), chain_length_))};
    } else if (const auto* move = instruction.instr_args_as_MoveCall()) {
      op = plain_op("move", Kind::Move);
      op.inputs = {table_.read(move->move_from())};
      op.outputs = {table_.write(move->move_to(), op)};
    } else if (instruction.instr_args_type() > fb::InstructionArguments::MAX) {
      op = plain_op("unknown", Kind::Other);
      op.pure = false;
    } else {
      op = plain_op("free", Kind::Free);
      op.inputs = {
          table_.read(required(instruction.instr_args_as_FreeCall(), "its body").value_index())};
    }
    graph_.ops.push_back(std::move(op));
  }

  // How many arguments at the end only name results.
  size_t result_arguments(const Op& op, const std::vector<int>& arguments) const {
    if (op.type == "et_copy_index") return 0;
    if (is_in_place_kernel(op.name) || op.kind == Kind::Scalar || op.kind == Kind::View) return 1;
    const std::vector<int> results = table_.flatten(arguments.back());
    const size_t others = arguments.size() - 1;
    if (others > 0 && table_.flatten(arguments[others - 1]) == results) return 2;
    const bool one_each = others >= results.size() &&
                          std::equal(results.rbegin(), results.rend(), arguments.rbegin() + 1);
    return one_each ? results.size() + 1 : 1;
  }

  void read_kernel(const fb::KernelCall& call) {
    const fb::Operator* called = item_of(plan_.operators(), call.op_index(), "operator");
    std::string name = text_of(called->name());
    if (const std::string overload = text_of(called->overload()); !overload.empty())
      name += "." + overload;
    const OpDef* known = find_kernel(name);
    Op op = kernel_op(name);
    op.instruction = position_;
    allowance_.take_bytes(2 * name.size());
    // Rules know a node by its type, so they must pass over a kernel of that name.
    if (known == nullptr && find_node_type(op.type) != nullptr) op.pure = false;

    const std::vector<int> arguments = items_of(call.args());
    const std::vector<std::string> names = split(known != nullptr ? known->arguments : "", ' ');
    if (arguments.empty()) fail("damaged: {} has no arguments", name);
    const size_t first_result = arguments.size() - result_arguments(op, arguments);
    if (first_result < names.size()) fail("damaged: {} has too few arguments", name);
    op.attrs.reserve(arguments.size());
    for (size_t i = 0; i < first_result; ++i) {
      op.attrs.push_back(table_.argument(arguments[i], op));
      if (i < names.size()) op.attrs.back().name = names[i];
    }

    const bool in_place = is_in_place_kernel(name);
    const bool reads_tensor = known != nullptr && op.kind != Kind::Fill && op.kind != Kind::Scalar;
    if ((in_place || reads_tensor) && op.inputs.empty()) fail("damaged: {} has no tensor", name);
    const std::vector<int> results =
        table_.flatten(op.type == "et_copy_index" ? arguments[0] : arguments.back());
    for (const int result : results) {
      op.outputs.push_back(in_place ? table_.overwrite(result, op.inputs[0])
                                    : table_.write(result, op));
    }
    if (op.outputs.empty()) {
      op.kind = Kind::Other;
      op.def = &kUnknownOp;
    }
    for (size_t i = first_result; i < arguments.size(); ++i) {
      Attr list{.type = Attr::Type::TensorList};
      allowance_.take_bytes(table_.flatten(arguments[i]).size() * sizeof(Attr));
      for (const int result : table_.flatten(arguments[i])) {
        const size_t slot = std::ranges::find(results, result) - results.begin();
        list.items.push_back(Attr::of_slot(Attr::Type::Output, slot));
      }
      op.attrs.push_back(table_.is_list(arguments[i]) ? list : list.items.at(0));
    }
    graph_.ops.push_back(std::move(op));
  }

  void read_delegate(const fb::DelegateCall& call) {
    const auto* delegate = item_of(plan_.delegates(), call.delegate_index(), "delegate");
    const XnnCall lifted{container_.payload(*delegate), items_of(call.args()), position_,
                         container_.named_data(), external_};
    if (text_of(delegate->id()) == kXnnpackBackend) {
      std::string obstacle = xnn_obstacle(lifted, table_);
      if (size_of(call.scratch()) > 0) obstacle = "it has scratch memory";
      if (size_of(delegate->compile_specs()) > 0) obstacle = "it has compile specs";
      if (obstacle.empty()) {
        const size_t first_node = graph_.ops.size();
        const size_t first_value = graph_.values.size();
        read_xnn_call(lifted, table_, graph_);
        allowance_.take_ops(std::max<size_t>(graph_.ops.size() - first_node, 1) - 1);
        allowance_.take_bytes((graph_.values.size() - first_value) * sizeof(Value));
        // Nodes carry the payload too, which shows when one delegate is called many times.
        for (size_t id = first_node; id < graph_.ops.size(); ++id) {
          if (graph_.ops[id].is_xnnpack())
            graph_.ops[id].payload = payload(call.delegate_index(), *delegate);
        }
        return;
      }
      remarks_.push_back(fmt::format("The XNNPACK call at instruction {} of {} is kept whole: {}.",
                                     position_, graph_.name, obstacle));
    }
    Op op = plain_op("delegate", Kind::Delegate);
    op.name = op.backend = text_of(delegate->id());
    op.pure = false;
    op.payload = payload(call.delegate_index(), *delegate);
    read_opaque_arguments(lifted.arguments, op);
    for (const fb::DelegateScratch* scratch : items_of(call.scratch())) {
      Attr slot = Attr::of_slot(Attr::Type::Output, op.outputs.size());
      slot.name = "scratch";
      op.attrs.push_back(slot);
      const int64_t size = element_count({static_cast<int64_t>(scratch->size())});
      op.outputs.push_back(graph_.add({.dtype = DType::U8, .shape = {size}}));
    }
    graph_.ops.push_back(std::move(op));
  }

  // Calls of one delegate share its payload, and so, when written, its state.
  std::shared_ptr<const Payload> payload(int index, const fb::BackendDelegate& delegate) {
    std::shared_ptr<Payload>& payload = payloads_[index];
    if (payload) return payload;
    payload =
        std::make_shared<Payload>(Payload{.data = container_.payload(delegate), .number = index});
    for (const fb::CompileSpec* spec : items_of(delegate.compile_specs())) {
      payload->options.emplace_back(text_of(spec->key()),
                                    bytes_of(spec->value(), container_.file()));
    }
    return payload;
  }

  // The exporter numbers a call's outputs as it emits the call, so they are the unwritten run of
  // consecutive indices at the end. A view made just before the call looks the same; such an
  // argument is taken as both read and written, which is right in either case.
  void read_opaque_arguments(const std::vector<int>& arguments, Op& op) {
    size_t first_output = arguments.size();
    while (first_output > 0 && table_.is_unwritten(arguments[first_output - 1]) &&
           (first_output == arguments.size() ||
            arguments[first_output - 1] + 1 == arguments[first_output])) {
      --first_output;
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      const bool doubtful = i + 1 < arguments.size() && table_.could_be_view(arguments[i]);
      if (i < first_output || doubtful) {
        op.attrs.push_back(table_.argument(arguments[i], op));
      } else {
        op.attrs.push_back(Attr::of_slot(Attr::Type::Output, op.outputs.size()));
        op.outputs.push_back(table_.write(arguments[i], op));
      }
    }
  }

  const Container& container_;
  const NamedData& external_;
  const fb::ExecutionPlan& plan_;
  Allowance& allowance_;
  std::vector<std::string>& remarks_;
  Graph graph_;
  ValueTable table_;
  std::map<int, std::shared_ptr<Payload>> payloads_;
  int32_t position_ = 0;
  int64_t chain_length_ = 0;
};

}  // namespace

Graph read_method(const Container& container, const NamedData& external,
                  const fb::ExecutionPlan& plan, Allowance& allowance,
                  std::vector<std::string>& remarks) {
  return within(fmt::format("method {}", text_of(plan.name())), [&] {
    Graph graph = MethodReader(container, external, plan, allowance, remarks).read();
    verify(graph);
    require_sane(graph);
    return graph;
  });
}

}  // namespace modelwhy::executorch
