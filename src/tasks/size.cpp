#include "tasks/size.h"

#include <algorithm>
#include <filesystem>

#include "backends/backends.h"
#include "base/error.h"
#include "base/text.h"
#include "base/zip.h"
#include "device/confinement.h"
#include "device/measure.h"
#include "formats/coreml/read/folder.h"
#include "formats/executorch/reader.h"
#include "size/formats.h"
#include "tasks/subject.h"

namespace modelwhy {
namespace {

Bytes mapped_file(const std::string& path) {
  return within(path, [&] { return Bytes::map_file(path); });
}

size::MeasuredMemory measured_memory(const Model& model, const Graph& method, const Values& inputs,
                                     const RunOptions& options) {
  require_weights(model);
  return within(model.path, [&] {
    const auto [idle, added] = measure_memory(program_of(model, method), inputs, options);
    return size::MeasuredMemory{idle + added, idle, options.device != nullptr};
  });
}

void name_size(const Subject& subject, Overview& overview) {
  OpTable none;
  note_size(subject, overview, none);
}

MethodMemory memory_in_pte(const Subject& subject) {
  const Model& model = *subject.pte;
  const Graph& method = *subject.graph;
  MethodMemory result{.overview = overview_of(model, method)};
  name_size(subject, result.overview);
  result.memory = within(model.path, [&] {
    return size::memory_of_method(model, method, subject.program ? &*subject.program : nullptr);
  });
  if (!model.missing_data.empty()) {
    result.overview.remarks.push_back(
        fmt::format("The file's bytes leave out {} in a .ptd; give it with --data.",
                    count_of(model.missing_data.size(), "weight")));
  }
  if (!subject.options.may_run || subject.program) return result;
  const Values inputs = example_inputs(model, method, subject.options.inputs);
  try {
    result.memory.measured = measured_memory(model, method, inputs, as_in_an_app(subject.options));
  } catch (const Error& error) {
    result.not_run = error.what();
  }
  result.overview.unconfined = why_runs_were_unconfined();
  return result;
}

SizeAccount account_for_pte(const ModelOptions& options) {
  size::Ledger ledger;
  const Bytes file = mapped_file(options.path);
  ledger.add_file(options.path, file);
  std::vector<Bytes> data_files;
  for (const std::string& path : options.data_paths)
    ledger.add_file(path, data_files.emplace_back(mapped_file(path)));
  const auto model = std::make_shared<const Model>(open_backends(
      executorch::read_pte(options.path, file, options.data_paths, data_files), data_files));
  const Subjects subjects = open_subjects(model, options);
  within(options.path, [&] { size::label_pte(ledger, *model, file, data_files); });
  SizeAccount account;
  account.file = std::move(ledger).close();
  for (const Subject& subject : subjects.methods) account.methods.push_back(memory_in_pte(subject));
  return account;
}

size::Files files_in(const coreml::Folder& folder) {
  size::Files files;
  for (const std::string& path : folder.list())
    files[path] = within(path, [&] { return folder.read(path); });
  return files;
}

MethodMemory memory_in_coreml(const Subject& subject) {
  const coreml::Program& program = subject.program.value();
  MethodMemory result{.overview = {.path = subject.options.path,
                                   .format = program.format,
                                   .file_bytes = program.file_bytes,
                                   .method = program.graph.name,
                                   .signature = program.graph.signature(),
                                   .methods = program.functions,
                                   .remarks = program.remarks}};
  name_size(subject, result.overview);
  result.memory = within(subject.options.path, [&] { return size::memory_of_program(program); });
  return result;
}

SizeAccount account_for_coreml(ModelOptions options) {
  const std::string& path = options.path;
  options.more_paths.clear();
  SizeAccount account;
  for (const Subject& subject : open_subjects(options).methods)
    account.methods.push_back(memory_in_coreml(subject));
  within(path, [&] {
    size::Files files;
    if (std::filesystem::is_directory(path)) {
      files = files_in(coreml::Folder(path));
    } else if (const Bytes file = Bytes::map_file(path); Zip::is_one(file)) {
      files = files_in(coreml::Folder::of_zip(file));
      for (MethodMemory& method : account.methods)
        method.overview.remarks.emplace_back(
            "The bytes are those of the archive's files, unzipped.");
    } else {
      files[std::filesystem::path(path).filename()] = file;
    }
    size::Ledger ledger;
    for (const auto& [name, file] : files) ledger.add_file(name, file);
    size::label_coreml(ledger, files);
    account.file = std::move(ledger).close();
  });
  return account;
}

std::string summary_of(const size::FileAccount& file, const std::vector<MethodMemory>& methods) {
  const size::Memory& memory = methods[0].memory;
  const std::string whose = methods.size() > 1 ? " of " + methods[0].overview.method : "";
  constexpr double kNotableShare = 0.01;
  const auto bytes = [](auto count) { return format_bytes(static_cast<double>(count)); };
  const auto share_of = [&](size::PartKind kind) {
    return static_cast<double>(file.bytes_of(kind)) / static_cast<double>(file.bytes);
  };
  std::string text =
      fmt::format("Weights are {} of the {} on disk",
                  format_share(share_of(size::PartKind::Weights)), bytes(file.bytes));
  if (const double share = share_of(size::PartKind::Delegate); share >= kNotableShare)
    text += fmt::format(", and the data of delegates that are not read, with their weights, {}",
                        format_share(share));
  if (const double share = share_of(size::PartKind::Duplicates); share >= kNotableShare)
    text += fmt::format(", and further copies of them {}", format_share(share));
  if (memory.measured) {
    text += fmt::format(". A run{} here took {} of memory", whose,
                        bytes(memory.measured->peak_bytes - memory.measured->runtime_bytes));
  } else {
    text += fmt::format(". A run{} is predicted to take {} of memory", whose,
                        bytes(memory.total_bytes()));
  }
  if (methods.size() > 1) text += ", the most of any method";
  if (memory.parts.empty()) return text + ".";
  return fmt::format("{}; the largest part is {}.", text, memory.parts[0].name);
}

}  // namespace

SizeAccount account_for_size(const ModelOptions& options) {
  require_model(options.path);
  SizeAccount account =
      is_coreml_model(options.path) ? account_for_coreml(options) : account_for_pte(options);
  static_cast<MethodMemory&>(account) = account.methods[0];
  const bool are_measured = std::ranges::all_of(account.methods, [](const MethodMemory& method) {
    return method.memory.measured.has_value();
  });
  std::ranges::stable_sort(account.methods, std::greater(), [&](const MethodMemory& method) {
    const auto& measured = method.memory.measured;
    return are_measured && measured ? measured->peak_bytes - measured->runtime_bytes
                                    : method.memory.total_bytes();
  });
  account.summary = summary_of(account.file, account.methods);
  return account;
}

}  // namespace modelwhy
