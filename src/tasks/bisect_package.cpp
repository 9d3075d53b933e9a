#include <algorithm>

#include "base/error.h"
#include "base/progress.h"
#include "device/local_place.h"
#include "device/locate.h"
#include "device/mac.h"
#include "formats/coreml/reader.h"
#include "formats/coreml/write/package_files.h"
#include "formats/coreml/write/staged_folder.h"
#include "passes/coreml/excerpt.h"
#include "passes/coreml/repairer.h"
#include "passes/coreml/repairs.h"
#include "tasks/bisect.h"
#include "tasks/coreml_explain.h"
#include "tasks/input_files.h"
#include "tasks/subject.h"

namespace modelwhy {
namespace {

using coreml::StagedFolder;

std::optional<Symptom> symptom_of(const coreml::Program& program, const ModelOptions& options) {
  const auto problem = load_on_mac(program, {options.compute_units, "", options.run});
  if (!problem) return {};
  const char* step = problem->step == coreml::MacStep::Compile ? "compile" : "load";
  return Symptom{problem->timed_out,
                 problem->timed_out
                     ? fmt::format("did not {} in {:g} s", step, options.run.timeout_s)
                     : fmt::format("failed to {}: {}", step, problem->message)};
}

// One function, and the packages that hold some of its ops.
class Excerpts {
 public:
  explicit Excerpts(const Subject& subject)
      : subject_(subject), folder_(coreml::package_at(subject.program.value().path)) {
    const coreml::Package package(folder_);
    const std::vector<std::string> names = package.function_names();
    index_ = std::ranges::find(names, subject.program->graph.name) - names.begin();
    if (package.is_pipeline() || index_ == names.size())
      fail("bisect takes one ML Program, and no pipeline or NeuralNetwork");
    function_ = package.lift(index_, subject.options.inputs.shapes);
    if (!function_.graph.rewrite_obstacle.empty())
      fail("it cannot be cut, because {}", function_.graph.rewrite_obstacle);
    // Only tensors of fixed shapes can cross a cut.
    is_frozen = !subject.options.inputs.shapes.empty() ||
                std::ranges::any_of(function_.graph.inputs, [&](ValueId id) {
                  return !function_.graph[id].sizing.free_axes.empty();
                });
    if (coreml::RegionVerifier checks; is_frozen) coreml::freeze(function_, checks);
    for (size_t i = 0; i < function_.graph.ops.size(); ++i) {
      if (coreml::is_step(function_.graph.ops[i])) all.push_back(i);
    }
    if (all.empty()) fail("it has no ops");
  }

  // The ops that `explain` suspects of a slow load, or else those that it finds refused.
  Suspects likely() const {
    const std::vector<Finding> findings = explain_coreml(subject_).findings;
    auto finding = std::ranges::find(findings, "ane-compile-risk", &Finding::id);
    if (finding == findings.end())
      finding = std::ranges::find(findings, "ane-refused-op", &Finding::id);
    std::set<std::string> names;
    for (const OpId id : finding == findings.end() ? std::vector<OpId>() : finding->ops)
      names.insert(subject_.program->graph.ops[id].name);
    Suspects places;
    std::ranges::copy_if(all, std::back_inserter(places), [&](size_t i) {
      const Op& op = function_.graph.ops[i];
      return names.contains(op.outputs.empty() ? "" : function_.graph[op.outputs[0]].name);
    });
    return places;
  }

  Bisection::Culprit culprit(size_t place) const {
    Bisection::Culprit found = culprit_of(function_.graph, function_.graph.ops[place], "");
    const std::vector<Op>& ops = subject_.program->graph.ops;
    if (const auto op = std::ranges::find(ops, found.name, &Op::name); op != ops.end())
      found.op = fmt::format("#{}", op - ops.begin());
    return found;
  }

  // Returns false if those ops make no valid model.
  bool write(const Suspects& places, bool makes_up_weights, const std::string& path) const {
    coreml::Function excerpt = coreml::excerpt_of(function_, places);
    if (excerpt.graph.outputs.empty()) return false;
    if (makes_up_weights) coreml::make_up_weights(excerpt);
    coreml::Package package(folder_);
    package.keep_only(index_);
    package.store(0, excerpt);
    coreml::save_checked(package, {excerpt}, path);
    return true;
  }

  Suspects all;
  bool is_frozen = false;

