// A file does not say which inputs the app changes between calls. So this looks first for signs
// that a method is one step of a loop, which also name the inputs that change, and then for layers
// that those inputs do not reach.

#include "rules/steady_work.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/work.h"
#include "rules/attention.h"

namespace modelwhy {
namespace {

using Set = Reach::Set;

constexpr int64_t kMostClockElements = 8;  // a timestep or a position, for each of a small batch
// Beside a token, a shorter input may be a frame of audio, which changes too.
constexpr int64_t kLeastSteadyRows = 8;

int64_t rows_in(const Value& value) {
  return value.rank() == 0 ? 1 : value.elements() / std::max<int64_t>(value.shape.back(), 1);
}

bool may_grow(const Value& value) { return value.dynamic || !value.sizing.free_axes.empty(); }

// Between tensors of one dtype and rank; any others differ in more axes than they have.
size_t axes_apart(const Value& a, const Value& b) {
  if (a.dtype != b.dtype || a.rank() != b.rank()) return SIZE_MAX;
  size_t count = 0;
  for (size_t axis = 0; axis < a.rank(); ++axis) count += a.shape[axis] != b.shape[axis] ? 1 : 0;
  return count;
}

struct Tokens {
  Set inputs;
  const Value* embedded = nullptr;
  int64_t vocabulary = 0;

  bool is_single() const {
    return embedded->sizing.free_axes.empty() && embedded->shape[embedded->rank() - 2] == 1;
  }
};

struct Step {
  Certainty certainty;
  std::string_view sign;
};

class SteadyMatcher {
 public:
  SteadyMatcher(const Graph& graph, const Dataflow& flow, std::span<const Graph> methods)
      : graph_(graph),
        flow_(flow),
        methods_(methods),
        reach_(graph, flow),
        attentions_(find_attentions(graph, flow, reach_)),
        carried_(carried_inputs()),
        clocks_(clock_inputs()) {}

  std::optional<SteadyWork> match() {
    const Set changing = (carried_ | clocks_).set(Reach::kState);
    for (const Attention& attention : attentions_) {
      if (attention.form == Attention::Form::Cross && (attention.memory & changing).none())
        steady_ |= attention.memory;
    }
    // Where each of two inputs attends to the other, neither stays.
    for (const Attention& attention : attentions_) {
      if (attention.form != Attention::Form::Cross || !is_steady(attention.memory)) continue;
      const Set asking = (attention.queries & ~steady_).reset(Reach::kState);
      asking_ |= asking;
      work_.cross_attentions += asking.any() ? 1 : 0;
    }
    tokens_ = largest_lookup();
    if (steady_.none())
      steady_ = inputs_with_own_layers(changing | (tokens_ ? tokens_->inputs : Set()));
    if (!collect_work()) return {};
    work_.maker = maker_of(steady_);
    const std::optional<Step> step = work_.cross_attentions > 0 ? attending_step() : mixing_step();
    if (!step || is_kept()) return {};
    work_.certainty = step->certainty;
    work_.evidence = step->sign;
    if (!work_.maker.empty())
      work_.evidence += fmt::format(" The method {} returns a tensor of that type.", work_.maker);
    return work_;
  }

 private:
  bool is_steady(const Set& set) const { return set.any() && (set & ~steady_).none(); }

  template <typename Predicate>
  Set inputs_where(Predicate wanted) const {
    Set set;
    for (size_t bit = 0; bit < reach_.inputs().size(); ++bit)
      set[bit] = wanted(reach_.inputs()[bit], bit);
    return set;
  }

  // Those that the app feeds from the last call's results: a cache, a hidden state or a sample.
  Set carried_inputs() const {
    const auto is_extended = [&](ValueId input) {
      return std::ranges::any_of(flow_.consumers(input), [&](OpId id) {
        return graph_.ops[id].kind == Kind::Concat || graph_.ops[id].kind == Kind::Scatter;
      });
    };
    return inputs_where([&](ValueId input, size_t bit) {
      // A cache may grow along one axis.
      const size_t leeway = graph_[input].rank() > 2 && is_extended(input) ? 1 : 0;
      return is_float(graph_[input].dtype) && graph_[input].rank() > 1 &&
             std::ranges::any_of(graph_.outputs, [&](ValueId output) {
               return reach_.of(output)[bit] && axes_apart(graph_[input], graph_[output]) <= leeway;
             });
    });
  }

