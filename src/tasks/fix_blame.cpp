#include "tasks/fix_blame.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/progress.h"

namespace modelwhy {
namespace {

// Each costs about six rebuilds. More than this point to the check or the writer, not to passes.
constexpr size_t kMostLeftOut = 6;

// A pass that fails at more ops than this is wrong for the model.
constexpr size_t kMostSites = 2;

// Of `count` suspects, the first that does harm together with those before it. `is_good_with` must
// hold for none of them, and not for all.
template <typename Test>
size_t first_harmful(size_t count, Test is_good_with) {
  size_t good = 0;
  for (size_t bad = count; bad - good > 1;) {
    const size_t middle = (good + bad) / 2;
    (is_good_with(middle) ? good : bad) = middle;
  }
  return good;
}

}  // namespace

bool Blame::is_good(const Skips& skips, const Test& is_bad) {
  try {
    return !is_bad(writer_.write(skips));
  } catch (const Error&) {
    return false;
  }
}

// `failing` gives a bad candidate, whose last pass is `pass`.
std::optional<OpId> Blame::site_to_blame(const std::string& pass, size_t method,
                                         const Skips& failing, const Test& is_bad) {
  std::vector<OpId> sites;
  try {
    sites = writer_.sites_of(pass, method, failing[method]);
  } catch (const Error&) {
    return {};
  }
  const auto is_good_with = [&](size_t count) {
    Skips trial = failing;
    trial[method].sites[pass].insert(sites.begin() + static_cast<ptrdiff_t>(count), sites.end());
    return is_good(trial, is_bad);
  };
  if (sites.size() < 2 || !is_good_with(0)) return {};
  return sites[first_harmful(sites.size(), is_good_with)];
}

bool Blame::leave_out_culprit(const Candidate& candidate, Repair::LeftOut entry, const Test& is_bad,
                              Repair& repair) {
  if (repair.left_out.size() == kMostLeftOut) return false;
  const Progress progress("Looking for the pass to leave out");
  const std::vector<passes::PassResult> suspects =
      entry.method.empty() ? candidate.all_passes()
                           : candidate.passes[old_model_.method_index(entry.method)];
  const auto skip_in_method = [&](Skips& skips, const std::string& pass) {
    for (size_t i = 0; i < skips.size(); ++i) {
      if (entry.method.empty() || i == old_model_.method_index(entry.method))
        skips[i].passes.insert(pass);
    }
  };
  const auto with_only = [&](size_t count) {
    Skips trial = skips_;
    const auto kept = std::views::take(suspects, static_cast<ptrdiff_t>(count));
    for (const passes::PassInfo& pass : passes::all_passes()) {
      if (std::ranges::count(kept, pass.name, &passes::PassResult::name) == 0)
        skip_in_method(trial, std::string(pass.name));
    }
    return trial;
  };
  const auto is_good_with = [&](size_t count) { return is_good(with_only(count), is_bad); };
  if (suspects.empty() || !is_good_with(0)) return false;
  const size_t culprit = first_harmful(suspects.size(), is_good_with);
  entry.pass = suspects[culprit].name;

  const auto earlier = std::ranges::find_if(repair.left_out, [&](const Repair::LeftOut& other) {
    return other.pass == entry.pass && other.method == entry.method;
  });
  if (earlier != repair.left_out.end()) {
    entry.ops = std::move(earlier->ops);
    repair.left_out.erase(earlier);
  }
  const size_t method = old_model_.method_index(entry.method);
  const std::optional<OpId> site =
      entry.reason == "check" && entry.ops.size() < kMostSites
          ? site_to_blame(entry.pass, method, with_only(culprit + 1), is_bad)
          : std::nullopt;
  if (site) {
    skips_[method].sites[entry.pass].insert(*site);
    const Op& op = old_model_.methods[method].ops[*site];
    entry.ops.push_back(fmt::format("{} at instruction {}", op.type, op.instruction));
  } else {
    skip_in_method(skips_, entry.pass);
    entry.ops.clear();
  }
  repair.left_out.push_back(std::move(entry));
  return true;
}

}  // namespace modelwhy
