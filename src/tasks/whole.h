#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/workload.h"
#include "rules/finding.h"
#include "tasks/op_rows.h"
#include "tasks/overview.h"

// A result for each method of a file, and what they come to together.
namespace modelwhy {

struct MethodCost {
  std::string name;
  size_t calls = 0;               // in the workload
  std::optional<double> call_ms;  // a record of Core ML may hold no times
  Basis basis = Basis::Predicted;
  std::optional<double> share;  // of the workload, if all its times are on one scale
};

struct WholeFile {
  Overview overview;  // of the file, with the remarks and warnings that all methods share
  Workload workload;
  std::vector<MethodCost> costs;  // one for each method, worst first
  size_t main = 0;                // the place of the method that a file's JSON leads with
  std::optional<double> total_ms;
  std::string summary;
  // With several methods: those about the file or the run, which name no ops.
  std::vector<Finding> findings;
};

template <typename Result>
struct Whole : WholeFile {
  std::vector<Result> methods;  // in the order of `costs`
};

struct MethodView {
  const Overview* overview = nullptr;
  const OpTable* ops = nullptr;
  const std::vector<Finding>* findings = nullptr;
};

// Fills in `file`, given the main method first. Returns the places of the methods, worst first:
// that with the costliest cause in the workload, and after those with a cause, the slowest.
std::vector<size_t> rank_methods(const std::vector<MethodView>& methods, WholeFile& file);

template <typename Result>
Whole<Result> whole_of(std::vector<Result> methods, Workload workload) {
  std::vector<MethodView> views;
  for (const Result& method : methods) {
    views.push_back({&method.overview, &method.ops});
    if constexpr (requires { method.findings; }) views.back().findings = &method.findings;
  }
  Whole<Result> whole;
  whole.workload = std::move(workload);
  for (const size_t place : rank_methods(views, whole))
    whole.methods.push_back(std::move(methods[place]));
  return whole;
}

// The costliest finding to act on, or else the gravest. Null if there is none to act on.
const Finding* largest_cause(const std::vector<Finding>& findings);

// The time that a finding takes in all the calls of its method, or in one if there are none.
double cost_of(const Finding& finding, const MethodCost& method);

// A method's overview without what `file` says already.
Overview own_part(Overview method, const Overview& file);

// Fails if the workload names a method that is not among these.
void require_methods(const Workload& workload, const std::string& path,
                     const std::vector<std::string>& methods);

}  // namespace modelwhy
