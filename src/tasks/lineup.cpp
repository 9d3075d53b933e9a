#include "tasks/lineup.h"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "device/allowance.h"
#include "device/remote/fault.h"
#include "formats/coreml/read/folder.h"
#include "tasks/lineup_steps.h"
#include "tasks/usable_evidence.h"

namespace modelwhy {
namespace {

uint64_t bytes_to_open(const LineupRow& row) {
  if (row.file_bytes) return *row.file_bytes;
  uint64_t bytes = 0;
  const std::string& path = row.options.path;
  failure_of(path, [&] {
    bytes = std::filesystem::is_directory(path) ? coreml::Folder(path).total_bytes()
                                                : std::filesystem::file_size(path);
  });
  return bytes;
}

bool was_read(const LineupRow& row) { return row.explanation.has_value(); }

// A report goes on without evidence that turns out bad. A gate does not.
void explain_row(LineupRow& row, bool may_run, bool is_gate) {
  const auto read = [&](const ModelOptions& options, const std::vector<std::string>& left_out) {
    if (options.path != row.options.path) fail("cannot be read");
    row.explanation = explain(options, may_run);
    row.options.more_paths = options.more_paths;
    row.notes.insert(row.notes.end(), left_out.begin(), left_out.end());
    return std::string();
  };
  if (is_gate) {
    read(row.options, {});
  } else {
    with_usable_evidence(row.options, read);
  }
  describe_row(row);
}

// Returns why the model does not take the user's inputs or shapes, if it can be read without them.
std::string read_row(LineupRow& row, bool may_run, bool is_gate) {
  const auto attempt = [&] {
    row.error = failure_of(row.options.path, [&] { explain_row(row, may_run, is_gate); });
    if (!row.error.empty()) row.explanation.reset();
    return row.error;
  };
  std::string refusal = attempt();
  const InputOptions& inputs = row.options.inputs;
  if (refusal.empty() || is_gate || (!inputs.has_arrays() && inputs.shapes.empty())) return "";
  if (inputs.has_arrays()) row.outputs = OutputChange{.obstacle = refusal};
  row.options.inputs = {};
  if (!attempt().empty()) {
    row.outputs.reset();
    return "";
  }
  if (!row.outputs) row.notes.push_back("shown at its own shapes: " + refusal);
  return refusal;
}

void read_rows(Lineup& lineup, bool may_run) {
  std::vector<std::string> refusals(lineup.rows.size());
  const auto read = [&](LineupRow& row) {
    refusals[&row - lineup.rows.data()] = read_row(row, may_run, lineup.is_check);
  };
  if (may_run) {
    std::ranges::for_each(lineup.rows, read);
  } else {
    for_rows("Reading the models", rows_where(lineup, [](const LineupRow&) { return true; }), read);
  }
  std::erase(refusals, "");
  if (refusals.empty() || std::ssize(refusals) < std::ranges::count_if(lineup.rows, was_read))
    return;
  if (std::ranges::count(refusals, refusals[0]) == std::ssize(refusals)) fail("{}", refusals[0]);
  fail("no model takes these inputs; for {}, {}", std::ranges::find_if(lineup.rows, was_read)->name,
       refusals[0]);
}

// Of a folder's variants, the largest is most likely the one that the others were made from.
void order_rows(const FoundFiles& files, Lineup& lineup) {
  std::vector<size_t> order(lineup.rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) {
    const LineupRow& row = lineup.rows[i];
    return std::tuple(files.models[i].argument, !was_read(row),
                      -static_cast<double>(row.file_bytes.value_or(0)));
  });
  std::vector<LineupRow> rows;
  for (const size_t i : order) rows.push_back(std::move(lineup.rows[i]));
  lineup.rows = std::move(rows);
}

void check_rows(const CheckOptions& options, Lineup& lineup) {
  const auto check = [&](LineupRow& row) {
    row.error =
        failure_of(row.options.path, [&] { row.check = check_budget(row.options, options); });
  };
  // Against a baseline each is timed, and so checked alone. The first verdict shows if there is
  // one.
  std::vector<LineupRow*> rows = rows_where(lineup, was_read);
  auto next = rows.begin();
  for (bool is_alone = true; is_alone && next != rows.end(); ++next) {
    LineupRow& row = **next;
    check(row);
    is_alone = !row.check || row.options.run.device ||
               ((row.check->budget.baseline || row.check->budget.accuracy) && row.options.may_run);
  }
  for_rows("Checking the models", {next, rows.end()}, check);
  const auto blames_budget = [&](const LineupRow* row) {
    return row->error.starts_with(options.budget_path + ':') && row->error == rows[0]->error;
  };
  if (!rows.empty() && std::ranges::all_of(rows, blames_budget)) fail("{}", rows[0]->error);
}

// Only the reference's outputs are kept.
void compare_row_outputs(Lineup& lineup) {
  ModelOutputs expected;
  const auto attempt = [&](LineupRow& row, const std::function<void()>& work) {
    const std::string obstacle = failure_of(row.options.path, work);
    if (!obstacle.empty()) row.outputs = OutputChange{.obstacle = obstacle};
    return obstacle.empty();
  };
  const auto compare_with_reference = [&](LineupRow& row) {
    attempt(row, [&] { row.outputs = change_of_outputs(expected, outputs_of(row.options)); });
  };
  std::vector<LineupRow*> evaluated;
  for (LineupRow* row :
       rows_where(lineup, [](const LineupRow& one) { return was_read(one) && !one.outputs; })) {
    if (!lineup.reference) {
      if (attempt(*row, [&] { expected = outputs_of(row->options); }))
        lineup.reference = row - lineup.rows.data();
    } else if (std::ranges::all_of(row->explanation->methods, [](const Explanation& method) {
                 return method.ops.planning.has_value();
               })) {
      evaluated.push_back(row);
    } else {
      compare_with_reference(*row);
    }
  }
  for_rows("Evaluating Core ML models", evaluated, compare_with_reference);
}

}  // namespace

