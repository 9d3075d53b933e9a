#pragma once

#include <map>
#include <set>
#include <string>

#include "ir/dataflow.h"
#include "rewrite/pass_info.h"
#include "rewrite/plan.h"

namespace modelwhy::passes {

// Why a pass that is meant for an op left it alone.
struct Refusal {
  std::string_view pass;
  std::string_view reason;

  auto operator<=>(const Refusal&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

// What the passes did to one method, by site. A site is an op of the file, with all that was made
// from it.
struct Ledger {
  const PassInfo* running = nullptr;
  std::map<std::string_view, std::set<OpId>> rewritten;  // by pass
  std::map<OpId, Refusal> refusals;
  std::vector<Offer> offers;     // if there was no plan
  Plan chosen;                   // the part of the plan that was taken
  std::set<std::string> faults;  // bugs: what a pass threw that was not a refusal

  void rewrote(const Op& op) { rewritten[running->name].insert(op.origin); }

  // What a costly op lacks is a faster form, so those passes' reasons are kept over others.
  void declined(const Op& op, std::string_view reason) {
    if (op.instruction < 0) return;
    if (running->phase != Phase::Simplify || !refusals.contains(op.origin))
      refusals[op.origin] = {running->name, reason};
  }
};

}  // namespace modelwhy::passes