  // Timesteps and positions, known by the sines that are taken of them.
  Set clock_inputs() const {
    Set set;
    for (const Op& op : graph_.ops) {
      if ((op.type == "sin" || op.type == "Sin") && reach_.of(op).count() == 1)
        set |= reach_.of(op);
    }
    return set & inputs_where([&](ValueId input, size_t) {
             return graph_[input].elements() <= kMostClockElements;
           });
  }

  // The largest weight that the op reads, or null.
  const Value* matrix_of(const Op& op) const {
    const Value* largest = nullptr;
    for (const ValueId id : op.inputs) {
      if (graph_[id].rank() > 1 && reach_.of(id).none() &&
          (largest == nullptr || graph_[id].elements() > largest->elements()))
        largest = &graph_[id];
    }
    return largest;
  }

  bool is_layer(const Op& op) const {
    return is_matmul_or_conv(op.kind) && reach_.of(op).any() && matrix_of(op) != nullptr;
  }

  std::optional<Tokens> largest_lookup() const {
    std::optional<Tokens> largest;
    for (const Op& op : graph_.ops) {
      if (op.kind != Kind::Gather && !op.type.starts_with("embedding")) continue;
      const Set inputs = reach_.of(op).reset(Reach::kState);
      const Value* table = matrix_of(op);
      if (table == nullptr || table->rank() != 2 || inputs.none() || (inputs & steady_).any() ||
          graph_[op.outputs[0]].rank() < 2)
        continue;
      if (!largest || table->shape[0] > largest->vocabulary)
        largest = {inputs, &graph_[op.outputs[0]], table->shape[0]};
    }
    return largest;
  }

  // The result of the last layer, if it has a score for each token of the vocabulary.
  const Value* logits_of(const Tokens& tokens) const {
    const auto last = std::find_if(graph_.ops.rbegin(), graph_.ops.rend(), [&](const Op& op) {
      return is_layer(op) && (reach_.of(op) & tokens.inputs).any();
    });
    if (last == graph_.ops.rend()) return nullptr;
    const Value& result = graph_[last->outputs[0]];
    return std::ranges::count(result.shape, tokens.vocabulary) > 0 ? &result : nullptr;
  }

  Set inputs_with_own_layers(const Set& changing) const {
    Set set;
    for (const Op& op : graph_.ops) {
      if (is_layer(op) && (reach_.of(op) & changing).none()) set |= reach_.of(op);
    }
    return set;
  }

  // Whether the steady inputs pass through layers of their own. What is in a branch may be a way
  // to do the work only once.
  bool collect_work() {
    const std::vector<Op>& ops = graph_.ops;
    const auto branches = std::ranges::find(ops, Kind::Jump, &Op::kind);
    const auto joined = std::find_if(ops.rbegin(), ops.rend(), [](const Op& op) {
                          return op.kind == Kind::Jump || op.kind == Kind::Label;
                        }).base();
    bool has_layer = false;
    for (auto op = ops.begin(); op != ops.end(); ++op) {
      if (!is_steady(reach_.of(*op)) || op->depth > 0 || (op >= branches && op < joined)) continue;
      work_.ops.push_back(static_cast<OpId>(op - ops.begin()));
      work_.holds_attention |= op->kind == Kind::Softmax || is_fused_attention(*op);
      has_layer |= is_layer(*op);
    }
    for (size_t bit = 0; bit < reach_.inputs().size(); ++bit) {
      if (steady_[bit]) work_.inputs.push_back(reach_.inputs()[bit]);
    }
    return has_layer;
  }

  // Whether this is a first step, which hands the results on to another method that takes the rest.
  bool is_kept() const {
    const bool may_be_first = methods_.size() > 2 || !tokens_ || !tokens_->is_single();
    const auto is_stored = [&](OpId id) {
      return std::ranges::any_of(graph_.ops[id].inputs, [&](ValueId input) {
        return graph_[flow_.root(input)].storage == Storage::State;
      });
    };
    size_t leaving = 0;
    for (const OpId id : work_.ops) {
      leaving += std::ranges::count_if(graph_.ops[id].outputs, [&](ValueId output) {
        return is_float(graph_[output].dtype) &&
               (flow_.is_returned(output) ||
                std::ranges::any_of(flow_.consumers(output), is_stored));
      });
    }
    return may_be_first && leaving > 1;  // keys and values, and not just an encoder's output
  }