std::string failure_of(const std::string& path, const std::function<void()>& work) {
  try {
    work();
    return "";
  } catch (const Interrupted&) {
    throw;
  } catch (const DeviceFault&) {
    throw;
  } catch (const std::logic_error&) {
    return "damaged: an op lacks an argument or an axis that it needs";
  } catch (const std::bad_alloc&) {
    return "needs more memory than there is";
  } catch (const std::exception& error) {
    const std::string message = error.what();
    return message.substr(message.starts_with(path + ": ") ? path.size() + 2 : 0);
  }
}

void for_rows(const std::string& task, const std::vector<LineupRow*>& rows,
              const std::function<void(LineupRow&)>& work) {
  // Expanding 4-bit weights to fp32 takes eight times their bytes, though never all at once.
  constexpr uint64_t kMemoryPerByte = 4;
  std::vector<uint64_t> bytes;
  for (const LineupRow* row : rows) bytes.push_back(bytes_to_open(*row));
  in_parallel(task, bytes, memory_for_runner() / kMemoryPerByte, [&](size_t i) { work(*rows[i]); });
}

std::vector<LineupRow*> rows_where(Lineup& lineup,
                                   const std::function<bool(const LineupRow&)>& test) {
  std::vector<LineupRow*> rows;
  for (LineupRow& row : lineup.rows) {
    if (test(row)) rows.push_back(&row);
  }
  return rows;
}

Lineup lineup_of(const FoundFiles& files, const LineupOptions& options) {
  const ModelOptions& model = options.model;
  const std::optional<CheckOptions>& check = options.check;
  if (check && (check->init || check->acceptance) && files.models.size() > 1)
    fail(
        "{} changes the budget for one model, and here are {}; name the one that you ship, then "
        "check all against it",
        check->init ? "--init" : "--accept", files.models.size());
  if (model.wall.ms && files.models.size() > 1)
    fail("--wall splits the time of one model; name it alone");

  Lineup lineup{.was_given_inputs = model.inputs.has_arrays(), .is_check = check.has_value()};
  for (const std::string& name : short_names(files.models)) {
    LineupRow& row = lineup.rows.emplace_back(LineupRow{name, model});
    row.options.path = files.models[lineup.rows.size() - 1].path;
    row.options.data_paths.clear();
    row.options.more_paths.clear();
    row.options.run.needs_sandbox = true;
  }
  give_out_files(files, lineup);
  // One model alone is run as `explain` runs it, op by op.
  const bool may_time = model.may_run && !check;
  const bool is_alone = lineup.rows.size() == 1;
  read_rows(lineup, may_time && is_alone);
  order_rows(files, lineup);
  if (check) check_rows(*check, lineup);
  if (model.may_run && lineup.was_given_inputs && !is_alone) compare_row_outputs(lineup);
  time_rows(lineup, may_time && !is_alone);
  rank_rows(lineup);
  return lineup;
}

}  // namespace modelwhy
