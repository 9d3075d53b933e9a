#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"

namespace modelwhy {

struct TracedInstruction {
  struct Operator {
    std::string name;  // "Fully Connected (NC, F32) GEMM #1"
    double ms = 0;
  };

  int32_t number = 0;
  double ms = 0;
  std::vector<Operator> operators;  // what a delegate ran within that time
};

struct TracedCall {
  double ms = 0;
  std::vector<TracedInstruction> instructions;  // as they ran: a loop repeats some
};

// The calls that an ETDump records, in order.
std::vector<TracedCall> read_etdump(const Bytes& file);

}  // namespace modelwhy
