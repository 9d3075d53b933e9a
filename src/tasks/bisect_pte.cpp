// An excerpt of a method takes no inputs. What its ops read from the rest is computed first, and
// stored in it.

#include <algorithm>
#include <numeric>
#include <random>

#include "backends/backends.h"
#include "base/error.h"
#include "base/progress.h"
#include "device/measure.h"
#include "device/method_inputs.h"
#include "device/taps.h"
#include "ir/dataflow.h"
#include "ir/elements.h"
#include "ir/ops/nodes.h"
#include "tasks/bisect.h"
#include "tasks/input_files.h"
#include "tasks/op_rows.h"
#include "tasks/profile.h"

namespace modelwhy {
namespace {

std::optional<Symptom> symptom_of(const MethodFile& program, const Values& inputs,
                                  const RunOptions& options) {
  const char* step = "load";
  Runner runner(options);
  runner.start({program});
  try {
    const Runner::Session session = runner.load(program);
    step = "finish a call";
    runner.run(session, inputs);
    return {};
  } catch (const Timeout&) {
    return Symptom{true, fmt::format("did not {} in {:g} s", step, options.timeout_s)};
  } catch (const Error& error) {
    return Symptom{false, fmt::format("went wrong: {}", error.what())};
  }
}

void store(Value& value, const Value& tensor) {
  value = {.dtype = value.dtype,
           .shape = tensor.shape,
           .dim_order = tensor.dim_order,
           .quantization = value.quantization,
           .literal = tensor.literal,
           .storage = Storage::Constant,
           .data = tensor.data};
}

class MethodExcerpts {
 public:
  MethodExcerpts(const Model& model, Graph method, const Values& inputs, RunOptions run)
      : model_(model), method_(std::move(method)), run_(std::move(run)) {
    for (size_t i = 0; i < inputs.size(); ++i) store(method_[method_.inputs[i]], inputs[i]);
    method_.inputs.clear();
    method_.outputs.clear();
  }

  // With made-up numbers in place of all its float tensors, if asked.
  MethodFile write(const Suspects& places, bool makes_up_numbers, const std::string& path) const {
    std::vector<ValueId> cut;
    Graph excerpt = with_ops(places, &cut);
    const Values tensors = tensors_at(cut);
    for (size_t i = 0; i < cut.size(); ++i) store(excerpt[cut[i]], tensors.at(i));
    std::mt19937 random(0);  // NOLINT(cert-msc*,bugprone-random-generator-seed)
    for (const Op& op : makes_up_numbers ? excerpt.ops : std::vector<Op>()) {
      for (const ValueId id : op.inputs) {
        Value& value = excerpt[id];
        const bool is_weight =
            is_float(value.dtype) || (value.quantization && value.dtype == DType::I8);
        if (!value.is_constant() || !value.is_tensor() || !is_weight || value.elements() < 2)
          continue;
        std::vector<double> numbers(value.elements());
        for (double& number : numbers)
          number = static_cast<double>(random() % 100 + 1) / (is_float(value.dtype) ? 100 : 1);
        value.data = encode_elements(value.dtype, numbers);
        value.key.clear();
      }
    }
    return write_alone(model_, std::move(excerpt), path);
  }

 private:
  // Those ops, with all that they need. With `cut`, that has the tensors that are left to be
  // stored.
  Graph with_ops(const Suspects& places, std::vector<ValueId>* cut) const {
    Graph graph = method_;
    graph.ops.clear();
    std::set<ValueId> read;
    for (size_t i = method_.ops.size(); i-- > 0;) {
      const Op& op = method_.ops[i];
      const auto is_needed = [&](ValueId id) {
        return read.contains(id) && (cut == nullptr || !can_be_stored(method_[id]));
      };
      const bool is_kept =
          std::ranges::binary_search(places, i) || std::ranges::any_of(op.outputs, is_needed);
      for (const ValueId id : op.outputs) {
        if (is_kept && !read.contains(id) && can_be_stored(method_[id]))
          graph.outputs.push_back(id);
        if (!is_kept && read.contains(id)) cut->push_back(id);
      }
      if (!is_kept) continue;
      read.insert(op.inputs.begin(), op.inputs.end());
      graph.ops.push_back(op);
    }
    std::ranges::reverse(graph.ops);
    return graph;
  }

