// A schema grows only at its ends, and generated accessors skip what they do not know. So a newer
// file is told by a slot past a table's last field, or by a number that its enum or union lacks.

#include "formats/executorch/unknown_parts.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "formats/executorch/scalar_types.h"
#include "scalar_type_generated.h"

namespace modelwhy::executorch {
namespace {

using flatbuffers::Table;
using flatbuffers::TypeTable;
using flatbuffers::voffset_t;

struct Unknown {
  std::string_view what;
  int64_t number;
  std::string path;  // ".values.val"
};

std::optional<Unknown> find_in_table(const Table& table, const TypeTable& type);

bool has_member(const TypeTable& type, int64_t number) {
  if (&type == executorch_flatbuffer::ScalarTypeTypeTable()) return is_scalar_type(number);
  if (type.values == nullptr) return number >= 0 && static_cast<size_t>(number) < type.num_elems;
  return std::count(type.values, type.values + type.num_elems, number) > 0;
}

// The schemas have no structs and no lists of enums or unions, and their enums are bytes or shorts.
std::optional<Unknown> find_in_field(const Table& table, voffset_t slot, flatbuffers::TypeCode code,
                                     const TypeTable& type) {
  if (type.st == flatbuffers::ST_ENUM) {
    const int64_t number =
        code.base_type == flatbuffers::ET_SHORT   ? table.GetField<int16_t>(slot, 0)
        : code.base_type == flatbuffers::ET_UCHAR ? table.GetField<uint8_t>(slot, 0)
                                                  : table.GetField<int8_t>(slot, 0);
    if (has_member(type, number)) return {};
    return Unknown{"value", number};
  }
  if (code.base_type == flatbuffers::ET_UTYPE) {
    const auto tag = table.GetField<uint8_t>(slot, 0);
    if (has_member(type, tag)) return {};
    return Unknown{"value", tag};
  }
  if (type.st == flatbuffers::ST_UNION) {  // its tag is the field before, and is known
    const auto tag = table.GetField<uint8_t>(slot - sizeof(voffset_t), 0);
    if (tag == 0) return {};
    auto found = find_in_table(*table.GetPointer<const Table*>(slot),
                               *type.type_refs[type.type_codes[tag].sequence_ref]());
    if (found) found->path.insert(0, fmt::format(".{}", type.names[tag]));
    return found;
  }
  if (code.is_repeating == 0) return find_in_table(*table.GetPointer<const Table*>(slot), type);
  using Tables = flatbuffers::Vector<flatbuffers::Offset<Table>>;
  for (const Table* item : *table.GetPointer<const Tables*>(slot)) {
    if (auto found = find_in_table(*item, type)) return found;
  }
  return {};
}

std::optional<Unknown> find_in_table(const Table& table, const TypeTable& type) {
  const size_t end = flatbuffers::ReadScalar<voffset_t>(table.GetVTable());
  for (voffset_t field = 0; (field + size_t{2}) * sizeof(voffset_t) < end; ++field) {
    const voffset_t slot = flatbuffers::FieldIndexToOffset(field);
    if (!table.CheckField(slot)) continue;
    if (field >= type.num_elems) return Unknown{"field", field};
    const flatbuffers::TypeCode code = type.type_codes[field];
    if (code.sequence_ref < 0) continue;
    if (auto found = find_in_field(table, slot, code, *type.type_refs[code.sequence_ref]())) {
      found->path.insert(0, fmt::format(".{}", type.names[field]));
      return found;
    }
  }
  return {};
}

}  // namespace

std::string unknown_part(const void* table, const TypeTable& type, std::string_view name) {
  const auto found = find_in_table(*static_cast<const Table*>(table), type);
  return found ? fmt::format("{} {} of {}{}", found->what, found->number, name, found->path) : "";
}

}  // namespace modelwhy::executorch
