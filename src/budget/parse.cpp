// toml++ asserts that a key follows "[" (or assumes it, under NDEBUG) just before it reports that
// none does. So its assertions must do nothing.
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#define TOML_MAX_NESTED_VALUES 64
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <regex>
#include <sstream>

#include "base/error.h"
#include "base/file_kind.h"
#include "base/limits.h"
#include "base/suggest.h"
#include "budget/budget.h"
#include "rules/catalog.h"

namespace modelwhy::budget {
namespace {

using Words = std::vector<std::string>;

constexpr int64_t kSchema = 1;

// By section; "" is the top of the file.
const std::map<std::string, Words>& known_keys() {
  static const auto keys = [] {
    std::map<std::string, Words> all = {
        {"", {"schema", "limits", "findings", "accept", "baseline"}},
        {"findings", {"fail_on", "forbid"}},
        {"accept", {"id", "reason"}},
        {"baseline", {"model", "max_slowdown", "data", "evidence"}}};
    for (const MetricDoc& doc : kMetrics) all["limits"].emplace_back(doc.key);
    return all;
  }();
  return keys;
}

std::string heading_of(const std::string& section) {
  if (section.empty()) return "the top of the file";
  return section == "accept" ? "[[accept]]" : "[" + section + "]";
}

std::string place_of(const toml::source_region& source) {
  return fmt::format("{}:{}", *source.path, source.begin.line);
}

template <typename... Args>
[[noreturn]] void refuse(const toml::node& node, fmt::format_string<Args...> format,
                         Args&&... args) {
  fail("{}: {}", place_of(node.source()), fmt::format(format, std::forward<Args>(args)...));
}

const toml::table& section_of(const toml::node& node, const std::string& section) {
  if (!node.is_table())
    refuse(node, "{} is a section; write it as {}", section, heading_of(section));
  const Words& known = known_keys().at(section);
  for (const auto& [key, value] : *node.as_table()) {
    const std::string name(key.str());
    if (std::ranges::count(known, name) > 0) continue;
    for (const auto& [other, keys] : known_keys()) {
      if (std::ranges::count(keys, name) > 0)
        fail("{}: '{}' belongs under {}", place_of(key.source()), name, heading_of(other));
    }
    fail("{}: there is no key '{}'; {}", place_of(key.source()), name, suggestion(name, known));
  }
  return *node.as_table();
}

const toml::node& required(const toml::table& table, const std::string& section,
                           std::string_view key) {
  const toml::node* node = table.get(key);
  if (node == nullptr) refuse(table, "{} needs a key '{}'", heading_of(section), key);
  return *node;
}

std::string text_of(const toml::node& node, std::string_view key) {
  std::string text = node.value_exact<std::string>().value_or("");
  if (text.find_first_not_of(" \t\n") == std::string::npos)
    refuse(node, "{} must be some text, in quotes", key);
  return text;
}

// One value stands for a list of one.
std::vector<const toml::node*> items_of(const toml::node* node) {
  if (node == nullptr) return {};
  if (!node->is_array()) return {node};
  std::vector<const toml::node*> items;
  for (const toml::node& item : *node->as_array()) items.push_back(&item);
  return items;
}

// "25 MB", by a table of lower-case units.
std::optional<double> amount_of(const toml::node& node,
                                const std::map<std::string, double>& units) {
  constexpr size_t kLongest = 40;
  std::string text = node.value_exact<std::string>().value_or("");
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  std::smatch parts;
  if (text.size() > kLongest ||
      !std::regex_match(text, parts, std::regex(R"( *(\d+(\.\d+)?) *([a-z%]+) *)")) ||
      !units.contains(parts[3]))
    return std::nullopt;
  return std::stod(parts[1]) * units.at(parts[3]);
}

std::optional<double> percentage_of(const toml::node& node) {
  return amount_of(node, {{"%", 0.01}});
}

double bound_of(const toml::node& node, const MetricDoc& doc) {
  if (doc.unit == Unit::Share) {
    const double share =
        (node.is_number() ? node.value<double>() : percentage_of(node)).value_or(-1);
    if (share >= 0 && share <= 1) return share;
    refuse(node, R"({} must be a share up to "100%", like "95%" or 0.95)", doc.key);
  }
  if (const int64_t count = node.value_exact<int64_t>().value_or(-1); count >= 0)
    return static_cast<double>(count);
  if (doc.unit == Unit::Count) refuse(node, "{} must be a whole number from 0, like 2", doc.key);
  const auto bytes = amount_of(node, {{"b", 1},
                                      {"kb", 1e3},
                                      {"mb", 1e6},
                                      {"gb", 1e9},
                                      {"kib", 1 << 10},
                                      {"mib", 1 << 20},
                                      {"gib", 1 << 30}});
  if (!bytes)
    refuse(node, R"({} must be a size like "2.5 MB", in B, kB, MB, GB, KiB, MiB or GiB)", doc.key);
  return std::round(*bytes);
}

Severity severity_of(const toml::node& node) {
  const std::string word = text_of(node, "fail_on");
  Words names;
  for (const Severity severity :
       {Severity::High, Severity::Medium, Severity::Low, Severity::Note}) {
    if (names.emplace_back(name_of(severity)) == word) return severity;
  }
  refuse(node, "there is no severity '{}'; {}", word, suggestion(word, names));
}

std::string finding_id(const toml::node& node) {
  std::string id = text_of(node, "a finding's id");
  within(place_of(node.source()), [&] { find_rule(id); });
  return id;
}

void read_limits(const toml::table& table, Budget& budget) {
  for (const MetricDoc& doc : kMetrics) {
    if (const toml::node* node = table.get(doc.key))
      budget.limits.push_back({doc, bound_of(*node, doc), place_of(node->source())});
  }
}

void read_findings(const toml::table& table, Budget& budget) {
  if (const toml::node* node = table.get("fail_on")) budget.fail_on = severity_of(*node);
  for (const toml::node* node : items_of(table.get("forbid")))
    budget.forbidden.push_back({finding_id(*node), place_of(node->source())});
}

void read_acceptance(const toml::table& table, Budget& budget) {
  const std::string id = finding_id(required(table, "accept", "id"));
  if (std::ranges::count(budget.accepted, id, &Acceptance::id) > 0)
    refuse(table, "{} is accepted twice", id);
  budget.accepted.push_back({id, text_of(required(table, "accept", "reason"), "reason")});
}

Baseline baseline_of(const toml::table& table, const std::filesystem::path& folder) {
  const toml::node& slowdown = required(table, "baseline", "max_slowdown");
  // A bare 1.1 could mean 10% or 110%.
  const std::optional<double> share = percentage_of(slowdown);
  if (!share) refuse(slowdown, R"(max_slowdown must be a percentage in quotes, like "10%")");
  const toml::node& model = required(table, "baseline", "model");
  Baseline baseline{.model = folder / text_of(model, "model"),
                    .max_slowdown = *share,
                    .place = place_of(model.source())};
  for (const toml::node* node : items_of(table.get("data")))
    baseline.data.push_back(folder / text_of(*node, "data"));
  for (const toml::node* node : items_of(table.get("evidence")))
    baseline.evidence.push_back(folder / text_of(*node, "evidence"));
  return baseline;
}

void require_parsable(const std::string& text) {
  static_assert(TOML_MAX_NESTED_VALUES == kDeepestNesting);
  constexpr size_t kMostBytes = 1'000'000;
  // toml++ recurses for each level. It bounds those of brackets, but not those of a.dotted.key.
  constexpr size_t kMostDots = 2000;
  require_within_limit(text.size(), kMostBytes, "bytes, too many for a budget");
  const auto verdict = foreign_verdict(Bytes::copy(text.data(), text.size()));
  if (verdict && !text.empty()) fail("{}", *verdict);
  require_within_limit(std::ranges::count(text, '.'), kMostDots, "dots, which nest keys");
}

toml::table document_of(const std::string& text, const std::string& path) {
  within(path, [&] { require_parsable(text); });
  try {
    return toml::parse(text, path);
  } catch (const toml::parse_error& error) {
    fail("{}:{}: is not TOML in UTF-8: {}", path, error.source().begin.line, error.description());
  }
}

}  // namespace

Budget parse_budget(const std::string& text, const std::string& path) {
  const toml::table document = document_of(text, path);
  if (const toml::node* schema = document.get("schema");
      schema != nullptr && schema->value_exact<int64_t>() != kSchema)
    refuse(*schema, "schema must be the number {}; a higher one needs a newer modelwhy", kSchema);
  section_of(document, "");

  Budget budget{.path = path};
  if (const toml::node* node = document.get("limits"))
    read_limits(section_of(*node, "limits"), budget);
  if (const toml::node* node = document.get("findings"))
    read_findings(section_of(*node, "findings"), budget);
  for (const toml::node* node : items_of(document.get("accept")))
    read_acceptance(section_of(*node, "accept"), budget);
  if (const toml::node* node = document.get("baseline"))
    budget.baseline =
        baseline_of(section_of(*node, "baseline"), std::filesystem::path(path).parent_path());
  if (budget.limits.empty() && !budget.fail_on && budget.forbidden.empty() && !budget.baseline)
    fail("{}: sets no limit, so any model would pass; --init --force writes a first budget", path);
  return budget;
}

std::string toml_quoted(const std::string& text) {
  std::ostringstream stream;
  stream << toml::toml_formatter(toml::value<std::string>(text),
                                 toml::format_flags::allow_unicode_strings);
  return stream.str();
}

}  // namespace modelwhy::budget
