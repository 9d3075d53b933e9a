// An .npz is a zip of .npy files. Each is "\x93NUMPY", two version bytes, the length of a header
// (u16 in version 1, else u32), the header, and the elements:
//   {'descr': '<f4', 'fortran_order': False, 'shape': (1, 80, 64), }

#include "device/npz.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "base/error.h"
#include "base/file_kind.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/zip.h"

namespace modelwhy {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

std::string_view between(std::string_view header, std::string_view opening, char closing) {
  const size_t start = header.find(opening);
  if (start == std::string_view::npos) fail("is not an array of numbers");
  header.remove_prefix(start + opening.size());
  return header.substr(0, header.find(closing));
}

const std::map<std::string_view, DType> kNumpyTypes = {
    {"b1", DType::Bool}, {"i1", DType::I8},   {"i2", DType::I16}, {"i4", DType::I32},
    {"i8", DType::I64},  {"u1", DType::U8},   {"u2", DType::U16}, {"u4", DType::U32},
    {"u8", DType::U64},  {"f2", DType::F16},  {"f4", DType::F32}, {"f8", DType::F64},
    {"c8", DType::C64},  {"c16", DType::C128}};

// The first character is the byte order.
DType dtype_from(std::string_view descr) {
  if (descr == "|O") {
    fail(
        "holds pickled Python objects, such as a dict or a list of unlike arrays; save each array "
        "on its own, as in numpy.savez(path, *arrays) or numpy.savez(path, **named)");
  }
  const auto found = kNumpyTypes.find(descr.substr(descr.empty() ? 0 : 1));
  if (found == kNumpyTypes.end())
    fail("has type '{:.40}', which is no number that models take", descr);
  return found->second;
}

Bytes with_bytes_swapped(const Value& array) {
  std::vector<uint8_t> bytes(array.data.data(), array.data.data() + array.data.size());
  const int width = bits_of(part_type(array.dtype)) / 8;
  for (auto number = bytes.begin(); number != bytes.end(); number += width)
    std::reverse(number, number + width);
  return Bytes::of(std::move(bytes));
}

Value read_npy(const Bytes& file) {
  if (!file.has_at(0, kNpyMagic)) fail("is not a NumPy array");
  const bool is_short = file.read<uint8_t>(6, "the version") == 1;
  const uint64_t start = is_short ? 10 : 12;
  const uint64_t length =
      is_short ? file.read<uint16_t>(8, "the header") : file.read<uint32_t>(8, "the header");
  const std::string_view header = file.slice(start, length, "the header").text();

  const std::string_view descr = between(header, "'descr': '", '\'');
  Value array{.dtype = dtype_from(descr)};
  const std::string_view shape = between(header, "'shape': (", ')');
  require_within_limit(std::ranges::count(shape, ',') + 1, kHighestRank, "axes");
  for (const std::string& item : split(shape, ',')) {
    const size_t digits = std::min(item.find_first_not_of(' '), item.size());
    int64_t size = -1;
    std::from_chars(item.data() + digits, item.data() + item.size(), size);
    array.shape.push_back(size);
  }
  if (between(header, "'fortran_order': ", ',') == "True") {
    array.dim_order = identity_order(array.rank());
    std::ranges::reverse(array.dim_order);
    std::ranges::reverse(array.shape);
  }
  array.data = file.slice(start + length, array.bytes(), "the elements");
  if (descr.starts_with('>')) array.data = with_bytes_swapped(array);
  return array;
}

// What is said of these kinds elsewhere is about models.
void refuse_other_tensors(const Bytes& file) {
  const std::string verdict = verdict_on(file).value_or("");
  for (const char* kind : {"torch.save", "safetensors", "pickle"}) {
    if (verdict.find(kind) == std::string::npos) continue;
    fail("is a {} file; save the inputs with numpy.savez(path, *[t.numpy() for t in tensors])",
         kind);
  }
  if (const auto foreign = foreign_verdict(file)) fail("{}", *foreign);
}

bool holds_arrays(const Bytes& file) {
  return Zip::is_one(file) && std::ranges::all_of(Zip(file).members(), [](const Zip::Member& one) {
           return one.name.ends_with(".npy");
         });
}

}  // namespace

Values read_npz(const std::string& path) {
  // numpy.savez_compressed shrinks a cache of zeros a thousandfold.
  constexpr uint64_t kAllowance = uint64_t{256} << 20U;
  return within(path, [&] {
    require_target(path);
    const Bytes file = Bytes::map_file(path);
    if (file.has_at(0, kNpyMagic)) {
      Value array = read_npy(file);
      array.name = "arr_0";
      return Values{array};
    }
    if (!holds_arrays(file)) refuse_other_tensors(file);
    if (!Zip::is_one(file)) fail("is not an .npz or .npy file; save the inputs with numpy.savez");
    Zip archive(file, kAllowance);
    Values arrays;
    for (const Zip::Member& member : archive.members()) {
      arrays.push_back(within(member.name, [&] { return read_npy(archive.read(member)); }));
      arrays.back().name = member.name;
    }
    return arrays;
  });
}

void write_npy(const std::string& path, const Value& array) {
  const auto type = std::ranges::find_if(
      kNumpyTypes, [&](const auto& entry) { return entry.second == array.dtype; });
  if (type == kNumpyTypes.end()) fail("NumPy has no type {}", name_of(array.dtype));
  std::string shape;
  for (const int64_t size : array.shape) shape += fmt::format("{},", size);
  const std::string header = fmt::format(
      "{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}\n", type->first, shape);
  const std::vector<uint16_t> version_and_length = {1, static_cast<uint16_t>(header.size())};
  write_file(path, {Bytes::copy(kNpyMagic.data(), kNpyMagic.size()), Bytes::of(version_and_length),
                    Bytes::copy(header.data(), header.size()), array.data});
}

}  // namespace modelwhy
