#pragma once

#include <map>
#include <string>

#include "size/ledger.h"

// Each of these labels the bytes of one format. The model has been read already, so it is sound.
namespace modelwhy::size {

// `model` must have been read from these very mappings.
void label_pte(Ledger& ledger, const Model& model, const Bytes& file,
               const std::vector<Bytes>& data_files);

using Files = std::map<std::string, Bytes>;  // by relative path

// The files of a Core ML model in any form.
void label_coreml(Ledger& ledger, const Files& files);

// A `Model` protobuf. Its references to weight files are returned, with no data.
struct BlobReference {
  std::string path;
  uint64_t offset = 0;
  Weight weight;
};
std::vector<BlobReference> label_spec(Ledger& ledger, const Bytes& file);

}  // namespace modelwhy::size
