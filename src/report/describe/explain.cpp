#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/describe/describe.h"
#include "report/describe/findings.h"
#include "report/describe/subject.h"
#include "report/describe/timings.h"

namespace modelwhy {
namespace {

// Words the findings of a file, and keeps what its last lines must say of them.
class FindingWriter {
 public:
  FindingWriter(const Explanation& main, const ModelOptions& options, const Lines& in_full)
      : next_(main.overview.path, options, main.is_without_model), in_full_(in_full) {}

  void add(Blocks& blocks, const std::vector<Finding>& findings, const OpTable& ops) {
    for (const Finding& finding : findings) {
      const bool is_wanted =
          std::ranges::count(in_full_, finding.id) > 0 || std::ranges::count(in_full_, "all") > 0;
      const Card card = card_of(finding, ops, next_, is_wanted);
      const bool is_aside = card.is_brief && finding.holds_for_any_model;
      blocks.add(card, is_aside ? kOnPage : kEverywhere);
      found_.push_back(finding.id);
      is_fixable_ = is_fixable_ || finding.fixable;
      if (finding.fixable) fixable_share_ += finding.share.value_or(0);
      has_named_fix_ = has_named_fix_ || (finding.fixable && !card.is_brief);
      if (is_aside) aside_ = finding.id;
      if (card.is_brief && !is_aside && brief_.empty()) brief_ = finding.id;
    }
  }

  void close(Blocks& blocks, const Whole<Explanation>& whole) const {
    const Explanation& main = whole.methods[whole.main];
    for (const std::string& id : in_full_) {
      if (id != "all" && std::ranges::count(found_, id) == 0)
        blocks.say(fmt::format("This model has no {} finding.", id), Tone::Warning);
    }
    const auto hint = [&](const std::string& text) {
      blocks.add(Paragraph{text, Tone::Faint}, kInText);
    };
    if (main.measurement && main.measurement->is_of_this_machine() && !found_.empty())
      blocks.say("A phone's times will differ, but the causes are usually the same.", Tone::Faint);
    if (main.is_without_model && !found_.empty())
      blocks.say("Give the .pte too, to learn the causes and whether `fix` repairs them.",
                 Tone::Faint);
    if (!brief_.empty())
      hint(fmt::format("To see a low finding's ops and remedy, add --finding {}.", brief_));
    if (!aside_.empty())
      hint(fmt::format("Core ML's first load is slow for any model; add --finding {} for advice.",
                       aside_));
    if (!is_fixable_) return;
    // Several low findings can add up to a gain that is worth having.
    const bool adds_up =
        whole.methods.size() == 1 && !has_named_fix_ && fixable_share_ >= kMediumShare;
    blocks.add(Code{adds_up ? fmt::format("Together, what `fix` repairs takes {} of a call:",
                                          format_share(fixable_share_))
                            : "To repair this file:",
                    {next_.fix_command()}},
               has_named_fix_ ? kOnPage : kEverywhere);
  }

 private:
  NextSteps next_;
  const Lines& in_full_;
  Lines found_;
  std::string brief_;
  std::string aside_;
  bool is_fixable_ = false;
  double fixable_share_ = 0;
  bool has_named_fix_ = false;
};

Lines largest_causes(const Whole<Explanation>& whole) {
  Lines causes;
  for (const Explanation& method : whole.methods) {
    const Finding* cause = largest_cause(method.findings);
    causes.push_back(cause == nullptr ? "none"
                     : cause->share
                         ? fmt::format("{}, {} of a call", cause->id, format_share(*cause->share))
                         : cause->id);
  }
  return causes;
}

}  // namespace

Description describe(const Whole<Explanation>& whole, const ModelOptions& options,
                     const Lines& in_full) {
  const Explanation& main = whole.methods[whole.main];
  FindingWriter findings(main, options, in_full);
  Description description = describe_methods(whole, [&](const Explanation& method, auto& part) {
    const Measurement* measured = method.measurement ? &*method.measurement : nullptr;
    add_method(part, method.overview, method.ops, measured);
    // A terminal has it on standard error.
    if (!method.not_run.empty()) part.sources.add(Paragraph{method.not_run}, kInFiles);
    part.verdict.text = method.summary;
    findings.add(part.body, method.findings, method.ops);
    add_totals(part.body, method.ops, kMostChartRows, kInFiles);
    if (measured != nullptr && method.roofline)
      add_roofline(part.body, *measured, *method.roofline);
  });
  description.verdict.text = whole.summary;
  Blocks first;
  if (main.wall)
    add_wall(first, *main.wall,
             main.measurement || main.ops.planning ? Basis::Measured : Basis::Predicted);
  if (!description.parts.empty()) first.add(method_table(whole, largest_causes(whole)));
  description.body.insert(description.body.begin(), first.begin(), first.end());
  if (!whole.findings.empty()) description.closing.add(Heading{"The whole file"});
  findings.add(description.closing, whole.findings, main.ops);
  findings.close(description.closing, whole);
  return description;
}

}  // namespace modelwhy
