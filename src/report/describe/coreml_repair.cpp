#include <fmt/format.h>

#include <array>
#include <utility>

#include "base/text.h"
#include "report/describe/repair_words.h"
#include "report/describe/subject.h"

namespace modelwhy {
namespace {

// "30 ops (28 ane, 2 cpu), 1 switch"
std::string placement_of(const CoreMLFacts& facts) {
  std::vector<std::string> devices;
  for (const auto& [device, count] : facts.ops_by_device)
    devices.push_back(count == facts.ops ? "all " + device : fmt::format("{} {}", count, device));
  return fmt::format(
      "{} ({}){}", count_of(facts.ops, "op"), join(devices, ", "),
      facts.switches > 0 ? ", " + count_of(facts.switches, "switch", "switches") : "");
}

// For each finding that is more than a note, its severity before and after.
std::vector<std::string> finding_changes(const CoreMLRepair::Function& repair) {
  std::vector<std::string> ids;
  std::map<std::string, std::array<std::string_view, 2>> severities;
  for (const int side : {0, 1}) {
    for (const auto& [id, severity] : (side == 0 ? repair.before : repair.after).findings) {
      if (severity == Severity::Note) continue;
      const auto [entry, is_new] = severities.insert({id, {"none", "none"}});
      if (is_new) ids.push_back(id);
      entry->second[side] = name_of(severity);
    }
  }
  for (std::string& id : ids)
    id = fmt::format("{}: {} -> {}", id, severities[id][0], severities[id][1]);
  return ids;
}

std::string outputs_of(const CoreMLRepair& repair) {
  const std::string regions = repair.checked_regions == 0
                                  ? "the whole function"
                                  : count_of(repair.checked_regions, "changed region") +
                                        (repair.is_checked_whole ? " and the whole function" : "");
  if (repair.checked_regions == 0 && !repair.is_checked_whole)
    return "no arithmetic changed; ops and weights read back bit for bit";
  if (repair.max_error == 0)
    return fmt::format("the same bits in {}, by the reference evaluator", regions);
  return fmt::format("largest error {:.1e} (limit {:.0e}){}, by the reference evaluator",
                     repair.max_error, repair.tolerance,
                     repair.is_checked_whole ? " in " + regions : "");
}

std::string first_few(std::vector<std::string> names) {
  constexpr size_t kMostNamed = 3;
  const size_t count = names.size();
  if (count <= kMostNamed) return join(names, ", ");
  names.resize(kMostNamed - 1);
  return fmt::format("{} and {} more", join(names, ", "), count - names.size());
}

void add_trials(Blocks& blocks, const CoreMLRepair& coreml) {
  Table table{.title = "Trials",
              .header = {"form", "compute units", "first load", "cached load", "call", ""},
              .alignment = "llrrrl",
              .caption = fmt::format("Measured on {}. A package cannot store its compute units, so "
                                     "load it with those of the row that was kept.",
                                     coreml.machine)};
  const auto add_row = [&](const CoreMLRepair::Trial& trial, const std::string& form) {
    const auto time = [&](double ms) { return trial.problem.empty() ? format_ms(ms) : ""; };
    table.rows.push_back({form, trial.units, time(trial.first_load_ms), time(trial.cached_load_ms),
                          time(trial.call_ms),
                          trial.is_kept && trial.problem.empty() ? "kept" : trial.problem});
  };
  if (coreml.original) add_row(*coreml.original, "the old file");
  for (const CoreMLRepair::Trial& trial : coreml.trials)
    add_row(trial, trial.passes.empty() ? "default" : join(trial.passes, " + "));
  blocks.add(std::move(table));
}

void add_chain(Blocks& blocks, const Repair& repair) {
  Table parts{
      .title = "Parts", .header = {"part", "ops", "size", "takes", "gives"}, .alignment = "lrrll"};
  for (const CoreMLRepair::Part& part : repair.coreml->parts) {
    parts.rows.push_back({part.path.substr(repair.output.size() + 1), std::to_string(part.ops),
                          format_bytes(static_cast<double>(part.file_bytes)),
                          first_few(part.inputs), first_few(part.outputs)});
  }
  blocks.add(parts);
  blocks.add(Code{
      "Run the parts in order. Each takes its inputs, by name, from yours and from the outputs "
      "before it:",
      {fmt::format("parts = [ct.models.MLModel(f\"{{folder}}/part-{{n}}.mlpackage\") for n in "
                   "range(1, {})]",
                   parts.rows.size() + 1),
       "values = dict(inputs)", "for part in parts:",
       "    values.update(part.predict({name: values[name] for name in "
       "part.input_description}))"}});
}

}  // namespace

void add_coreml_changes(Blocks& blocks, const Repair& repair) {
  const CoreMLRepair& coreml = *repair.coreml;
  Rows rows = {
      {repair.is_rebuilt ? "Core ML" : "Outputs", repair.precisions && !repair.is_rebuilt
                                                      ? "before compression, " + outputs_of(coreml)
                                                      : outputs_of(coreml)}};
  std::vector<CoreMLRepair::Function> functions = coreml.other_functions;
  functions.insert(functions.begin(), {coreml.function, coreml.before, coreml.after});
  std::erase_if(functions, [](const auto& function) { return function.before.ops == 0; });
  const auto named = [&](const CoreMLRepair::Function& function, const std::string& text) {
    return coreml.other_functions.empty() ? text : fmt::format("in {}, {}", function.name, text);
  };
  const char* label = "Predicted";
  for (const CoreMLRepair::Function& function : functions) {
    rows.push_back(
        {std::exchange(label, ""),
         named(function, placement_of(function.before) + " -> " + placement_of(function.after))});
  }
  label = "Findings";
  for (const CoreMLRepair::Function& function : functions) {
    for (const std::string& change : finding_changes(function))
      rows.push_back({std::exchange(label, ""), named(function, change)});
  }
  blocks.add(Table{.title = "Core ML", .rows = std::move(rows), .alignment = "ll"});
}

void add_coreml_leftovers(Blocks& blocks, const Repair& repair) {
  if (!repair.coreml->trials.empty()) add_trials(blocks, *repair.coreml);
  constexpr size_t kMostUncured = 6;
  const auto& uncured = repair.coreml->uncured;
  for (const auto& one : std::span(uncured).first(std::min(uncured.size(), kMostUncured))) {
    blocks.say(fmt::format("The Neural Engine still refuses {}{} ({}): {}.", one.refusal,
                           repair.coreml->other_functions.empty() ? "" : " in " + one.function,
                           first_few(one.ops), one.reason));
  }
  if (uncured.size() > kMostUncured)
    blocks.say(fmt::format("--json has {} more such causes.", uncured.size() - kMostUncured));
  for (const CoreMLRepair::LeftAlone& left : repair.coreml->left_alone) {
    blocks.say(fmt::format("Pass {} left {} alone ({}), as it could not be checked: {}.", left.pass,
                           count_of(left.ops.size(), "op"), first_few(left.ops), left.reason),
               Tone::Warning);
  }
}

void add_coreml_steps(Blocks& blocks, const Repair& repair) {
  if (!repair.coreml->parts.empty()) add_chain(blocks, repair);
  if (repair.coreml->original) return;
  blocks.add(Code{repair.coreml->trials.empty() ? "Core ML was not run, so no gain is known. To "
                                                  "measure it, add --on ssh://MAC, or on a Mac:"
                                                : "To time it against the old file:",
                  measuring_commands(repair)});
}

std::vector<std::string> measuring_commands(const Repair& repair) {
  const auto profile = [](const std::string& path, const std::string& name) {
    return fmt::format("modelwhy profile {} --json > {}.json", shell_path(path), name);
  };
  std::vector<std::string> commands = {profile(repair.coreml->input, "before")};
  for (const CoreMLRepair::Part& part : repair.coreml->parts)
    commands.push_back(profile(part.path, fmt::format("part-{}", commands.size())));
  if (commands.size() == 1)
    commands.insert(commands.end(),
                    {profile(repair.output, "after"), "modelwhy compare before.json after.json"});
  return commands;
}

}  // namespace modelwhy
