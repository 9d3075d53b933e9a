// An .npz is a zip of .npy files. Each is "\x93NUMPY", two version bytes, the length of a header
// (u16 in version 1, else u32), the header, and the elements:
//   {'descr': '<f4', 'fortran_order': False, 'shape': (1, 80, 64), }

#include "run/npz.h"

#include <zip.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "base/error.h"
#include "base/text.h"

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
      {"|b1", Bool}, {"|i1", I8},  {"<i2", I16}, {"<i4", I32}, {"<i8", I64}, {"|u1", U8},
      {"<u2", U16},  {"<u4", U32}, {"<u8", U64}, {"<f2", F16}, {"<f4", F32}, {"<f8", F64}};
  if (!kTypes.contains(descr)) fail("has type '{}', which is not a little-endian number", descr);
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
  for (const std::string& item : split(between(header, "'shape': (", ')'), ',')) {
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

Bytes read_entry(zip_t* archive, zip_uint64_t index) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(zip_fopen_index(archive, index, 0),
                                                                 zip_fclose);
  if (!entry) fail("{}", zip_strerror(archive));
  std::vector<uint8_t> contents;
  std::array<uint8_t, 1 << 16> buffer{};
  while (const zip_int64_t count = zip_fread(entry.get(), buffer.data(), buffer.size())) {
    if (count < 0) fail("{}", zip_file_strerror(entry.get()));
    contents.insert(contents.end(), buffer.begin(), buffer.begin() + count);
  }
  return Bytes::of(std::move(contents));
}

}  // namespace

Values read_npz(const std::string& path) {
  return within(path, [&] {
    Bytes::map_file(path);  // for its messages about missing and empty files
    const std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
        zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard);
    if (!archive) fail("is not an .npz file; save the inputs with numpy.savez");
    Values arrays;
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
      const std::string name = zip_get_name(archive.get(), i, 0);
      arrays.push_back(within(name, [&] { return read_npy(read_entry(archive.get(), i)); }));
      arrays.back().name = name;
    }
    return arrays;
  });
}

}  // namespace modelwhy
