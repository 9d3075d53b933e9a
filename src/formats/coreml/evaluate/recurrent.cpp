#include <algorithm>
#include <cmath>

#include "formats/coreml/evaluate/kernels.h"
#include "formats/coreml/evaluate/matrix.h"

namespace modelwhy::coreml {
namespace {

using Gate = float (*)(float);

Gate gate_function(const Node& node, std::string_view argument, std::string_view usual) {
  static const std::map<std::string, Gate> functions = {
      {"sigmoid", [](float x) { return 1 / (1 + std::exp(-x)); }},
      {"tanh", [](float x) { return std::tanh(x); }},
      {"relu", [](float x) { return std::max(x, 0.0F); }},
      {"linear", [](float x) { return x; }}};
  const auto found = functions.find(node.text(argument, usual));
  if (found == functions.end()) throw NotKnown();
  return found->second;
}

// x is [steps, batch, features]. A state is [batch, width], with the directions side by side.
class Lstm {
 public:
  explicit Lstm(const Node& node)
      : node_(node),
        steps_(node.shape()[0]),
        batch_(node.shape()[1]),
        hidden_(node.shape("weight_hh")[1]),
        width_(node.output().shape[2]),
        h_(loaded<float>(reshaped(node.tensor("initial_h"), {batch_, width_}))),
        c_(loaded<float>(reshaped(node.tensor("initial_c"), {batch_, width_}))) {
    if (node.has("peephole") || node.has("clip") || node.shape().size() != 3) throw NotKnown();
    require_time_for(4 * static_cast<double>(width_) * static_cast<double>(steps_ * batch_) *
                     static_cast<double>(hidden_ + node.shape()[2]));
    sequence_.resize(node.output().elements());
  }

  std::vector<Bytes> run() {
    const std::string direction = node_.text("direction", "forward");
    pass("", 0, direction == "reverse");
    if (direction == "bidirectional") pass("_back", hidden_, true);
    const DType dtype = node_.output().dtype;
    return {stored(dtype, node_.flag("output_sequence") ? sequence_ : h_), stored(dtype, h_),
            stored(dtype, c_)};
  }

 private:
  Matrix gate_weights(const std::string& name, int64_t length) const {
    if (node_.shape(name) != Ints{4 * hidden_, length}) throw NotKnown();
    return {node_.tensor(name), 0, 4 * hidden_};
  }

  // The gates lie in the order input, forget, output, cell.
  void pass(const std::string& suffix, int64_t column, bool is_reversed) {
    const int64_t gates = 4 * hidden_;
    const Matrix from_input = gate_weights("weight_ih" + suffix, node_.shape()[2]);
    const Matrix from_state = gate_weights("weight_hh" + suffix, hidden_);
    const std::vector<float> bias =
        node_.has("bias" + suffix) ? loaded<float>(reshaped(node_.tensor("bias" + suffix), {gates}))
                                   : std::vector<float>(gates);
    const Gate opening = gate_function(node_, "recurrent_activation", "sigmoid");
    const Gate candidate = gate_function(node_, "cell_activation", "tanh");
    const Gate squash = gate_function(node_, "activation", "tanh");
    const bool keeps_steps = node_.flag("output_sequence");
    std::vector<float> of_input(gates);
    std::vector<float> of_state(gates);
    Matrix state(1, hidden_);
    for (int64_t turn = 0; turn < steps_ * batch_; ++turn) {
      const int64_t step = is_reversed ? steps_ - 1 - turn / batch_ : turn / batch_;
      const int64_t row = step * batch_ + turn % batch_;
      float* h = &h_[turn % batch_ * width_ + column];
      float* c = &c_[turn % batch_ * width_ + column];
      std::copy_n(h, hidden_, state.row(0).data());
      Matrix(node_.tensor("x"), row, 1).multiply(from_input, of_input.data(), gates);
      state.multiply(from_state, of_state.data(), gates);
      for (int64_t i = 0; i < hidden_; ++i) {
        const auto sum = [&](int64_t gate) {
          const int64_t at = gate * hidden_ + i;
          return of_input[at] + of_state[at] + bias[at];
        };
        c[i] = opening(sum(1)) * c[i] + opening(sum(0)) * candidate(sum(3));
        h[i] = opening(sum(2)) * squash(c[i]);
      }
      if (keeps_steps) std::copy_n(h, hidden_, &sequence_[row * width_ + column]);
    }
  }

  const Node& node_;
  int64_t steps_;
  int64_t batch_;
  int64_t hidden_;
  int64_t width_;
  std::vector<float> h_;
  std::vector<float> c_;
  std::vector<float> sequence_;
};

}  // namespace

PartsKernels recurrent_kernels() {
  return {{"lstm", [](const Node& node) { return Lstm(node).run(); }}};
}

}  // namespace modelwhy::coreml
