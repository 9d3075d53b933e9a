#pragma once

#include <string>
#include <vector>

#include "size/weights.h"

namespace modelwhy::size {

enum class PartKind { Weights, Duplicates, Graph, Delegate, Metadata, Padding, Other };

std::string_view name_of(PartKind kind);

struct Part {
  PartKind kind = PartKind::Other;
  std::string name;  // "weights f16"
  uint64_t bytes = 0;
};

struct Range {
  uint64_t offset = 0;
  uint64_t bytes = 0;
  size_t part = 0;  // a position in FileAccount::parts
};

struct FileMap {
  std::string path;
  uint64_t bytes = 0;
  std::vector<Range> ranges;  // in order, with no gap or overlap
};

// Every byte of a model's files, in exactly one part.
struct FileAccount {
  uint64_t bytes = 0;
  std::vector<Part> parts;  // largest first
  std::vector<FileMap> files;
  std::vector<Weight> weights;  // largest first

  uint64_t bytes_of(PartKind kind) const;
};

// Readers only label views of the files. Where labels overlap, weights win, and then the earliest,
// so a reader labels a whole after its parts. What has no label is padding if it is all zeros.
class Ledger {
 public:
  void add_file(std::string path, Bytes file) {
    files_.emplace_back(std::move(path), std::move(file));
  }
  void add_weight(Weight weight) { weights_.push_back(std::move(weight)); }
  void label(Bytes data, PartKind kind, std::string name) {
    labels_.push_back({std::move(data), kind, std::move(name)});
  }

  FileAccount close() &&;

  struct Label {
    Bytes data;
    PartKind kind;
    std::string name;
  };

 private:
  std::vector<std::pair<std::string, Bytes>> files_;
  std::vector<Weight> weights_;
  std::vector<Label> labels_;
};

}  // namespace modelwhy::size
