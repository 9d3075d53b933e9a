#include "tasks/fix_verifier.h"

#include <algorithm>
#include <cmath>

#include "base/progress.h"
#include "base/text.h"
#include "device/local_place.h"
#include "device/locate.h"
#include "device/method_inputs.h"
#include "formats/executorch/metadata.h"
#include "formats/executorch/plan_verifier.h"
#include "ir/dataflow.h"
#include "llm/decoders.h"
#include "verify/generation.h"
#include "verify/reference.h"
#include "verify/segments.h"
#include "verify/states.h"

namespace modelwhy {
namespace {

// "zeros" or "NaNs" if the output never held anything else.
std::string sole_content(const Reference& reference, size_t output) {
  std::string held;
  for (const Reference::Record& record : reference.records()) {
    const Value& value = record.outputs[output];
    if (!has_numbers(value)) return "";
    for (int64_t i = 0, count = value.elements(); i < count; ++i) {
      const double element = element_at(value.dtype, value.data, i);
      if (element != 0 && !std::isnan(element)) return "";
      if (held != "NaNs") held = element == 0 ? "zeros" : "NaNs";
    }
  }
  return held;
}

}  // namespace

// The check of one method. It keeps the old file's results.
class RepairVerifier::Method {
 public:
  Method(const RepairVerifier& owner, size_t index, std::optional<TrialCall> example)
      : owner_(owner),
        index_(index),
        old_(owner.old_model_.methods[index]),
        example_(std::move(example)),
        foreign_(foreign_ops(old_)),
        exposed_(with_states_exposed(old_)) {}

  Reference& reference() {
    if (main_) return *main_;
    const bool is_as_in_file = foreign_.empty() && !executorch::was_restated(old_);
    return main_.emplace(is_as_in_file ? whole(options().run, Extent::Full)
                                       : segments(old_, Extent::Full));
  }

  Timeable run(const Model& new_model, Verification& report) {
    new_scratch_.emplace();
    const Graph& repaired = new_model.methods.at(index_);
    verify_plan(new_model);
    const std::optional<Graph> exposed = with_states_exposed(repaired);
    const auto outputs_of = [](const std::optional<Graph>& graph) {
      return graph ? graph->outputs.size() : 0;
    };
    if (outputs_of(exposed) != outputs_of(exposed_)) refuse("it does not write the same states");
    Reference& main = reference();
    if (main.records().empty()) return {};
    if (old_.ops.empty() && llm::is_runner_setting(old_.name) &&
        executorch::stated_number(new_model, old_.name) !=
            executorch::stated_number(old_model(), old_.name))
      return {old_.name, main.program(), program_of(new_model, repaired), {}, {}, options().run};
    new_graph_ = foreign_.empty() ? repaired : segments_of(repaired);
    new_program_ = foreign_.empty()
                       ? program_of(new_model, repaired)
                       : write_alone(new_model, new_graph_, new_scratch_->new_path(".pte"));
    compare(main, new_program_, "", report);
    count_calls(main, report);
    report_unproved(main, report);
    if (exposed_ && exposed && !owner_.options_.is_lossy)
      compare_states(*exposed_, *exposed, new_model, report);
    if (foreign_.empty()) {
      generate(new_model, repaired, report);
    } else {
      run_whole(new_model, repaired, report);
    }
    return {old_.name,
            main.program(),
            new_program_,
            main.records()[0].call.inputs,
            main.largest_call().inputs,
            options().run,
            foreign_.empty()};
  }

  // After `run`: why nothing could be compared, if so.
  std::string obstacle() const {
    if (!main_ || !main_->records().empty()) return "";
    return fmt::format(
        "{} cannot be checked without --inputs, since the old file takes none that were made up "
        "({})",
        old_.name, main_->first_refusal());
  }

  bool calls_xnnpack() const { return std::ranges::any_of(new_graph_.ops, &Op::is_xnnpack); }

  Runner::Session load_new(Runner& runner) const {
    return must_run(kWithCache, [&] { return runner.load(new_program_); });
  }