  std::string maker_of(const Set& inputs) const {
    for (const Graph& method : methods_) {
      const Set made = inputs_where([&](ValueId id, size_t bit) {
        const Value& input = graph_[id];
        return inputs[bit] && is_float(input.dtype) && input.rank() > 1 &&
               std::ranges::any_of(method.outputs, [&](ValueId output) {
                 const size_t leeway = input.dynamic || method[output].dynamic ? 1 : 0;
                 return axes_apart(input, method[output]) <= leeway &&
                        input.shape.back() == method[output].shape.back();
               });
      });
      if (method.name != graph_.name && made.any()) return method.name;
    }
    return "";
  }

  bool keeps_cache() const {
    return std::ranges::count(graph_.values, Storage::State, &Value::storage) > 0 ||
           std::ranges::count(attentions_, Attention::Form::Cached, &Attention::form) > 0;
  }

  bool takes_position(const Tokens& tokens) const {
    const Set counts = inputs_where([&](ValueId id, size_t) {
      return !is_float(graph_[id].dtype) && graph_[id].elements() == 1;
    });
    return tokens.is_single() && (counts & ~tokens.inputs & ~steady_).any();
  }

  std::optional<Step> decoder_step() const {
    const Value* logits = tokens_ ? logits_of(*tokens_) : nullptr;
    if (!tokens_ || logits == nullptr) return {};
    if (keeps_cache() || carried_.any() || takes_position(*tokens_))
      return Step{Certainty::Likely,
                  "The method scores the next token and has a KV cache or a position, so it is "
                  "called for each token."};
    // With nothing to hold earlier tokens, there can be no second step.
    if (tokens_->is_single()) return {};
    // A whole model at one length, with all its logits, may be there to score a given text.
    const bool generates = !work_.holds_attention || may_grow(*tokens_->embedded) ||
                           logits->elements() < rows_in(*tokens_->embedded) * tokens_->vocabulary;
    return Step{generates ? Certainty::Likely : Certainty::Suspected,
                "The method scores the next token without a KV cache, so to generate text it is "
                "called for each token."};
  }

  std::optional<Step> diffusion_step() const {
    const Set samples = inputs_where([&](ValueId id, size_t) {
      return graph_[id].rank() > 3 && std::ranges::any_of(graph_.outputs, [&](ValueId output) {
               return axes_apart(graph_[id], graph_[output]) == 1;  // more channels, for inpainting
             });
    });
    if (clocks_.none() || (carried_ | (samples & ~steady_)).none() || keeps_cache()) return {};
    return Step{Certainty::Likely,
                "The method takes a timestep and a sample of its result's size, as each step of a "
                "diffusion model does."};
  }

  // The steady results are the memory of cross-attention.
  std::optional<Step> attending_step() const {
    if (auto step = decoder_step()) return step;
    if (auto step = diffusion_step()) return step;
    const bool has_maker = !work_.maker.empty();
    if (keeps_cache()) {
      const bool steps = has_maker || (tokens_ && tokens_->is_single());
      return Step{steps ? Certainty::Likely : Certainty::Suspected,
                  "The method keeps a cache or a state, as a step of a loop does."};
    }
    // One that matches a pair gets both sides from an encoder.
    if (!has_maker || !maker_of(asking_).empty()) return {};
    return Step{Certainty::Suspected, "Its other inputs may be prompts, which change."};
  }

  // They are added or joined to what changes.
  std::optional<Step> mixing_step() const {
    if (auto step = diffusion_step()) return step;
    std::optional<Step> step = decoder_step();
    const auto is_long = [&](ValueId id) {
      const int64_t rows = rows_in(graph_[id]);
      return tokens_ && rows >= kLeastSteadyRows && rows > rows_in(*tokens_->embedded);
    };
    if (!step || std::ranges::none_of(work_.inputs, is_long)) return {};
    if (work_.maker.empty()) step->certainty = Certainty::Suspected;
    return step;
  }

  const Graph& graph_;
  const Dataflow& flow_;
  std::span<const Graph> methods_;
  Reach reach_;
  std::vector<Attention> attentions_;
  Set carried_;
  Set clocks_;
  Set steady_;
  Set asking_;  // the inputs that reach the queries of cross-attention, and do not stay
  std::optional<Tokens> tokens_;
  SteadyWork work_;
};

}  // namespace

std::optional<SteadyWork> match_steady_work(const Graph& graph, const Dataflow& flow,
                                            std::span<const Graph> methods) {
  if (std::ranges::count(graph.values, Storage::Input, &Value::storage) < 2) return {};
  return SteadyMatcher(graph, flow, methods).match();
}

}  // namespace modelwhy
