#include "formats/coreml/read/survey.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/wire_format_lite.h>

#include <unordered_map>
#include <vector>

#include "formats/coreml/read/bounds.h"

namespace modelwhy::coreml {
namespace {

namespace pb = google::protobuf;
using Wire = pb::internal::WireFormatLite;

// An op with its constants is some 60 messages.
constexpr uint64_t kMostMessages = 64 * kMostModelOps;

// A type of message, with what the walk asks of it at hand.
struct Layout {
  struct Field {
    const pb::FieldDescriptor* descriptor = nullptr;
    Layout* message = nullptr;
  };

  const pb::Descriptor* type = nullptr;
  bool is_op = false;
  bool nests = false;
  std::vector<Field> fields;  // by number
};

class Surveyor {
 public:
  explicit Surveyor(const Bytes& data) : in_(data.data(), static_cast<int>(data.size())) {}

  Layout& layout_of(const pb::Descriptor& type) {
    const auto [entry, is_new] = layouts_.try_emplace(&type);
    Layout& layout = entry->second;
    if (!is_new) return layout;
    const std::string_view name = type.name();
    layout.type = &type;
    layout.is_op = name == "Operation" || name == "NeuralNetworkLayer";
    layout.nests = name == "Block" || name == "NeuralNetwork" || name == "Pipeline";
    for (int i = 0; i < type.field_count(); ++i) {
      const auto number = static_cast<size_t>(type.field(i)->number());
      layout.fields.resize(std::max(layout.fields.size(), number + 1));
      layout.fields[number].descriptor = type.field(i);
    }
    return layout;
  }

  // Returns whether the message is sound.
  bool walk(Layout& layout, int depth, int nesting) {
    require_at_most(depth, kDeepestMessage, "messages inside each other");
    require_shallow(nesting, "blocks or pipelines");
    if (layout.is_op) count_op();
    while (in_.BytesUntilLimit() > 0) {
      const uint32_t tag = in_.ReadTag();
      const auto number = static_cast<size_t>(Wire::GetTagFieldNumber(tag));
      if (number < layout.fields.size() && layout.fields[number].descriptor != nullptr) {
        if (!read_field(layout.fields[number], tag, depth, nesting)) return false;
        continue;
      }
      if (!Wire::SkipField(&in_, tag)) return false;
      count_message();
      if (unknown.count++ == 0)
        unknown.first = fmt::format("field {} of {}", number, layout.type->name());
    }
    return true;
  }

  UnknownFields unknown;

 private:
  void count_message() { require_at_most(++messages_, kMostMessages, "protobuf messages"); }

  // An op's type is its first field.
  void count_op() {
    const void* start = nullptr;
    int size = 0;
    in_.GetDirectBufferPointerInline(&start, &size);
    if (std::string_view(static_cast<const char*>(start), size).starts_with("\n\005const")) {
      require_at_most(++constants_, kMostConstants, "constants");
    } else {
      require_at_most(++ops_, kMostModelOps, "ops");
    }
  }

  bool read_enumeration(const pb::EnumDescriptor& type) {
    uint64_t value = 0;
    if (!in_.ReadVarint64(&value)) return false;
    if (type.FindValueByNumber(static_cast<int>(value)) == nullptr && unknown.count++ == 0)
      unknown.first = fmt::format("value {} of {}", value, type.name());
    return true;
  }

  bool read_field(Layout::Field& field, uint32_t tag, int depth, int nesting) {
    const pb::FieldDescriptor& known = *field.descriptor;
    const Wire::WireType form = Wire::GetTagWireType(tag);
    if (form == Wire::WIRETYPE_VARINT && known.enum_type() != nullptr)
      return read_enumeration(*known.enum_type());
    if (field.message == nullptr && known.message_type() != nullptr)
      field.message = &layout_of(*known.message_type());
    const bool is_sized = form == Wire::WIRETYPE_LENGTH_DELIMITED;
    if (is_sized && (field.message != nullptr || known.is_repeated())) count_message();
    if (!is_sized || field.message == nullptr) return Wire::SkipField(&in_, tag);
    int size = 0;
    if (!in_.ReadVarintSizeAsInt(&size) || size > in_.BytesUntilLimit()) return false;
    const auto outer = in_.PushLimit(size);
    const bool is_sound = walk(*field.message, depth + 1, nesting + (field.message->nests ? 1 : 0));
    in_.PopLimit(outer);
    return is_sound;
  }

  pb::io::CodedInputStream in_;
  std::unordered_map<const pb::Descriptor*, Layout> layouts_;
  uint64_t messages_ = 0;
  uint64_t ops_ = 0;
  uint64_t constants_ = 0;
};

}  // namespace

UnknownFields survey(const Bytes& data, const pb::Descriptor& type) {
  Surveyor surveyor(data);
  surveyor.walk(surveyor.layout_of(type), 0, 0);
  return surveyor.unknown;
}

}  // namespace modelwhy::coreml
