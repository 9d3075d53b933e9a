#pragma once

#include <memory>
#include <string>
#include <vector>

// Any result in one shape, worded once, for the HTML report and its Markdown form.
namespace modelwhy {

struct Comparison;
struct Explanation;
struct Finding;
struct ModelOptions;
struct OpListing;
struct OpTable;
struct Overview;
struct Profile;
struct Repair;
struct SizeAccount;
struct StackComparison;
struct StackProfile;
template <typename Result>
struct Whole;

// What a result is about: ops, sampled stacks or a file's size. A comparison has two.
struct Side {
  const Overview* overview = nullptr;
  const OpTable* ops = nullptr;
  const StackProfile* profile = nullptr;
  const SizeAccount* size = nullptr;
  std::string label;  // "A", "Before"; empty if it is the only one
};

// It points into the result, which must outlive it.
struct Digest {
  struct Figure {
    std::string name;
    std::vector<std::string> values;  // one, or before and after
    std::string basis;
  };
  struct Entry {
    const Finding* finding = nullptr;
    size_t side = 0;
    std::string status;  // "only in A", "repaired"
    std::string was;     // the first side's severity, if that was another
  };
  struct Chart {
    struct Row {
      std::string name;
      std::vector<double> amounts;  // one, or before and after
      std::vector<std::string> texts;
    };
    std::string title;
    std::string basis;
    std::string key;  // "type" or "device", if the rows name groups of ops
    std::vector<Row> rows;
    std::string caption;
  };
  struct Table {
    std::string title;
    std::vector<std::string> header;
    std::vector<std::vector<std::string>> rows;
    std::string alignment;  // an 'l' or 'r' for each column; an empty column is left out
    std::string caption;
  };

  std::string command;  // left for the caller to fill in
  std::string title;
  std::string verdict;
  std::vector<std::string> notes;    // what qualifies the verdict
  std::vector<std::string> context;  // the files, and where the figures come from
  std::vector<Figure> figures;
  std::vector<std::vector<std::string>> steps;  // of a repair: a name and what was done
  std::vector<Entry> findings;
  std::vector<Chart> charts;
  std::vector<Side> sides;
  bool has_one_scale = true;  // false: the two sides' times cannot be compared

  // A result about several methods or files has a part for each, under its title, and no sides.
  std::vector<Table> tables;
  std::vector<Digest> parts;
  size_t calls = 1;                       // of a part, in the workload
  const ModelOptions* options = nullptr;  // how a part's model is read, if not as the command's is
  std::string csv;                        // of a result whose rows are not ops

  std::shared_ptr<const void> kept;  // a result that was made only for this digest
};

Digest digest_of(const Explanation& explanation);
Digest digest_of(const OpListing& listing);
Digest digest_of(const Profile& profile);
Digest digest_of(const Whole<Explanation>& whole);
Digest digest_of(const Whole<OpListing>& whole);
Digest digest_of(const Whole<Profile>& whole);
Digest digest_of(const Comparison& comparison);
Digest digest_of(const SizeAccount& account);
Digest digest_of(const StackProfile& profile);
Digest digest_of(const StackComparison& comparison);
// A repair is shown with both its files, which are explained but not run again.
Digest digest_of(const Repair& repair, ModelOptions options);

// Those that a finding names. A digest with parts has none.
const OpTable& ops_of(const Digest::Entry& entry, const Digest& digest);
Digest::Table without_empty_columns(Digest::Table table);

// "177 ms, 98% of a call, measured". Empty if the finding has no cost.
std::string cost_of(const Finding& finding, const OpTable& ops);

}  // namespace modelwhy
