#include "base/file_kind.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <span>

#include "base/error.h"
#include "base/text.h"
#include "base/zip.h"

namespace modelwhy {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;
using Verdict = std::optional<std::string>;

struct Signature {
  size_t offset;
  std::string_view magic;
  std::string_view verdict;
};

constexpr std::string_view kUtf16 = "is text in UTF-16; save it as UTF-8";

constexpr Signature kForeign[] = {
    {4, "TFL3", "is a TensorFlow Lite model, which modelwhy does not read"},
    {4, "NPTG",
     "is the graph of an ExecuTorch native package (.ptn), which modelwhy does not read"},
    {0, "ML\xEFR",
     "is MLIR bytecode, such as the main.mlirb of a Core AI model, which modelwhy does not read"},
    {0, "GGUF", "is a GGUF model, which modelwhy does not read"},
    {0, "\x89HDF", "is an HDF5 file, such as a Keras model, which modelwhy does not read"},
    // The header's length has 8 bytes.
    {4, "\0\0\0\0{\""sv, "is a safetensors file of weights, not an exported model"},
    {0, "\x80\x02\x8A\x0A\x6C\xFC\x9C\x46",
     "is a PyTorch checkpoint (torch.save); export the model to a .pte or to Core ML"},
    {0, "\xFF\xFE", kUtf16},
    {0, "\xFE\xFF", kUtf16},
    {0, "\x1F\x8B\x08", "is compressed with gzip; unpack it first"},
    {0, "\xFD\x37zXZ", "is compressed with xz; unpack it first"},
    {0, "7z\xBC\xAF\x27\x1C", "is a 7-Zip archive; unpack it first"},
    {257, "ustar\0"sv, "is a tar archive; unpack it first"},
    {257, "ustar  \0"sv, "is a tar archive; unpack it first"},
    {0, "\0\x05\x16\x07\0\x02\0\0"sv,
     "holds only macOS's notes on a file; give the file whose name lacks the '._'"},
};

// Of kinds that some command or flag takes.
constexpr Signature kMisplaced[] = {
    {4, "ET12", "is an ExecuTorch model (.pte)"},
    {4, "FT01", "is a .ptd file of weights; give its .pte as the model, and this with --data"},
    {8, "ED00", "is an ETDump, not a model; `explain`, `ops` and `compare` read it"},
    {4, "BP0", "is a bundled program; give the .pte that it was made from"},
    {0, "\x93NUMPY", "is a NumPy array; give it with --inputs"},
};

Verdict match(const Bytes& file, std::span<const Signature> signatures) {
  for (const Signature& one : signatures) {
    if (file.has_at(one.offset, one.magic)) return std::string(one.verdict);
  }
  return std::nullopt;
}

std::string_view from_first_word(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

Verdict of_download(const Bytes& file) {
  constexpr size_t kSniffed = 4096;
  std::string start(from_first_word(without_byte_order_mark(file.text().substr(0, kSniffed))));
  if (start.find('\0') != std::string::npos) return std::nullopt;
  start = lower_case(start);
  if (start.starts_with("version https://git-lfs"))
    return "is a Git LFS pointer; run `git lfs pull` to get the file";
  const bool is_markup = start.starts_with("<!") || start.starts_with("<?xml");
  for (const std::string_view tag : {"<!doctype html", "<html>", "<html ", "<head>", "<error>"}) {
    // A frame of a stack may be spelled like a tag, and a flame graph may hold some.
    if (start.starts_with(tag) || (is_markup && start.find(tag) < start.find("<svg")))
      return "is a web page; the download did not give the file";
  }
  return std::nullopt;
}

// A protobuf has no magic number. ONNX writes its version (field 1), then any of its producer and
// the like (2 to 6), then its graph (7). Core ML has no fields from 3 to 9.
bool is_onnx(const Bytes& file) {
  size_t at = 0;
  const auto varint = [&] {
    uint64_t value = 0;
    for (unsigned shift = 0; at < file.size() && shift < 64; shift += 7) {
      const uint64_t byte = file.data()[at++];
      value |= (byte & 0x7FU) << shift;
      if (byte < 0x80) break;
    }
    return value;
  };
  for (uint64_t last = 0; at < file.size();) {
    const uint64_t tag = varint();
    const uint64_t field = tag >> 3U;
    const bool is_number = field == 1 || field == 5;
    if (field <= last || field > 7 || (last == 0 && field != 1)) return false;
    if ((tag & 7U) != (is_number ? 0 : 2)) return false;
    if (field == 7) return true;
    const uint64_t length = varint();
    if (!is_number) at += std::min<uint64_t>(length, file.size() - at);
    last = field;
  }
  return false;
}

// PyTorch's archives hold one folder, of any name.
Verdict of_pytorch(const Zip& zip) {
  const auto has = [&](std::string_view name) {
    return std::ranges::any_of(zip.members(), [&](const Zip::Member& member) {
      return std::string_view(member.name).substr(member.name.find('/') + 1) == name;
    });
  };
  const char* kind = has("archive_format") || has("serialized_exported_program.json")
                         ? "a PyTorch exported program (.pt2)"
                     : has("constants.pkl") ? "a PyTorch TorchScript model"
                     : has("data.pkl")      ? "a PyTorch checkpoint (torch.save)"
                                            : nullptr;
  if (kind == nullptr) return std::nullopt;
  return fmt::format("is {}; export the model to a .pte or to Core ML", kind);
}

constexpr std::string_view kCoreAi =
    "Core AI model (.aimodel), which modelwhy does not read; it reads Core ML models and .pte "
    "files";
constexpr std::string_view kCoreAiProgram = "main.mlirb";

Verdict of_archive(const Zip& zip) {
  // exir/_serialize/_ptn.py fixes the names of its members.
  if (zip.find("program.ptg") != nullptr) {
    return "is an ExecuTorch native package (.ptn, from `to_native`), which modelwhy does not "
           "read; "
           "export a .pte with `to_edge_transform_and_lower`";
  }
  const auto is_core_ai = [](const Zip::Member& member) {
    return fs::path(member.name).filename() == kCoreAiProgram;
  };
  if (std::ranges::any_of(zip.members(), is_core_ai))
    return fmt::format("is a zip of a {}", kCoreAi);
  return of_pytorch(zip);
}

Verdict of_contents(const Bytes& file) {
  if (file.empty()) return "is empty";
  if (match(file, kMisplaced)) return std::nullopt;  // an ETDump begins with its size: any bytes
  if (Verdict verdict = match(file, kForeign)) return verdict;
  if (is_onnx(file)) return "is an ONNX model, which modelwhy does not read";
  return of_download(file);
}

std::string of_zip(Zip zip) {
  constexpr size_t kMostLookedAt = 100;
  constexpr size_t kSniffed = 4096;
  const std::vector<Zip::Member>& members = zip.members();
  if (members.empty()) return "is an empty zip archive";
  if (zip.find("ETRECORD_V0") != nullptr) return "is an ETRecord; `explain` and `ops` read it";
  if (std::ranges::all_of(members, [](const auto& one) { return one.name.ends_with(".npy"); }))
    return "is an .npz file of arrays; give it with --inputs";
  Verdict inner;
  for (size_t i = 0; i < std::min(members.size(), kMostLookedAt); ++i) {
    const Bytes start = zip.read_start(members[i], kSniffed);
    if (start.has_at(4, "ET12"))
      return fmt::format("is a zip of the model {}; unzip it first, as the runtime would need",
                         members[i].name);
    if (members.size() == 1) inner = of_contents(start);
  }
  if (inner) return fmt::format("is a zip of {}, which {}", members[0].name, *inner);
  return fmt::format(
      "is a zip archive of {}{} with no exported model in it; unzip it and name one file",
      members[0].name, members.size() == 1 ? "" : fmt::format(" and {} more", members.size() - 1));
}

Verdict of_text(std::string_view text) {
  constexpr size_t kMostQuoted = 100;
  text = from_first_word(without_byte_order_mark(text));
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  if (text.starts_with('{') && !nlohmann::json::accept(text))
    return "is JSON that is cut off or damaged";
  // As a server's refusal is, and a symbolic link that Git checked out on Windows.
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  if (!text.empty() && text.size() <= kMostQuoted && std::ranges::all_of(text, is_plain))
    return fmt::format("is not a model, plan or report, but one line of text: '{}'", text);
  return std::nullopt;
}

bool holds_file(const fs::path& folder, std::string_view name) {
  std::error_code unreadable;
  return fs::is_regular_file(folder / name, unreadable);
}

}  // namespace

void require_target(const std::string& path) {
  std::error_code error;
  if (fs::exists(path, error)) return;
  if (const fs::path target = fs::read_symlink(path, error); !error)
    fail("is a symbolic link to {}, which leads to no file", target.string());
  if (path.ends_with('/') && fs::is_regular_file(fs::path(path).parent_path(), error))
    fail("is a file, not a folder; leave out the last slash");
}

Verdict foreign_verdict(const Bytes& file) {
  return Zip::is_one(file) ? of_archive(Zip(file)) : of_contents(file);
}

Verdict verdict_on(const Bytes& file) {
  if (Verdict verdict = foreign_verdict(file)) return verdict;
  if (Verdict verdict = match(file, kMisplaced)) return verdict;
  if (Zip::is_one(file)) return of_zip(Zip(file));
  if (file.size() > 1 && file.data()[0] == 0x80 && file.data()[1] >= 2 && file.data()[1] <= 5)
    return "is a Python pickle, such as an old PyTorch checkpoint, not an exported model";
  return of_text(file.text());
}

bool is_core_ai_model(const std::string& folder) {
  return holds_file(folder, kCoreAiProgram) ||
         (holds_file(folder, "main.hash") && holds_file(folder, "metadata.json"));
}

Verdict folder_verdict(const std::string& path) {
  if (holds_file(path, kCoreAiProgram)) return fmt::format("is a {}", kCoreAi);
  if (is_core_ai_model(path))
    return "is a compiled Core AI model (.aimodelc), which modelwhy does not read";
  std::error_code error;
  for (fs::directory_iterator entry(path, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    if (holds_file(entry->path(), kCoreAiProgram))
      return fmt::format("holds {}, a {}", entry->path().filename().string(), kCoreAi);
  }
  return std::nullopt;
}

Bytes map_input(const std::string& path) {
  require_target(path);
  Bytes file = Bytes::map_file(path);
  if (const Verdict verdict = foreign_verdict(file)) fail("{}", *verdict);
  return file;
}

}  // namespace modelwhy
