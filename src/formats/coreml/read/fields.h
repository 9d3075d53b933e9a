#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"
#include "formats/coreml/read/survey.h"
#include "ir/tensor_type.h"

namespace google::protobuf {
class Message;
class FieldDescriptor;
}  // namespace google::protobuf

namespace modelwhy::coreml {

// Fills `message`, or fails with the byte offset and the field at which the data goes wrong.
UnknownFields parse_protobuf(const Bytes& data, google::protobuf::Message& message);

// Whether the message, or one inside it, has a field that the schema does not.
bool has_unknown_fields(const google::protobuf::Message& message);

// Reads a protobuf message by field name. The schema has some 160 kinds of layer and three kinds
// of network with the same fields, which tables describe more plainly than generated classes do.
class Fields {
 public:
  explicit Fields(const google::protobuf::Message& message) : message_(&message) {}

  const google::protobuf::Message& message() const { return *message_; }
  std::string type_name() const;
  bool has(const std::string& name) const;
  // The name of the field that is set in a `oneof`, or an empty string.
  std::string choice(const std::string& oneof) const;

  Fields child(const std::string& name) const;
  std::vector<Fields> children(const std::string& name) const;
  // The messages that are set in any field, each with the name of its field.
  std::vector<std::pair<std::string, Fields>> all_children() const;

  // Of a number, flag or enumeration, single or repeated.
  std::vector<double> numbers(const std::string& name) const;
  Ints ints(const std::string& name) const;
  int64_t integer(const std::string& name) const { return ints(name).at(0); }
  bool is_repeated(const std::string& name) const;
  // How many items a repeated field has, or how many bytes a string has.
  int64_t length(const std::string& name) const;

  std::string text(const std::string& name) const;
  std::vector<std::string> texts(const std::string& name) const;

 private:
  const google::protobuf::FieldDescriptor* field(const std::string& name) const;

  const google::protobuf::Message* message_;
};

}  // namespace modelwhy::coreml
