// A parsed protobuf forgets where its fields stood, so this walks the wire format under the schema.

#include <MIL.pb.h>
#include <Model.pb.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <climits>

#include "base/error.h"
#include "base/text.h"
#include "formats/coreml/read/fields.h"
#include "size/formats.h"

namespace modelwhy::size {
namespace {

namespace pb = CoreML::Specification;
namespace milspec = pb::MILSpec;
using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using Wire = google::protobuf::internal::WireFormatLite;

// Shorter literals are axes, strides and the like, and belong to the graph.
constexpr size_t kLeastInlineBytes = 64;

// A message, or the contents of a string or of a packed list.
struct Span {
  Bytes data;
  const FieldDescriptor* field = nullptr;
  const Descriptor* type = nullptr;

  std::vector<Span> children() const {
    std::vector<Span> spans;
    if (type == nullptr || data.size() > INT_MAX) return spans;
    google::protobuf::io::CodedInputStream in(data.data(), static_cast<int>(data.size()));
    while (const uint32_t tag = in.ReadTag()) {
      const FieldDescriptor* known = type->FindFieldByNumber(Wire::GetTagFieldNumber(tag));
      uint32_t length = 0;
      if (known == nullptr || Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED) {
        if (!Wire::SkipField(&in, tag)) break;
      } else if (in.ReadVarint32(&length)) {
        spans.push_back({data.slice(in.CurrentPosition(), length, known->name()), known,
                         known->message_type()});
        if (!in.Skip(static_cast<int>(length))) break;
      }
    }
    return spans;
  }

  // The first field of this name, or an empty span.
  Span operator[](std::string_view name) const {
    for (const Span& child : children()) {
      if (child.field->name() == name) return child;
    }
    return {};
  }

  template <typename Message>
  Message parsed() const {
    Message message;
    if (!message.ParseFromArray(data.data(), static_cast<int>(data.size())))
      fail("damaged: a {} cannot be read", Message::descriptor()->name());
    return message;
  }
};

// "FLOAT16" gives "f16".
std::string short_name(milspec::DataType dtype) {
  std::string name = milspec::DataType_Name(dtype);
  for (const auto& [theirs, ours] : {std::pair("FLOAT", "F"), {"UINT", "U"}, {"INT", "I"}}) {
    if (const size_t at = name.find(theirs); at != std::string::npos)
      name.replace(at, std::strlen(theirs), ours);
  }
  return lower_case(name);
}

class SpecWalker {
 public:
  explicit SpecWalker(Ledger& ledger) : ledger_(ledger) {}

  // `name` is that of the layer or op that holds the message.
  void walk(const Span& message, std::string_view name) {
    if (message.type == pb::WeightParams::descriptor()) return add_layer_weight(message, name);
    if (message.type == milspec::Value::descriptor()) return add_value(message, name);
    if (message.type == pb::ModelDescription::descriptor())
      return ledger_.label(message.data, PartKind::Metadata, "metadata");
    if (message.type == pb::NeuralNetworkLayer::descriptor()) name = message["name"].data.text();
    if (message.type == milspec::Operation::descriptor())
      name = message["outputs"]["name"].data.text();
    for (const Span& child : message.children()) {
      if (child.type != nullptr) walk(child, name);
    }
  }

  std::vector<BlobReference> references;

 private:
  void add_layer_weight(const Span& weight, std::string_view name) {
    const Span quantization = weight["quantization"];
    const uint64_t bits = quantization.parsed<pb::QuantizationParams>().numberofbits();
    const std::pair<const char*, std::string> forms[] = {
        {"floatValue", "f32"},
        {"float16Value", "f16"},
        {"int8RawValue", "i8"},
        {"rawValue", fmt::format("u{}", bits == 0 ? 8 : bits)}};
    for (const auto& [field, dtype] : forms)
      ledger_.add_weight({weight[field].data, dtype, {}, std::string(name)});
    ledger_.label(quantization.data, PartKind::Weights, "weight scales");
  }

  void add_value(const Span& value, std::string_view name) {
    const Span blob = value["blobFileValue"];
    const std::vector<Span> lists = value["immediateValue"]["tensor"].children();
    const Bytes data = lists.empty() ? Bytes() : lists[0]["values"].data;
    if (blob.type == nullptr && data.size() < kLeastInlineBytes) return;
    const auto type = value["type"]["tensorType"].parsed<milspec::TensorType>();
    if (type.datatype() == milspec::STRING) return;
    Weight weight{data, short_name(type.datatype()), {}, std::string(name)};
    for (const milspec::Dimension& size : type.dimensions())
      weight.shape.push_back(static_cast<int64_t>(size.constant().size()));
    if (blob.type == nullptr) return ledger_.add_weight(std::move(weight));
    const auto place = blob.parsed<milspec::Value::BlobFileValue>();
    references.push_back({place.filename(), place.offset(), std::move(weight)});
  }

  Ledger& ledger_;
};

}  // namespace

std::vector<BlobReference> label_spec(Ledger& ledger, const Bytes& file) {
  const Span model{file, nullptr, pb::Model::descriptor()};
  pb::Model parsed;
  coreml::parse_protobuf(file, parsed);  // which also bounds the depth of the walk
  SpecWalker walker(ledger);
  walker.walk(model, "");
  return std::move(walker.references);
}

}  // namespace modelwhy::size
