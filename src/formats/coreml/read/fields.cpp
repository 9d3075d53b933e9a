#include "formats/coreml/read/fields.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/message.h>
#include <google/protobuf/unknown_field_set.h>
#include <google/protobuf/wire_format_lite.h>
#if GOOGLE_PROTOBUF_VERSION < 4022000
#include <google/protobuf/stubs/logging.h>
#else
#include <absl/log/globals.h>
#endif

#include <algorithm>
#include <climits>
#include <cmath>
#include <map>

#include "base/error.h"

namespace modelwhy::coreml {
namespace {

namespace pb = google::protobuf;

// The library would print a line of its own for a string that is not UTF-8.
void silence_protobuf() {
#if GOOGLE_PROTOBUF_VERSION < 4022000
  pb::SetLogHandler(nullptr);
#else
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
#endif
}

bool is_utf8(const std::string& text) {
  using Wire = pb::internal::WireFormatLite;
  return Wire::VerifyUtf8String(text.data(), static_cast<int>(text.size()), Wire::PARSE, "");
}

// The library says only that parsing failed. This walks the wire format again to say where.
class DamageFinder {
 public:
  explicit DamageFinder(const Bytes& data)
      : in_(data.data(), static_cast<int>(data.size())), size_(static_cast<int>(data.size())) {}

  void check(const pb::Descriptor& type, int64_t end, const std::string& path, int depth) {
    std::map<int, int> counts;
    while (in_.CurrentPosition() < end) {
      const int start = in_.CurrentPosition();
      const uint32_t tag = in_.ReadTag();
      const pb::FieldDescriptor* field = type.FindFieldByNumber(static_cast<int>(tag >> 3U));
      std::string place = path;
      if (field != nullptr) place += fmt::format(".{}", field->name());
      if (field != nullptr && field->is_repeated()) {
        place += fmt::format("[{}]", counts[field->number()]++);
      }
      const bool is_sound = tag >> 3U != 0 && depth <= kDeepestMessage &&
                            skip_value(tag & 7U, field, place, depth) &&
                            in_.CurrentPosition() <= end;
      if (is_sound) continue;
      if (in_.CurrentPosition() >= size_) fail("cut off at byte {}, in {}", size_, place);
      fail("damaged at byte {}, in {}", start, place);
    }
  }

 private:
  bool skip_value(uint32_t wire_type, const pb::FieldDescriptor* field, const std::string& place,
                  int depth) {
    enum : uint8_t { Varint = 0, Fixed64 = 1, Sized = 2, Fixed32 = 5 };
    uint64_t number = 0;
    if (wire_type == Fixed64 || wire_type == Fixed32) return in_.Skip(wire_type == Fixed64 ? 8 : 4);
    if ((wire_type != Varint && wire_type != Sized) || !in_.ReadVarint64(&number)) return false;
    if (wire_type == Varint) return true;
    if (number > INT_MAX) return false;
    const int size = static_cast<int>(number);
    if (field != nullptr && field->message_type() != nullptr) {
      check(*field->message_type(), int64_t{in_.CurrentPosition()} + size, place, depth + 1);
      return true;
    }
    if (field == nullptr || field->type() != pb::FieldDescriptor::TYPE_STRING) {
      return in_.Skip(size);
    }
    std::string text;
    return size <= size_ - in_.CurrentPosition() ? in_.ReadString(&text, size) && is_utf8(text)
                                                 : in_.Skip(size);
  }