  // The old file's results without the cache are the right ones.
  void compare_cached(Runner& runner, const Runner::Session& session) {
    Reference& reference = main_.value();
    const Values results = must_run(kWithCache, [&] {
      return real_results(runner, session, reference.records()[0].call.inputs);
    });
    if (owner_.options_.is_lossy) {
      const auto are_equal = [](const Value& a, const Value& b) {
        return error_between(a, b) == 0;
      };
      if (!std::ranges::equal(first_results_, results, are_equal))
        refuse(std::string(kWithCache) + "it gives other outputs than without");
      return;
    }
    const Verdict verdict = judge(reference, {results}, owner_.options_);
    if (!verdict.fault.empty()) refuse(kWithCache + verdict.fault);
  }

 private:
  static constexpr const char* kWithCache = "with the weight cache on and all methods loaded, ";

  const Model& old_model() const { return owner_.old_model_; }
  const ModelOptions& options() const { return owner_.model_options_; }

  [[noreturn]] void refuse(const std::string& cause) const {
    throw CheckFailed(
        fmt::format("{}: the repair of {} failed its check, so nothing was written: {}",
                    old_model().path, old_.name, cause),
        old_.name, cause);
  }

  template <typename Action>
  std::invoke_result_t<Action> must_run(const std::string& setting, Action action) const {
    try {
      return action();
    } catch (const Error& error) {
      refuse(fmt::format("{}it did not run ({})", setting, error.what()));
    }
  }

  void verify_plan(const Model& new_model) const {
    const Bytes file = Bytes::map_file(new_model.path);
    try {
      executorch::verify_memory_plan(
          file, index_, std::ranges::count(old_.values, Storage::State, &Value::storage));
    } catch (const Error& error) {
      refuse(error.what());
    }
  }

  Reference whole(const RunOptions& run, Extent extent) const {
    return {old_model(), old_, program_of(old_model(), old_), run, example_, extent};
  }

  // Of a graph that is written as a program of its own, without the ops that cannot run here.
  Reference segments(const Graph& graph, Extent extent) {
    Graph cut = segments_of(graph);
    std::optional<TrialCall> example = example_;
    if (example && example->inputs.size() != cut.inputs.size()) {
      example = {made_up_inputs(cut)};
      // Made-up inputs have their largest size, which the example's need not fit.
      if (example_ &&
          std::ranges::none_of(cut.inputs, [&](ValueId input) { return cut[input].dynamic; }))
        std::ranges::copy(example_->inputs, example->inputs.begin());
    }
    const MethodFile program = write_alone(old_model(), cut, old_scratch_.new_path(".pte"));
    return {old_model(), std::move(cut), program, options().run, example, extent};
  }

  std::vector<Values> results_of(Reference& reference, const MethodFile& program,
                                 const std::string& setting) const {
    const Progress progress("Checking the outputs");
    Player& player = reference.player();
    must_run(setting, [&] { player.load(program); });
    Shelf& shelf = reference.trial_shelf() = {};
    std::vector<Values> results;
    for (const Reference::Record& record : reference.records()) {
      progress.step(fmt::format("call {} of {}", results.size() + 1, reference.records().size()));
      results.push_back(shelf.shelved(
          must_run(fmt::format("{}in {}, ", setting, name_of_call(reference, results.size())),
                   [&] { return player.run(record.call.inputs); })));
      reference.rest();
    }
    player.unload();
    return results;
  }

