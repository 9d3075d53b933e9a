#include "tasks/anatomy.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "backends/backends.h"
#include "base/error.h"
#include "formats/executorch/reader.h"
#include "tasks/subject.h"

namespace modelwhy {
namespace {

// An op without a row, such as a view, passes its own sources on.
std::vector<std::vector<size_t>> sources_in(const Graph& graph, const OpTable& table) {
  std::vector<std::optional<size_t>> row_of(graph.ops.size());
  for (size_t row = table.rows.size(); row-- > 0;) {
    const auto op = static_cast<size_t>(table.rows[row].op);
    if (op < row_of.size()) row_of[op] = row;
  }
  std::vector<std::vector<size_t>> sources(table.rows.size());
  std::vector<std::set<size_t>> makers(graph.values.size());
  for (size_t id = 0; id < graph.ops.size(); ++id) {
    std::set<size_t> rows;
    for (const ValueId input : graph.ops[id].inputs)
      rows.insert(makers.at(input).begin(), makers.at(input).end());
    if (const auto row = row_of[id]) {
      sources[*row].assign(rows.begin(), rows.end());
      rows = {*row};
    }
    for (const ValueId output : graph.ops[id].outputs) makers.at(output) = rows;
  }
  return sources;
}

std::vector<std::vector<size::Range>> weights_in(const Bytes& file, const Graph& graph,
                                                 const OpTable& table) {
  const Dataflow flow(graph);
  std::vector<std::vector<size::Range>> weights(table.rows.size());
  for (size_t row = 0; row < table.rows.size(); ++row) {
    const auto op = static_cast<size_t>(table.rows[row].op);
    if (op >= graph.ops.size()) continue;
    for (const ValueId input : graph.ops[op].inputs) {
      const Bytes& data = graph[flow.root(input)].data;
      if (data.empty() || std::less()(data.data(), file.data()) ||
          !std::less()(data.data(), file.data() + file.size()))
        continue;
      weights[row].push_back({static_cast<uint64_t>(data.data() - file.data()), data.size()});
    }
  }
  return weights;
}

// Finds what each op reads. False if the file holds no graph.
bool trace_ops(const ModelOptions& options, const OpTable& ops, Anatomy& anatomy) {
  const Bytes file =
      std::filesystem::is_directory(options.path) ? Bytes() : Bytes::map_file(options.path);
  if (!executorch::is_pte(file)) {
    const std::optional<coreml::Program> program = open_subject(options).program;
    if (program) anatomy.sources = sources_in(program->graph, ops);
    return program.has_value();
  }
  const auto model = std::make_shared<const Model>(
      open_backends(executorch::read_pte(options.path, file, options.data_paths)));
  const Subject subject = std::move(open_subjects(model, options).methods[0]);
  const Graph& graph = subject.program ? subject.program->graph : *subject.graph;
  anatomy.sources = sources_in(graph, ops);
  anatomy.weights = weights_in(file, graph, ops);
  return true;
}

// A recording may list several rows for one op: the events inside a closed delegate.
std::vector<size::LivePoint> live_by_row(const std::vector<size::LivePoint>& points,
                                         const OpTable& table) {
  std::vector<size::LivePoint> live;
  size_t used = 0;
  for (size_t row = 0; row < table.rows.size(); ++row) {
    if (row == 0 || table.rows[row].op != table.rows[row - 1].op) ++used;
    if (used > points.size()) return {};
    live.push_back(points[used - 1]);
  }
  if (used < points.size()) live.clear();
  return live;
}

// The report's size may come from an ETRecord's names or a saved profile, which are not read again.
InputOptions inputs_at(const Overview& overview) {
  InputOptions inputs;
  if (!overview.size || overview.size->source != InputSize::Source::Given) return inputs;
  for (const InputSize::Input& input : overview.size->inputs) {
    if (std::ranges::any_of(input.shape, [](int64_t size) { return size < 0; })) continue;
    const bool is_pte = overview.format == "ExecuTorch";
    inputs.shapes[is_pte ? std::to_string(input.position) : input.name] = input.shape;
  }
  return inputs;
}

}  // namespace

Anatomy anatomy_of(const Overview& overview, const OpTable& ops, const ModelOptions& options) {
  const ModelOptions model{.path = overview.path,
                           .data_paths = options.data_paths,
                           .method = overview.methods.size() > 1 ? overview.method : "",
                           .inputs = inputs_at(overview),
                           .may_run = false};
  Anatomy anatomy;
  try {
    if (!trace_ops(model, ops, anatomy))
      return {.missing = "A recording holds no graph; give the model too."};
    SizeAccount& size = anatomy.size.emplace(account_for_size(model));
    const bool is_unknown = overview.size && overview.size->source == InputSize::Source::Unknown;
    if (size.overview.signature == overview.signature && !is_unknown) {
      anatomy.live = live_by_row(size.memory.live, ops);
    } else {
      size.memory = {};
      anatomy.missing = "For the memory at these shapes, run `modelwhy size` with --shape.";
    }
  } catch (const Error& error) {
    anatomy.missing = error.what();
  }
  return anatomy;
}

}  // namespace modelwhy