 private:
  const Subject& subject_;
  coreml::Folder folder_;
  size_t index_ = 0;
  coreml::Function function_;
};

void narrow_down(const Subject& subject, const std::string& output, Bisection& result) {
  const ModelOptions& options = subject.options;
  const Excerpts excerpts(subject);
  result.ops = excerpts.all.size();
  StagedFolder staged(output, StagedFolder::Holds::Package, input_files(options));
  const Progress progress("Bisecting");
  const auto shows = [&](const Suspects& places, bool makes_up_weights) {
    progress.step(fmt::format("load {}, of {} ops", result.loads + 1, places.size()));
    TempDir scratch;
    const std::string path = scratch.new_path(".mlpackage");
    if (!excerpts.write(places, makes_up_weights, path)) return false;
    ++result.loads;
    const std::optional<Symptom> symptom = symptom_of(coreml::read_program(path, {}), options);
    return symptom && symptom->is_like(result.symptom.value());
  };
  if (excerpts.is_frozen && !shows(excerpts.all, false)) {
    fail(
        "it {}, but not once its shapes are fixed; write it so with `fix --shape`, or bisect it at "
        "another --shape",
        result.symptom.value().text);
  }
  const Suspects culprits =
      find_culprits(excerpts.all, excerpts.likely(),
                    [&](const Suspects& places) { return shows(places, false); });
  result.has_made_up_weights = shows(culprits, true);
  if (!excerpts.write(culprits, result.has_made_up_weights, staged.path()))
    fail("its ops give nothing that a model could return");
  staged.publish();
  result.output = output;
  for (const size_t place : culprits) result.culprits.push_back(excerpts.culprit(place));
  if (result.symptom.value().hangs)
    result.notes.emplace_back(
        "The Neural Engine's compiler may stay busy after a load was given up, and slow the next. "
        "Load the small model once more, later.");
}

void write_parts(const Subject& subject, std::string output, Bisection& result) {
  constexpr size_t kStretches = 8;
  constexpr std::string_view kSuffix = ".mlpackage";
  if (output.ends_with(kSuffix)) output.resize(output.size() - kSuffix.size());
  const Excerpts excerpts(subject);
  const Suspects& all = excerpts.all;
  result.ops = all.size();
  StagedFolder staged(output, StagedFolder::Holds::Parts, input_files(subject.options));
  const auto add = [&](const Suspects& places, const std::string& holds) {
    const std::string name = coreml::part_name(result.parts.size());
    if (excerpts.write(places, true, staged.path() + "/" + name))
      result.parts.push_back({output + "/" + name, holds});
  };
  if (const Suspects likely = excerpts.likely(); !likely.empty())
    add(likely, fmt::format("the suspects, {} in all", likely.size()));
  const size_t count = std::min(kStretches, all.size());
  for (size_t i = 0; i < count; ++i) {
    const Suspects places(all.begin() + static_cast<ptrdiff_t>(all.size() * i / count),
                          all.begin() + static_cast<ptrdiff_t>(all.size() * (i + 1) / count));
    const std::string first = excerpts.culprit(places.front()).op;
    const std::string last = excerpts.culprit(places.back()).op;
    add(places, first == last ? "op " + first : fmt::format("ops {} to {}", first, last));
  }
  if (result.parts.empty()) fail("its ops give nothing that a model could return");
  write_file(staged.path() + "/" + coreml::kLoadingScript,
             {Bytes::map_file(runner_file(own_folder(), "load_parts"))});
  staged.publish();
  result.output = output;
  result.has_made_up_weights = true;
  if (excerpts.is_frozen)
    result.notes.emplace_back("The parts have fixed shapes: the defaults, or those of --shape.");
}

}  // namespace

Bisection bisect_package(const ModelOptions& options, const std::string& output) {
  const std::vector<Subject> functions = open_subjects(options).methods;
  Bisection result{.path = options.path, .method = functions[0].program.value().graph.name};
  within(options.path, [&] {
    try {
      if (!is_mac(options.run)) return write_parts(functions[0], output, result);
      for (const Subject& function : functions) {
        ++result.loads;
        result.symptom = symptom_of(function.program.value(), function.options);
        if (!result.symptom) continue;
        result.method = function.program.value().graph.name;
        return narrow_down(function, output, result);
      }
    } catch (const coreml::Mismatch& mismatch) {
      fail("{}", mismatch.what());
    } catch (const coreml::NotKnown&) {
      fail("an op lacks an argument that it must have");
    }
  });
  if (!result.parts.empty() && functions.size() > 1)
    result.notes.push_back(
        fmt::format("The parts are of the function {}; --method chooses another.", result.method));
  return result;
}

}  // namespace modelwhy
