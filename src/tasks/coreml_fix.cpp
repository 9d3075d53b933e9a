#include "tasks/coreml_fix.h"

#include <algorithm>
#include <filesystem>
#include <new>

#include "base/error.h"
#include "base/no_room.h"
#include "base/text.h"
#include "device/coreml_inputs.h"
#include "formats/coreml/node.h"
#include "formats/coreml/read/package.h"
#include "formats/coreml/reader.h"
#include "formats/coreml/write/package_files.h"
#include "formats/coreml/write/staged_folder.h"
#include "passes/coreml/split.h"
#include "tasks/coreml_compression.h"
#include "tasks/coreml_outcome.h"
#include "tasks/input_files.h"
#include "tasks/subject.h"

namespace modelwhy {
namespace {

using coreml::Folder;
using coreml::StagedFolder;

constexpr std::string_view kPackageSuffix = ".mlpackage";

void note_links_left_out(const Folder& package, const std::string& copy, Repair& repair) {
  constexpr size_t kMostNamed = 5;
  std::vector<std::string> links = package.links_out();
  std::erase_if(links, [&](const std::string& link) {
    return std::filesystem::exists(std::filesystem::path(copy) / link);
  });
  if (links.empty()) return;
  const std::string count = count_of(links.size(), "link");
  if (links.size() > kMostNamed) {
    links.resize(kMostNamed);
    links.emplace_back("...");
  }
  repair.notes.push_back(
      fmt::format("Left out {} to what is outside the package and no part of the model: {}.", count,
                  join(links, ", ")));
}

bool compresses(const FixOptions& options) {
  const passes::Skip& skip = options.passes.skip;
  return (options.lossy.int8 && !skip.has("int8")) || (options.lossy.int4 && !skip.has("int4"));
}

void require_repairable(const coreml::Program& program, const ModelOptions& model_options,
                        const FixOptions& options) {
  if (std::ranges::any_of(program.stages, &coreml::Stage::is_compiled))
    fail(
        "is compiled, and only Core ML can write that form; give fix the .mlpackage that it was "
        "compiled from");
  if (!program.has(coreml::Form::Program)) {
    fail(
        "is a NeuralNetwork, and fix repairs ML Programs; give it the .mlpackage from "
        "ct.convert(..., convert_to=\"mlprogram\")");
  }
  if (options.lossy.fp16_weights)
    fail("--allow fp16-weights is for a .pte; for Core ML there is --allow fp16");
  if (!compresses(options) && (!options.pins.empty() || options.has_named_limit()))
    fail("for Core ML, --pin and a --tolerance with a name go with --allow int8 or int4");
  if (compresses(options) && program.stages.size() > 1)
    fail("is a pipeline, and --allow int8 and int4 take one model");
  if (options.passes.embed_data || !model_options.data_paths.empty())
    fail("{} is for a .pte, and this is a Core ML model",
         options.passes.embed_data ? "--allow embed-data" : "--data");
  if (options.passes.runtime_minor != 0)
    fail("--runtime is for a .pte, and this is a Core ML model");
  const bool freezes = !model_options.inputs.shapes.empty();
  if (program.stages.size() > 1 && (freezes || options.parts > 1))
    fail("is a pipeline, and {} takes one model; give it a stage on its own",
         freezes ? "--shape" : "--split");
  if (program.functions.size() > 1 && options.parts > 1)
    fail("has {} functions, and --split takes a model with one", program.functions.size());
}

std::vector<CoreMLRepair::Part> write_parts(const Folder& whole, size_t count,
                                            const std::string& directory) {
  const coreml::Package package(whole);
  if (package.is_pipeline())
    fail("is a pipeline, and --split takes one model; give it a stage on its own");
  if (package.unknown_fields() > 0)
    fail("has fields newer than modelwhy knows, so --split cannot tell which part they belong to");
  coreml::Function uncut = package.lift(0);
  if (!uncut.graph.rewrite_obstacle.empty())
    fail("--split cannot cut the model, because {}", uncut.graph.rewrite_obstacle);
  std::vector<CoreMLRepair::Part> parts;
  for (const coreml::Function& function : coreml::split_function(std::move(uncut), count)) {
    const std::string name = coreml::part_name(parts.size());
    const std::string path = directory + "/" + name;
    coreml::Package copy(whole);
    copy.store(0, function);
    coreml::save_checked(copy, {function}, path);
    const Graph& graph = function.graph;
    CoreMLRepair::Part part{name,
                            graph.ops.size() - std::ranges::count(graph.ops, "const", &Op::type),
                            Folder(path).total_bytes()};
    for (const ValueId id : graph.inputs) part.inputs.push_back(graph[id].name);
    for (const ValueId id : graph.outputs) part.outputs.push_back(graph[id].name);
    parts.push_back(std::move(part));
  }
  return parts;
}

// The parts go in a folder, which must not pass for a package itself.
std::string output_of(const FixOptions& options) {
  std::string path = options.output;
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  if (options.parts > 1 && path.ends_with(kPackageSuffix))
    path.resize(path.size() - kPackageSuffix.size());
  return path;
}

void add_notes(const std::vector<Subject>& functions, const ModelOptions& model_options,
               const FixOptions& options, Repair& repair) {
  const auto ran = [&](std::string_view pass) {
    return std::ranges::count(repair.passes, pass, &passes::PassResult::name) > 0;
  };
  for (const Subject& function : functions) {
    if (!ran("freeze") || function.options.inputs.shapes.empty()) continue;
    const coreml::Program& program = function.program.value();
    std::vector<std::string> shapes;
    for (const coreml::Input& input : program.stages[0].inputs) {
      if (!input.is_state) shapes.push_back(input.name + "=" + coreml::format_shape(input.shape));
    }
    const bool has_others = program.functions.size() > 1;
    repair.notes.push_back(fmt::format(
        "{} takes only {}.{}",
        has_others ? "Function " + program.graph.name + " now" : "The new model",
        join(shapes, ", "), has_others ? " --method chooses another function to freeze." : ""));
  }
  const size_t notably_larger = repair.before.file_bytes + repair.before.file_bytes / 20;
  if (ran("wide-layers") && repair.after.file_bytes > notably_larger) {
    repair.notes.emplace_back(
        "The package grew, since another op still needs the whole weight of a layer that was "
        "split. --skip wide-layers avoids that.");
  }
  if (ran("fp16") && !model_options.inputs.has_arrays())
    repair.notes.emplace_back(
        "fp16 was checked on random inputs. Real ones may overflow where those did not; give some "
        "with --inputs.");
  if (options.parts == 1 && !repair.output.ends_with(kPackageSuffix))
    repair.notes.push_back(fmt::format("{} is a package. Core ML wants its name to end in {}.",
                                       repair.output, kPackageSuffix));
}

// A frozen function takes less than it did, so a shape that suits the main one freezes no other.
ModelOptions with_shapes_for_main_function(ModelOptions options) {
  if (options.inputs.shapes.empty()) return options;
  const Subject main = open_subject(options);
  const coreml::Program& program = main.program.value();
  for (const auto& [name, shape] : main.options.inputs.shapes) {
    if (program.functions.size() > 1 && options.inputs.shapes.erase(name) > 0)
      options.inputs.shapes[program.graph.name + ":" + name] = shape;
  }
  return options;
}

}  // namespace

coreml::RepairOptions coreml_options(const ModelOptions& model_options, const FixOptions& options) {
  return {.skip = options.passes.skip,
          .chip = chip_for(model_options),
          .units = coreml::compute_units(model_options.compute_units).value_or(coreml::kAllDevices),
          .allow_fp16 = options.lossy.fp16,
          .choices = options.coreml_choices,
          .tolerance = options.tolerance};
}

void run_coreml_repair(const std::string& path, const std::function<void()>& action) {
  try {
    within(path, action);
  } catch (const coreml::Mismatch& mismatch) {
    throw CheckFailed(fmt::format(
        "{}: the repair failed its check, so nothing was written: {} (see --tolerance and --skip)",
        path, mismatch.what()));
  } catch (const coreml::NotKnown&) {
    fail("{}: an op lacks an argument that it must have", path);
  } catch (const std::bad_alloc&) {
    fail("{}: is too large to repair in the memory that there is", path);
  }
}

Repair fix_package(const ModelOptions& given, const FixOptions& options) {
  const std::string& path = given.path;
  const bool splits = options.parts > 1;
  const ModelOptions model_options = with_shapes_for_main_function(given);
  const bool has_inputs = given.inputs.has_arrays() || !given.inputs.shapes.empty();
  const std::vector<Subject> functions =
      has_inputs ? open_subjects(model_options).methods : std::vector{open_subject(model_options)};
  const coreml::Program& program = functions[0].program.value();
  within(path, [&] { require_repairable(program, model_options, options); });
  Repair repair{.output = output_of(options),
                .before = {.file_bytes = program.file_bytes},
                .check = {.is_whole = false}};
  StagedFolder staged(repair.output,
                      splits ? StagedFolder::Holds::Parts : StagedFolder::Holds::Package,
                      input_files(model_options));

  coreml::RepairOptions wanted = coreml_options(model_options, options);
  std::map<std::string, Calls> samples;
  for (const std::string& name : program.functions) samples[name];
  for (const Subject& function : functions) {
    const InputOptions& own = function.options.inputs;
    const coreml::Program& sized = function.program.value();
    wanted.inputs[sized.graph.name] = {
        own.shapes,
        own.has_arrays() ? coreml_arrays(sized, own.npz_path, Arrays::ForSomeInputs) : Values()};
    samples[sized.graph.name] =
        own.has_arrays() && compresses(options) ? coreml_samples(sized, own.npz_path) : Calls();
  }
  Compressor compressor(model_options, options, std::move(samples));
  if (compresses(options))
    wanted.compress = [&](coreml::Function& function) { return compressor.compress(function); };
  coreml::Repairer repairer(std::move(wanted));
  std::vector<CoreMLRepair::Part> parts;
  const auto write = [&] {
    const Folder package = coreml::package_at(path);
    const std::string whole = splits ? staged.scratch("whole") : staged.path();
    repair.changed = repairer.repair(package, whole);
    if (splits)
      parts = write_parts(repair.changed ? Folder(whole) : package, options.parts, staged.path());
    repair.changed |= splits;
    if (!repair.changed) coreml::write_package(package, {}, whole);
    note_links_left_out(package, splits ? staged.path() + "/" + parts.at(0).path : whole, repair);
  };
  try {
    run_coreml_repair(path, write);
  } catch (const NoRoom& full) {
    throw NoRoom(staged.in_terms_of_destination(full.what()));
  }

  repair.passes = repairer.passes();
  if (compresses(options)) within(path, [&] { compressor.report(repair); });
  if (splits)
    repair.passes.push_back({"split", "packages, cut where the fewest bytes cross", parts.size()});
  if (!repair.changed) {
    repair.unchanged_because =
        repairer.left_out().empty() ? "no repair applies to it" : "no repair passed its check";
  }
  repair.after.file_bytes = Folder(staged.path()).total_bytes();
  CoreMLRepair& result = add_results(repairer, path, repair);
  add_facts(path, model_options, FixedFile::Before, result);
  ModelOptions after = model_options;
  if (splits) after.inputs = {};
  if (!splits) add_facts(staged.path(), after, FixedFile::After, result);
  for (CoreMLRepair::Part& part : parts) {
    add_facts(staged.path() + "/" + part.path, after, FixedFile::After, result);
    part.path = repair.output + "/" + part.path;
  }
  result.parts = std::move(parts);
  result.changed = repair.changed;
  if (!options.tune) keep_unproved_findings(repair, result);
  add_notes(functions, model_options, options, repair);
  staged.publish();
  return repair;
}

}  // namespace modelwhy
