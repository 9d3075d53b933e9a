#include "device/language_model.h"

#include <algorithm>
#include <random>

#include "ir/elements.h"

namespace modelwhy {

std::optional<LanguageModel> LanguageModel::of(const Model& model, const Graph& step) {
  LanguageModel made(model, step);
  if ((made.decoder_ = analysis::decoder_of(step))) {
    made.tokens_ = made.decoder_->tokens;
  } else if ((made.recurrence_ = analysis::recurrence_of(step))) {
    made.tokens_ = made.recurrence_->tokens;
    const auto chunks =
        std::ranges::find(model.methods, analysis::chunk_method_of(step.name), &Graph::name);
    const auto other =
        chunks == model.methods.end() ? std::nullopt : analysis::recurrence_of(*chunks);
    if (other && other->tokens == made.tokens_ && other->states == made.recurrence_->states)
      made.reader_ = &*chunks;
  } else {
    return {};
  }
  const Value& tokens = step[step.inputs[made.tokens_]];
  return tokens.dynamic || tokens.elements() == 1 ? std::optional(made) : std::nullopt;
}

int64_t LanguageModel::first_chunk_of(int64_t tokens) const {
  return tokens >= most_tokens() ? most_tokens() : recurrence_ ? 1 : tokens;
}

std::optional<int64_t> LanguageModel::context() const {
  return decoder_ ? std::optional(decoder_->context) : std::nullopt;
}

LanguageModel::Sessions LanguageModel::load(Runner& runner) const {
  const Runner::Session step = runner.load(program_of(*model_, *step_));
  return {step, reader_ == step_ ? step : runner.load(program_of(*model_, *reader_))};
}

std::vector<double> LanguageModel::some_tokens(int64_t count) const {
  const Graph& graph = *step_;
  const Dataflow flow(graph);
  const auto lookup = std::ranges::find_if(graph.ops, [&](const Op& op) {
    return op.type.starts_with("embedding") && op.inputs.size() > 1 &&
           graph[op.operand()].rank() == 2 &&
           analysis::inputs_behind(graph, flow, op.inputs.back()) == std::set{tokens_};
  });
  const int64_t vocabulary =
      lookup == graph.ops.end() ? 2 : std::max<int64_t>(graph[lookup->operand()].shape[0], 1);
  std::mt19937 random(1);
  std::vector<double> tokens(count);
  for (double& token : tokens)
    token = static_cast<double>(static_cast<int64_t>(random()) % vocabulary);
  return tokens;
}

Values LanguageModel::call(Values like, std::span<const double> tokens, int64_t position) const {
  Value& input = like.at(tokens_);
  input.shape.back() = std::ssize(tokens);
  input.data = encode_elements(input.dtype, {tokens.begin(), tokens.end()});
  if (!decoder_) return like;
  if ((*step_)[step_->inputs[decoder_->position]].elements() > 1)
    like.at(decoder_->position).shape.back() = std::ssize(tokens);
  analysis::set_positions(*decoder_, position, like);
  return like;
}

void LanguageModel::carry(const Values& outputs, Values& inputs) const {
  if (!recurrence_) return;
  for (const auto& [input, output] : recurrence_->states)
    inputs.at(input).data = outputs.at(output).data;
}

}  // namespace modelwhy
