// An .npz is a zip of .npy files. Each is "\x93NUMPY", two version bytes, the length of a header
// (u16 in version 1, else u32), the header, and the elements:
//   {'descr': '<f4', 'fortran_order': False, 'shape': (1, 80, 64), }

#include "run/npz.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "base/error.h"
#include "base/file_kind.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/zip.h"

namespace modelwhy {
namespace {

std::string_view between(std::string_view header, std::string_view opening, char closing) {
  const size_t start = header.find(opening);
  if (start == std::string_view::npos) fail("is not an array of numbers");
  header.remove_prefix(start + opening.size());
  return header.substr(0, header.find(closing));
}

DType dtype_from(std::string_view descr) {
  using enum DType;
  static const std::map<std::string_view, DType> kTypes = {
      {"|b1", Bool}, {"|i1", I8},  {"<i2", I16}, {"<i4", I32},  {"<i8", I64},
      {"|u1", U8},   {"<u2", U16}, {"<u4", U32}, {"<u8", U64},  {"<f2", F16},
      {"<f4", F32},  {"<f8", F64}, {"<c8", C64}, {"<c16", C128}};
  if (!kTypes.contains(descr))
    fail("has type '{:.40}', which is not a little-endian number", descr);
  return kTypes.at(descr);
}

Value read_npy(const Bytes& file) {
  if (!file.has_at(0, "\x93NUMPY")) fail("is not a NumPy array");
  const bool is_short = file.read<uint8_t>(6, "the version") == 1;
  const uint64_t start = is_short ? 10 : 12;
  const uint64_t length =
      is_short ? file.read<uint16_t>(8, "the header") : file.read<uint32_t>(8, "the header");
  const std::string_view header = file.slice(start, length, "the header").text();

  Value array{.dtype = dtype_from(between(header, "'descr': '", '\''))};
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
  return array;
}

}  // namespace

Values read_npz(const std::string& path) {
  // numpy.savez_compressed shrinks a cache of zeros a thousandfold.
  constexpr uint64_t kAllowance = uint64_t{256} << 20U;
  return within(path, [&] {
    const Bytes file = map_input(path);
    if (!Zip::is_one(file)) fail("is not an .npz file; save the inputs with numpy.savez");
    Zip archive(file, kAllowance);
    Values arrays;
    for (const Zip::Member& member : archive.members()) {
      arrays.push_back(within(member.name, [&] { return read_npy(archive.read(member)); }));
      arrays.back().name = member.name;
    }
    return arrays;
  });
}

}  // namespace modelwhy