  void compare(Reference& reference, const MethodFile& program, const std::string& setting,
               Verification& report) {
    const std::vector<Values> results = results_of(reference, program, setting);
    if (setting.empty()) first_results_ = results[0];
    const Verdict verdict = judge(reference, results, owner_.options_);
    if (!verdict.fault.empty()) refuse(setting + verdict.fault);
    report.max_error = std::max(report.max_error.value_or(0), verdict.max_error);
    report.tolerance = std::max(report.tolerance, verdict.tolerance);
    if (verdict.old_error > 0 && setting.empty()) {
      report.notes.push_back(fmt::format(
          "This model magnifies rounding: in places the old {} is {:.1e} from the result "
          "in double precision, and the new one is about as close.",
          old_.name, verdict.old_error));
    }
    if (verdict.noise == 0 || !setting.empty()) return;
    report.notes.push_back(
        std::isinf(verdict.noise)
            ? fmt::format("A few results of {} differ where a last bit of its inputs or weights "
                          "decides them in the old file too.",
                          old_.name)
            : fmt::format("This model magnifies rounding: in places the old {} is itself uncertain "
                          "by {:.1e}. The limit was raised to match, there only.",
                          old_.name, verdict.noise));
  }

  static void count_calls(const Reference& reference, Verification& report) {
    report.calls += reference.records().size();
    report.refused_calls += reference.refused();
    report.timed_out_calls += reference.timed_out();
  }

  void report_unproved(const Reference& reference, Verification& report) const {
    const Graph& graph = reference.graph();
    const Dataflow flow(graph);
    size_t all_nans = 0;
    for (size_t output = 0; output < graph.outputs.size(); ++output) {
      const std::string held = sole_content(reference, output);
      all_nans += held == "NaNs" ? 1 : 0;
      if (!held.empty() && output < old_.outputs.size() &&
          !flow.is_input_independent(graph.outputs[output]))
        report.unproved.push_back({old_.name, output, held});
    }
    if (all_nans > 0 && all_nans == graph.outputs.size())
      refuse("the old file gave only NaNs, so nothing could be compared (see --inputs)");
  }

  void compare_states(const Graph& before, const Graph& after, const Model& new_model,
                      Verification& report) {
    constexpr int64_t kSmallStateBytes = 1 << 20;  // each call's results are kept
    int64_t bytes = 0;
    for (const ValueId output : before.outputs) bytes += before[output].bytes();
    if (!states_)
      states_.emplace(segments(before, bytes <= kSmallStateBytes ? Extent::Full : Extent::Brief));
    const Graph cut = segments_of(after);
    compare(*states_, write_alone(new_model, cut, new_scratch_.value().new_path(".pte")),
            "with its states as further outputs, ", report);
  }

  void generate(const Model& new_model, const Graph& repaired, Verification& report) {
    const auto before = LanguageModel::of(old_model(), old_);
    const auto after = LanguageModel::of(new_model, repaired);
    if (!before || !after || executorch::was_restated(old_)) return;
    const Values& example = reference().records()[0].call.inputs;
    const int64_t chunk = after->most_tokens();
    if (owner_.options_.is_lossy && chunk == before->most_tokens()) return;
    const std::string setting = "reading a prompt, ";
    const Verdict verdict = must_run(setting, [&] {
      if (!generation_ || generation_->chunk() != chunk)
        generation_.emplace(*before, example, chunk, options().run);
      report.calls += generation_->calls();
      return generation_->judge(*after, owner_.options_);
    });
    if (!verdict.fault.empty()) refuse(setting + verdict.fault);
    report.max_error = std::max(report.max_error.value_or(0), verdict.max_error);
    report.tolerance = std::max(report.tolerance, verdict.tolerance);
  }

  // The bundled runtime has the random ops, and the user's package may have the others.
  void try_old_whole() {
    RunOptions run = options().run;
    run.in_python =
        options().runner != "bundled" && std::ranges::any_of(foreign_, [](const std::string& name) {
          return !name.starts_with("aten::");
        });
    run.map_file = run.cache_weights = false;
    try {
      whole_.emplace(whole(run, Extent::Brief));
      if (whole_->records().empty()) not_whole_because_ = whole_->first_refusal();
    } catch (const Error& error) {
      not_whole_because_ = error.what();
    }
  }

