// Runs named passes on a graph and prints the result; see CONTRIBUTING.md.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "device/inputs.h"
#include "device/npz.h"
#include "evaluate/plain.h"
#include "fit/fitter.h"
#include "formats/executorch/pointer_tables.h"
#include "formats/executorch/reader.h"
#include "formats/executorch/writer.h"
#include "ir/text/text.h"
#include "llm/decoders.h"
#include "passes/lossy.h"
#include "passes/pipeline.h"
#include "quantize/quantizer.h"
#include "verify/exact.h"

namespace modelwhy {
namespace {

struct Request {
  std::string path;
  std::string method;
  std::string output;
  std::string inputs;
  std::string form;
  int64_t bands = 3;
  std::vector<std::string> passes;
  passes::Options options;
  std::vector<std::string> allowed;
};

Graph graph_in(const Request& request) {
  const Bytes file = Bytes::map_file(request.path);
  if (executorch::is_pte(file))
    return executorch::read_pte(request.path, file, {}).method(request.method);
  return within(request.path, [&] { return parse_graph(file.text()); });
}

// Result N goes beside the inputs, with ".N.npy" after their name.
void evaluate(const Graph& graph, const std::string& path) {
  const Values inputs = example_inputs({.methods = {graph}}, graph, {.npz_path = path});
  for (size_t number = 0; const Value& result : exact_results(graph, inputs))
    write_npy(fmt::format("{}.{}.npy", path, number++), plain_tensor(result, DType::F64));
}

// Every layer gets the coarsest precision that needs no samples.
passes::Outcome narrow(Graph& graph, const std::string& pass, int runtime_minor) {
  const quantize::Quantizer quantizer({graph}, {nullptr},
                                      {.int8 = pass == "int8",
                                       .int4 = pass == "int4",
                                       .fp16 = pass == "fp16",
                                       .fp16_weights = pass == "fp16-weights",
                                       .runtime_minor = runtime_minor});
  quantize::Assignment assignment;
  for (const quantize::Layer& layer : quantizer.layers()) assignment.push_back(layer.ladder[0]);
  const size_t count =
      assignment.size() - std::ranges::count(assignment, quantize::Precision::Float);
  if (count == 0) return {};
  graph = quantizer.build(0, assignment);
  return {{{pass, "", count}}};
}

// Whatever they save: each longest run that can be goes into bands, or all tables become transient.
passes::Outcome save_memory(Graph& graph, const Request& request) {
  const fit::Fitter fitter(graph, default_target());
  const std::vector<Op>& ops = fitter.graph().ops;
  fit::Scheme scheme = fitter.plain();
  if (request.passes[0] == "tables") {
    for (OpId id = 0; id < std::ssize(ops); ++id) {
      if (executorch::may_have_transient_table(ops[id]) &&
          executorch::table_bytes(fitter.graph(), ops[id]) > 0)
        scheme.transient_tables.insert(id);
    }
  } else if (std::ranges::none_of(ops, &Op::is_control_flow)) {
    const std::vector<fit::Run> runs = fit::runs_of(fitter.graph(), default_target(), 0);
    scheme.steps.clear();
    for (OpId first = 0; first < std::ssize(ops); first = scheme.steps.back().run.end) {
      fit::Step& step =
          scheme.steps.emplace_back(*std::ranges::find(runs, first, &fit::Run::first));
      for (const fit::Run& run : runs) {
        if (run.first == first && run.axis && run.end > (step.run.axis ? step.run.end : first))
          step = {run, request.bands};
      }
    }
    if (std::ranges::count(scheme.steps, request.bands, &fit::Step::bands) == 0) return {};
  }
  passes::Outcome outcome{fitter.passes_in(scheme)};
  if (!outcome.passes.empty()) graph = fit::built(fitter.graph(), scheme);
  return outcome;
}

passes::Outcome repair_decoder(Graph& graph, passes::Options options, bool widens) {
  options.allow_methods = widens;
  Model model{.methods = {graph}};
  passes::run_passes(model.methods[0], options, std::vector<std::string>{"in-place"});
  const llm::DecoderRepairs repairs = llm::repair_decoders(model, {{}}, options, {});
  for (const std::string& note : repairs.notes)
    fmt::print("// {} declined it: {}\n", widens ? "prefill" : "filled-cache", note);
  if (!repairs.passes[0].empty()) graph = model.methods[0];
  return {repairs.passes[0]};
}

passes::Outcome apply(Graph& graph, const Request& request, const passes::Plan& plan) {
  if (request.passes.size() == 1 &&
      std::ranges::count(passes::kLossyPasses, request.passes[0], &passes::PassInfo::name) > 0)
    return narrow(graph, request.passes[0], request.options.runtime_minor);
  if (request.passes.size() == 1 && (request.passes[0] == "bands" || request.passes[0] == "tables"))
    return save_memory(graph, request);
  passes::Options options = request.options;
  options.plan = plan;
  options.allow_kernels = std::ranges::count(request.allowed, "kernels") > 0;
  options.allow_padding = std::ranges::count(request.allowed, "padding") > 0;
  if (request.passes.size() == 1 &&
      (request.passes[0] == "filled-cache" || request.passes[0] == "prefill"))
    return repair_decoder(graph, options, request.passes[0] == "prefill");
  if (request.passes != std::vector<std::string>{"all"})
    return passes::run_passes(graph, options, request.passes);

  return passes::simplify(graph, options);
}

// Takes the form wherever it is offered.
passes::Plan plan_for(Graph graph, const Request& request) {
  passes::Plan plan;
  if (request.form.empty()) return plan;
  for (const passes::Offer& offer : apply(graph, request, {}).ledger.offers) {
    if (std::ranges::count(offer.forms, request.form, &passes::Form::name) > 0)
      plan[offer.point] = request.form;
  }
  return plan;
}

int run(const Request& request) {
  Graph graph = graph_in(request);
  const passes::Outcome outcome = apply(graph, request, plan_for(graph, request));
  fmt::print("{}", to_text(graph));
  for (const passes::PassResult& pass : outcome.passes)
    fmt::print("// {} changed {}\n", pass.name, pass.count);
  for (const auto& [op, refusal] : outcome.ledger.refusals)
    fmt::print("// {} declined op {}: {}\n", refusal.pass, op, refusal.reason);
  for (const passes::Offer& offer : outcome.ledger.offers) {
    for (const passes::Form& form : offer.forms)
      fmt::print("// op {}, {}: {} offers {}\n", offer.point.site, offer.point.layer, offer.pass,
                 form.name);
  }
  for (const std::string& fault : outcome.ledger.faults) fmt::print(stderr, "bug: {}\n", fault);
  if (!request.inputs.empty()) evaluate(graph, request.inputs);
  if (!request.output.empty())
    executorch::write_pte({.methods = {std::move(graph)}}, request.output);
  return outcome.ledger.faults.empty() ? 0 : 1;
}

}  // namespace
}  // namespace modelwhy

int main(int argc, char** argv) try {
  modelwhy::Request request;
  CLI::App app("Runs passes on a graph, and prints the result");
  app.add_option("file", request.path, "A graph as text, or a .pte")->required();
  app.add_option("--passes", request.passes, "Their names in order, or all")->delimiter(',');
  app.add_option("--form", request.form, "To take wherever a pass offers it");
  app.add_option("--bands", request.bands, "How many, for the pass of that name")
      ->check(CLI::Range(2, 99));
  app.add_option("--allow", request.allowed, "kernels or padding")->delimiter(',');
  app.add_option("--method", request.method, "Of a .pte");
  app.add_option("--runtime-minor", request.options.runtime_minor, "Use what ExecuTorch 1.N has");
  app.add_option("-o", request.output, "Also write the result as a .pte");
  app.add_option("--evaluate", request.inputs,
                 "Evaluate the result in double precision on an .npz");
  CLI11_PARSE(app, argc, argv);
  return modelwhy::run(request);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