  static bool can_be_stored(const Value& value) {
    return value.is_tensor() && !executorch::cannot_leave_delegate(value);
  }

  Values tensors_at(const std::vector<ValueId>& values) const {
    if (values.empty()) return {};
    const Dataflow flow(method_);
    std::set<size_t> producers;
    for (const ValueId id : values) producers.insert(flow.producer(id));
    Graph before = with_ops({producers.begin(), producers.end()}, nullptr);
    before.outputs = values;
    TempDir scratch;
    Runner runner(run_);
    return runner.run(runner.load(write_alone(model_, std::move(before), scratch.new_path(".pte"))),
                      {});
  }

  const Model& model_;
  Graph method_;
  RunOptions run_;
};

void narrow_down(const Model& model, const Graph& method, const Values& inputs,
                 const RunOptions& run, const std::string& draft, Bisection& result) {
  if (!method.rewrite_obstacle.empty())
    fail("{} cannot be cut, because {}", method.name, method.rewrite_obstacle);
  if (std::ranges::any_of(method.ops, &Op::is_control_flow))
    fail("{} cannot be cut, because it has branches or loops", method.name);
  const MethodExcerpts excerpts(model, method, inputs, run);
  const Progress progress("Bisecting");
  const auto shows = [&](const Suspects& places, bool makes_up_numbers) {
    progress.step(fmt::format("run {}, of {} ops", ++result.loads, places.size()));
    TempDir scratch;
    try {
      const std::optional<Symptom> symptom =
          symptom_of(excerpts.write(places, makes_up_numbers, scratch.new_path(".pte")), {}, run);
      return symptom && symptom->is_like(result.symptom.value());
    } catch (const Error&) {  // the culprit comes before these ops, or they make no valid program
      return false;
    }
  };
  Suspects all(method.ops.size());
  std::iota(all.begin(), all.end(), 0);
  result.ops = all.size();
  if (!shows(all, false)) {
    result.notes.emplace_back(
        "Written anew, the same ops do not do that. So suspect the file's memory plan or "
        "partitions, which `modelwhy fix --force` makes anew.");
    return;
  }
  const Suspects culprits =
      find_culprits(all, {}, [&](const Suspects& places) { return shows(places, false); });
  result.has_made_up_weights = shows(culprits, true);
  excerpts.write(culprits, result.has_made_up_weights, draft);
  for (const size_t i : culprits)
    result.culprits.push_back(
        culprit_of(method, method.ops[i], row_name(method, static_cast<OpId>(i))));
}

}  // namespace

Bisection bisect_pte(const ModelOptions& options, const std::string& output) {
  require_safe_output(output, input_files(options));
  const Model model = open_model(options);
  require_weights(model);
  Bisection result{.path = model.path, .method = model.method(options.method).name};
  InputShare share = share_among_methods(model, options.inputs, options.method);
  TempDir scratch;
  const std::string draft = scratch.new_path(".pte");
  for (const Graph& method : model.methods) {
    if (result.symptom || method.ops.empty() ||
        (!options.method.empty() && method.name != options.method))
      continue;
    const Values inputs = example_inputs(model, method, share.of(method.name));
    within(model.path, [&] {
      RunOptions run = run_options_for(method, options);
      run.cache_weights = as_in_an_app(options).cache_weights;
      if (!run.in_python) require_bundled_backends(method);
      ++result.loads;
      result.symptom = symptom_of(program_of(model, method), inputs, run);
      if (!result.symptom) return;
      result.method = method.name;
      narrow_down(model, method, inputs, run, draft, result);
    });
  }
  if (result.culprits.empty()) return result;
  publish_file(draft, result.output = output, input_files(options));
  return result;
}

}  // namespace modelwhy