  void run_whole(const Model& new_model, const Graph& repaired, Verification& report) {
    if (!whole_ && not_whole_because_.empty()) try_old_whole();
    const MethodFile program = program_of(new_model, repaired);
    const std::string names = join(foreign_, ", ");
    const std::string rest =
        "Those ops are kept as they were, and each part between them was checked on made-up "
        "inputs.";
    if (!whole_ || !not_whole_because_.empty()) {
      report.is_whole = false;
      report.notes.push_back(
          fmt::format("{} was not run whole, because {} cannot be run here ({}). {}", old_.name,
                      names, not_whole_because_, rest));
    } else if (draws_random_numbers(old_)) {
      results_of(*whole_, program, "run whole, ");
      report.is_whole = false;
      report.notes.push_back(
          fmt::format("{} ran whole, but {} cannot be repeated, so nothing was compared then. {}",
                      old_.name, names, rest));
    } else {
      compare(*whole_, program, "run whole on your executorch package, ", report);
      count_calls(*whole_, report);
      report.notes.push_back(fmt::format(
          "{} was checked whole on your executorch package, which has {}.", old_.name, names));
    }
  }

  const RepairVerifier& owner_;
  size_t index_;
  const Graph& old_;
  std::optional<TrialCall> example_;
  std::vector<std::string> foreign_;
  std::optional<Graph> exposed_;  // the old method, returning its states

  TempDir old_scratch_;
  std::optional<Reference> main_;  // of the whole method, or of its segments if ops are foreign
  std::optional<Reference> states_;
  std::optional<Reference> whole_;  // with the foreign ops
  std::string not_whole_because_;
  std::optional<GenerationCheck> generation_;

  std::optional<TempDir> new_scratch_;
  Graph new_graph_;  // with the program, what answers to `main_` in the last run
  MethodFile new_program_;
  Values first_results_;
};

RepairVerifier::RepairVerifier(const Model& old_model, const ModelOptions& model_options,
                               const Tolerances& options)
    : old_model_(old_model), model_options_(model_options), options_(options) {
  InputShare share = share_among_methods(old_model, model_options.inputs, model_options.method);
  for (const Graph& method : old_model.methods) {
    const InputOptions inputs = share.of(method.name);
    std::optional<TrialCall> example;
    if (inputs.has_arrays() || !inputs.shapes.empty()) {
      example = {example_inputs(old_model, method, inputs),
                 inputs.npz_path.empty() ? TrialCall::Role::Ordinary : TrialCall::Role::Given};
    }
    methods_.push_back(std::make_unique<Method>(*this, methods_.size(), std::move(example)));
  }
}

RepairVerifier::~RepairVerifier() = default;

// The cache spans the process and finds packed weights by name, so one method can be given
// another's. Android and iOS have it on.
void RepairVerifier::check_with_weight_cache() {
  if (std::ranges::none_of(methods_, &Method::calls_xnnpack)) return;
  const Progress progress("Checking with the weight cache on");
  RunOptions run = model_options_.run;
  run.cache_weights = true;
  Runner runner(run);
  std::vector<std::pair<Method*, Runner::Session>> sessions;
  for (const auto& method : methods_) {
    if (method->calls_xnnpack()) sessions.emplace_back(method.get(), method->load_new(runner));
  }
  for (const auto& [method, session] : sessions) method->compare_cached(runner, session);
}

std::optional<Values> RepairVerifier::inputs_of(size_t method) {
  const auto& records = methods_[method]->reference().records();
  return records.empty() ? std::nullopt : std::optional(records[0].call.inputs);
}

Verification RepairVerifier::run(const Model& new_model, bool is_lossy) {
  options_.is_lossy = is_lossy;
  // Without a runner it fails here, before inputs of any size are made.
  within(old_model_.path, [] { runner_file(own_folder()); });
  Verification report{.max_error = 0};
  timeable_.clear();
  for (const auto& method : methods_) {
    timeable_.push_back(within(old_model_.path, [&] { return method->run(new_model, report); }));
    if (const std::string why = method->obstacle(); !why.empty())
      throw Uncheckable(old_model_.path, why);
  }
  within(old_model_.path, [&] { check_with_weight_cache(); });
  return report;
}

}  // namespace modelwhy
