#include "formats/coreml/write/package.h"

#include <MIL.pb.h>
#include <Model.pb.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <filesystem>

#include "base/error.h"
#include "formats/coreml/read/fields.h"
#include "formats/coreml/read/newer.h"
#include "formats/coreml/read/package.h"
#include "formats/coreml/read/spec.h"
#include "formats/coreml/write/package_files.h"
#include "formats/coreml/write/proto.h"

namespace modelwhy::coreml {
namespace {

namespace spec = CoreML::Specification;

void find_programs(spec::Model& model, std::vector<spec::Model*>& programs) {
  if (model.has_mlprogram()) return programs.push_back(&model);
  spec::Pipeline* pipeline = nullptr;
  if (model.has_pipeline()) pipeline = model.mutable_pipeline();
  if (model.has_pipelineclassifier())
    pipeline = model.mutable_pipelineclassifier()->mutable_pipeline();
  if (model.has_pipelineregressor())
    pipeline = model.mutable_pipelineregressor()->mutable_pipeline();
  if (pipeline == nullptr) return;
  for (spec::Model& stage : *pipeline->mutable_models()) find_programs(stage, programs);
}

size_t count_in(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != text.npos; at = text.find(part, at + 1)) ++count;
  return count;
}

Bytes serialized(const spec::Model& model) {
  if (model.ByteSizeLong() > INT_MAX) fail("would pass the 2 GB that a protobuf can hold");
  std::vector<uint8_t> data(model.ByteSizeLong());
  {
    google::protobuf::io::ArrayOutputStream array(data.data(), static_cast<int>(data.size()));
    google::protobuf::io::CodedOutputStream stream(&array);
    stream.SetSerializationDeterministic(true);
    model.SerializeWithCachedSizes(&stream);
  }
  return Bytes::of(std::move(data));
}

}  // namespace

struct Package::Contents {
  struct Entry {
    spec::Model* owner;
    std::string name;
    proto::pb::Function* function;
  };

  Folder folder;
  std::string spec_path;
  spec::Model model;
  std::vector<spec::Model*> programs;
  std::vector<Entry> functions;
  std::optional<WeightStore> weights;
  UnknownFields unknown;

  std::string spec_folder() const { return std::filesystem::path(spec_path).parent_path(); }

  // Lets `change` edit the places of all the blobs that the programs refer to.
  template <typename Change>
  auto with_places(Change change) {
    std::vector<proto::pb::Value*> values;
    std::vector<BlobPlace> places;
    for (spec::Model* program : programs) {
      for (proto::pb::Value* value : proto::values_in(*program->mutable_mlprogram())) {
        if (!value->has_blobfilevalue()) continue;
        values.push_back(value);
        places.push_back({value->blobfilevalue().filename(), value->blobfilevalue().offset()});
      }
    }
    auto result = change(places);
    for (size_t i = 0; i < values.size(); ++i) proto::refer_to(places[i], *values[i]);
    return result;
  }
};

Package::Package(Folder folder) : contents_(new Contents{std::move(folder)}) {
  Contents& own = *contents_;
  own.spec_path = spec_path_in(own.folder);
  const Bytes file = within(own.spec_path, [&] {
    Bytes data = own.folder.read(own.spec_path);
    own.unknown = parse_protobuf(data, own.model);
    return data;
  });
  find_programs(own.model, own.programs);
  for (spec::Model* program : own.programs) {
    for (auto& entry : *program->mutable_mlprogram()->mutable_functions())
      own.functions.push_back({program, entry.key(), entry.mutable_value()});
  }
  own.weights = own.with_places([&](const std::vector<BlobPlace>& places) {
    // A field of a newer schema may refer to blobs too.
    const bool has_other_users = count_in(file.text(), kModelPath) > places.size();
    return WeightStore(own.folder.at(own.spec_folder()), places, has_other_users);
  });
}

Package::~Package() = default;

std::vector<std::string> Package::function_names() const {
  std::vector<std::string> names;
  for (const Contents::Entry& entry : contents_->functions) names.push_back(entry.name);
  return names;
}

bool Package::is_pipeline() const { return !contents_->model.has_mlprogram(); }

std::vector<std::string> Package::newer_parts() const {
  return newer_schema_remarks(contents_->model, contents_->unknown);
}

size_t Package::unknown_fields() const { return contents_->unknown.count; }

std::vector<Bytes> Package::blobs() const {
  return contents_->with_places([&](const std::vector<BlobPlace>& places) {
    std::vector<Bytes> all;
    for (const BlobPlace& place : places) {
      const Blob* blob = contents_->weights->find(place);
      all.push_back(blob == nullptr ? Bytes() : blob->data);
    }
    return all;
  });
}

Function Package::lift(size_t index, const std::map<std::string, Ints>& shapes) const {
  const auto& [owner, name, function] = contents_->functions.at(index);
  return proto::lift(name, *function, described_inputs(owner->description(), name), shapes,
                     *contents_->weights);
}

void Package::store(size_t index, const Function& function) {
  const Contents::Entry& entry = contents_->functions.at(index);
  const auto ends = [&] {
    std::vector<std::string> names;
    for (const auto& input : entry.function->inputs()) names.push_back(input.name());
    for (const auto& output : proto::body_of(*entry.function).outputs()) names.push_back(output);
    return names;
  };
  const std::vector<std::string> old_ends = ends();
  proto::store(function, *entry.function, *contents_->weights);
  if (function.is_frozen || ends() != old_ends)
    proto::describe(function, *entry.owner->mutable_description());
}

void Package::keep_only(size_t index) {
  const Contents::Entry kept = contents_->functions.at(index);
  const auto erase_others = [&](auto& entries, auto name_of) {
    for (int i = entries.size(); i-- > 0;) {
      if (std::invoke(name_of, entries[i]) != kept.name) entries.DeleteSubrange(i, 1);
    }
  };
  erase_others(*kept.owner->mutable_mlprogram()->mutable_functions(),
               [](const auto& entry) { return entry.key(); });
  spec::ModelDescription& description = *kept.owner->mutable_description();
  erase_others(*description.mutable_functions(), [](const auto& entry) { return entry.name(); });
  if (!description.functions().empty()) description.set_defaultfunctionname(kept.name);
  contents_->functions = {kept};
}

size_t Package::move_inline_weights() {
  size_t count = 0;
  for (const Contents::Entry& entry : contents_->functions)
    count += proto::move_inline_weights(*entry.function, *contents_->weights);
  return count;
}

size_t Package::merge_duplicate_weights() {
  return contents_->with_places([&](std::vector<BlobPlace>& places) {
    return contents_->weights->eliminate_common_subexpressions(places);
  });
}

void Package::save(const std::string& directory) {
  Contents& own = *contents_;
  const auto weight_files =
      own.with_places([&](std::vector<BlobPlace>& places) { return own.weights->lay_out(places); });
  NewFiles files = {{own.spec_path, {serialized(own.model)}}};
  for (const auto& [path, pieces] : weight_files) files[own.spec_folder() + "/" + path] = pieces;
  write_package(own.folder, std::move(files), directory);
}

}  // namespace modelwhy::coreml
