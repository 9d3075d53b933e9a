#pragma once

#include <variant>

#include "rewrite/rewriter.h"

namespace modelwhy::passes {

// A pass over a .pte. Each is defined in a file of its own, and named in schedule.inc.
struct Pass {
  // It is shown each op in turn, until it changes nothing.
  using OnOp = void (*)(Rewriter&, const Op&);
  // This returns how many changes it made.
  using OnGraph = size_t (*)(Graph&, const Options&, Ledger&);
  using OnModel = void (*)(Model&);

  PassInfo info;
  std::variant<OnOp, OnGraph, OnModel> body;
  bool Options::*asked_by = nullptr;  // if it does not run by default
  bool gains_little = false;          // so it is left out where last bits are amplified
  bool keeps_type = false;            // it repairs an op by making another of its type
  bool is_required = false;           // so it cannot be skipped, and is not reported
};

// NOLINTNEXTLINE(readability-redundant-declaration): a pass may run more than once
#define RUN(pass) extern const Pass pass;
#include "passes/schedule.inc"
#undef RUN

}  // namespace modelwhy::passes