  pb::io::CodedInputStream in_;
  int size_;
};

}  // namespace

UnknownFields parse_protobuf(const Bytes& data, pb::Message& message) {
  if (data.size() >= INT_MAX) fail("is larger than the 2 GB that a protobuf can hold");
  const pb::Descriptor& type = *message.GetDescriptor();
  UnknownFields unknown = survey(data, type);
  silence_protobuf();
  pb::io::CodedInputStream in(data.data(), static_cast<int>(data.size()));
  in.SetRecursionLimit(kDeepestMessage + 1);
  if (message.ParseFromCodedStream(&in) && in.ConsumedEntireMessage()) return unknown;
  DamageFinder(data).check(type, static_cast<int64_t>(data.size()), std::string(type.name()), 0);
  fail("damaged in a packed list of numbers");
}

bool has_unknown_fields(const pb::Message& message) {
  return !message.GetReflection()->GetUnknownFields(message).empty() ||
         std::ranges::any_of(Fields(message).all_children(), [](const auto& child) {
           return has_unknown_fields(child.second.message());
         });
}

const pb::FieldDescriptor* Fields::field(const std::string& name) const {
  const pb::FieldDescriptor* found = message_->GetDescriptor()->FindFieldByName(name);
  if (found == nullptr) fail("{} has no field '{}'", type_name(), name);
  return found;
}

std::string Fields::type_name() const { return std::string(message_->GetDescriptor()->name()); }

bool Fields::is_repeated(const std::string& name) const { return field(name)->is_repeated(); }

bool Fields::has(const std::string& name) const {
  return is_repeated(name) ? length(name) > 0
                           : message_->GetReflection()->HasField(*message_, field(name));
}

std::string Fields::choice(const std::string& oneof) const {
  const pb::FieldDescriptor* chosen = message_->GetReflection()->GetOneofFieldDescriptor(
      *message_, message_->GetDescriptor()->FindOneofByName(oneof));
  return chosen == nullptr ? "" : std::string(chosen->name());
}

Fields Fields::child(const std::string& name) const {
  return Fields(message_->GetReflection()->GetMessage(*message_, field(name)));
}

std::vector<Fields> Fields::children(const std::string& name) const {
  if (!is_repeated(name)) return {child(name)};
  std::vector<Fields> items;
  for (int i = 0; i < length(name); ++i) {
    items.emplace_back(message_->GetReflection()->GetRepeatedMessage(*message_, field(name), i));
  }
  return items;
}

std::vector<std::pair<std::string, Fields>> Fields::all_children() const {
  std::vector<const pb::FieldDescriptor*> present;
  message_->GetReflection()->ListFields(*message_, &present);
  std::vector<std::pair<std::string, Fields>> items;
  for (const pb::FieldDescriptor* found : present) {
    if (found->message_type() == nullptr || found->is_map()) continue;
    const std::string name(found->name());
    for (const Fields& item : children(name)) items.emplace_back(name, item);
  }
  return items;
}

std::vector<double> Fields::numbers(const std::string& name) const {
  const pb::FieldDescriptor* found = field(name);
  const pb::Reflection& reader = *message_->GetReflection();
  std::vector<double> values;
  const auto read = [&](auto get, auto get_repeated) {
    if (!found->is_repeated())
      values.push_back(static_cast<double>((reader.*get)(*message_, found)));
    for (int i = 0; found->is_repeated() && i < reader.FieldSize(*message_, found); ++i) {
      values.push_back(static_cast<double>((reader.*get_repeated)(*message_, found, i)));
    }
  };
  using Field = pb::FieldDescriptor;
  using Get = pb::Reflection;
  // clang-format off
  switch (found->cpp_type()) {
    case Field::CPPTYPE_INT32: read(&Get::GetInt32, &Get::GetRepeatedInt32); break;
    case Field::CPPTYPE_INT64: read(&Get::GetInt64, &Get::GetRepeatedInt64); break;
    case Field::CPPTYPE_UINT32: read(&Get::GetUInt32, &Get::GetRepeatedUInt32); break;
    case Field::CPPTYPE_UINT64: read(&Get::GetUInt64, &Get::GetRepeatedUInt64); break;
    case Field::CPPTYPE_FLOAT: read(&Get::GetFloat, &Get::GetRepeatedFloat); break;
    case Field::CPPTYPE_BOOL: read(&Get::GetBool, &Get::GetRepeatedBool); break;
    case Field::CPPTYPE_ENUM: read(&Get::GetEnumValue, &Get::GetRepeatedEnumValue); break;
    default: fail("{}.{} is not a number", type_name(), name);
  }
  // clang-format on
  return values;
}

Ints Fields::ints(const std::string& name) const {
  Ints values;
  for (const double number : numbers(name)) {
    values.push_back(std::llround(std::clamp<double>(number, INT32_MIN, INT32_MAX)));
  }
  return values;
}

int64_t Fields::length(const std::string& name) const {
  const pb::Reflection& reader = *message_->GetReflection();
  if (is_repeated(name)) return reader.FieldSize(*message_, field(name));
  std::string scratch;
  return std::ssize(reader.GetStringReference(*message_, field(name), &scratch));
}

std::string Fields::text(const std::string& name) const {
  return message_->GetReflection()->GetString(*message_, field(name));
}

std::vector<std::string> Fields::texts(const std::string& name) const {
  std::vector<std::string> items(length(name));
  for (int i = 0; i < std::ssize(items); ++i) {
    items[i] = message_->GetReflection()->GetRepeatedString(*message_, field(name), i);
  }
  return items;
}

}  // namespace modelwhy::coreml
