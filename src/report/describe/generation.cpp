#include "report/describe/generation.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/describe/ratios.h"

namespace modelwhy {
namespace {

std::string rate_text(double rate) { return format_factor(rate) + " tokens/s"; }

std::string gain_text(const PairedTime& time) { return format_factor(1 / time.ratio.value) + "x"; }

std::string costs_by_position(const Generation& generation) {
  Lines parts;
  for (const auto& [position, ms] : generation.steps)
    parts.push_back(fmt::format("{} at {}", format_ms(ms), position));
  return join(parts, ", ");
}

}  // namespace

void add_generation(Blocks& blocks, const std::vector<Generation>& sides) {
  if (sides.empty()) return;
  const Generation& last = sides.back();
  const std::string basis(name_of(Basis::Measured));
  Figures figures{
      .lead = "With a prompt of " + count_of(last.prompt_tokens, "token") +
              (sides.size() > 1 ? ":" : ""),
      .items = {{"first token", {}, basis}, {"prompt", {}, basis}, {"generation", {}, basis}}};
  for (const Generation& side : sides) {
    figures.items[0].values.push_back(format_ms(side.prompt.ms));
    figures.items[1].values.push_back(rate_text(side.prompt_rate()));
    figures.items[2].values.push_back(rate_text(side.token_rate()));
  }
  figures.items[0].remark = "in " + count_of(last.prompt_calls, "call");
  if (sides.size() > 1) {
    figures.items[1].remark = gain_text(last.prompt);
    figures.items[2].remark = gain_text(last.token);
  } else if (last.least_ms > 0) {
    figures.items[2].remark =
        "reading the weights allows " + rate_text(1e3 / last.least_ms.value_or(1));
  }
  blocks.add(std::move(figures));
  if (sides.size() == 1 && !last.steps.empty())
    blocks.say(
        fmt::format("By its position in the cache, a token takes {}.", costs_by_position(last)));
}

void add_prefills(Blocks& blocks, const std::vector<llm::Prefill>& prefills) {
  for (const llm::Prefill& prefill : prefills) {
    if (!prefill.is_recurrent()) {
      blocks.say(fmt::format(
          "{} now takes up to {} tokens and the position of the first, and gives the scores after "
          "the last.{}",
          prefill.method, prefill.tokens,
          prefill.serves_text_runner ? " ExecuTorch's text runner will send it whole prompts."
                                     : ""));
      continue;
    }
    blocks.add(
        Code{fmt::format("The new method {} is {} for {} tokens at once. Read a prompt like this:",
                         prefill.method, prefill.step, prefill.tokens),
             {"while prompt.shape[-1] > 0:",
              fmt::format("    count = {0} if prompt.shape[-1] >= {0} else 1", prefill.tokens),
              "    method = prefill if count > 1 else step",
              "    scores, *states = method.execute([prompt[..., :count].contiguous(), *states])",
              "    prompt = prompt[..., count:]"}});
    blocks.say(
        "The two share their packed weights only with XNNPACK's weight cache on, as it is on "
        "Android and iOS.");
  }
}

}  // namespace modelwhy
