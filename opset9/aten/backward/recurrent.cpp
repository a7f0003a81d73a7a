// One direction of one LSTM layer and its gradients, as a trace on the CPU has them. Those of other recurrent layers
// are traced step by step, and need no rule of their own.
#include "opset9/formulas/saved.hpp"
#include "plugins/common/layers.hpp"
#include "plugins/common/loops.hpp"

namespace opweave::opset9::recurrent_gradients {
namespace {

using namespace common;

void require_plain_lstm(std::int64_t mode, const Ints& batch_sizes) {
  constexpr std::int64_t lstm = 2;
  if (mode != lstm || !batch_sizes.empty()) decline("is for an LSTM on sequences that are not packed");
}

Value in_order(Context& cx, Value series, bool reverse) { return reverse ? weave::flip(cx, series, {0}) : series; }

/// `x` has its time first, whatever `batch_first` says. Without biases, their places hold other tensors.
Arg layer(Context& cx, Value x, Value input_weight, Value hidden_weight, Value input_bias, Value hidden_bias,
          Value hidden, Value cell, bool reverse, const Ints& batch_sizes, std::int64_t mode, const Arg& /*width*/,
          const Arg& /*layers*/, bool has_biases, const Arg& /*bidirectional*/, const Arg& /*batch_first*/,
          const Arg& /*train*/) {
  require_plain_lstm(mode, batch_sizes);
  const Values weights =
      joined(Values{input_weight, hidden_weight}, has_biases ? Values{input_bias, hidden_bias} : Values{});
  const Values state{with_rank(cx, hidden, 3), with_rank(cx, cell, 3)};
  const auto results = cx.call<Values>(
      "aten::lstm.input", {in_order(cx, x, reverse), state, weights, has_biases, 1, 0.0, false, false, false});
  return Arg::tuple({in_order(cx, results[0], reverse), fit(cx, results[1], hidden.shape()),
                     fit(cx, results[2], cell.shape()), unread_result(cx, 3, {"aten::mkldnn_rnn_layer_backward"}, 0)});
}

/// What each step starts from, given what each leaves.
Value before_each_step(Context& cx, Value first, Value series) {
  const Value all = weave::concat(cx, {weave::unsqueeze(cx, first, {0}), series}, 0);
  return cx.assume_shape(weave::slice(cx, all, 0, 0, series.size(0)), series.shape());
}

/// The outputs give the gates of all steps at once, and the gates give the cells.
struct Steps {
  Value input;
  Value forget;
  Value candidate;
  Value output;
  Value cells;

  Steps(Context& cx, Value sums, Value first_cell) {
    const Values gates = weave::split(cx, sums, -1, Sizes(4, sums.size(-1) / 4));
    input = cx.op("Sigmoid", {gates[0]});
    forget = cx.op("Sigmoid", {gates[1]});
    candidate = cx.op("Tanh", {gates[2]});
    output = cx.op("Sigmoid", {gates[3]});
    const Value added = input * candidate;
    cells = loop_and_stack(cx, sums.size(0), {first_cell}, [&](Value t, const Values& state) {
              const Value cell = pick(cx, forget, 0, t) * state[0] + pick(cx, added, 0, t);
              return StateAndSlices{{cell}, {cell}};
            }).slices[0];
  }
};

using Gradient = std::optional<Value>;

Arg gradients(Context& cx, Value x, Value input_weight, Value hidden_weight, Value input_bias, Value hidden_bias,
              Value given_hidden, Value given_cell, Value outputs, const Arg& /*last_hidden*/, const Arg& /*last_cell*/,
              Gradient of_outputs, Gradient of_last_hidden, Gradient of_last_cell, bool reverse, std::int64_t mode,
              const Arg& /*width*/, const Arg& /*layers*/, bool has_biases, const Arg& /*train*/,
              const Arg& /*bidirectional*/, const Ints& batch_sizes, const Arg& /*batch_first*/,
              const Arg& /*workspace*/) {
  require_plain_lstm(mode, batch_sizes);
  const SymInt length = x.size(0);
  const Sizes shape{x.size(1), hidden_weight.size(1)};
  x = in_order(cx, x, reverse);
  const Value first_cell = fit(cx, given_cell, shape);
  const Value hiddens = before_each_step(cx, fit(cx, given_hidden, shape), in_order(cx, outputs, reverse));
  const Steps steps(cx,
                    linear(cx, x, input_weight, has_biases ? input_bias + hidden_bias : Value()) +
                        linear(cx, hiddens, hidden_weight, {}),
                    first_cell);

  // The slopes of a step's output by its cell, and of the cell or, for the last gate, the output by each gate's sum.
  const Value squashed = cx.op("Tanh", {steps.cells});
  const Value by_cell = steps.output * (1 - squashed * squashed);
  const Value by_sums = weave::concat(
      cx,
      {steps.candidate * steps.input * (1 - steps.input),
       before_each_step(cx, first_cell, steps.cells) * steps.forget * (1 - steps.forget),
       steps.input * (1 - steps.candidate * steps.candidate), squashed * steps.output * (1 - steps.output)},
      -1);
  const auto or_zeros = [&](Gradient g) { return g ? fit(cx, *g, shape) : weave::full(cx, shape, 0, x.dtype()); };
  const Value from_outputs = of_outputs ? in_order(cx, *of_outputs, reverse) : Value();
  const StateAndSlices back = loop_and_stack(
      cx, length, {or_zeros(of_last_hidden), or_zeros(of_last_cell)}, [&](Value iteration, const Values& state) {
        const auto now = [&](Value series) { return pick(cx, series, 0, (length - 1) - iteration); };
        const Value of_hidden = from_outputs ? state[0] + now(from_outputs) : state[0];
        const Value of_cell = state[1] + of_hidden * now(by_cell);
        const Value of_sums = weave::concat(cx, {of_cell, of_cell, of_cell, of_hidden}, -1) * now(by_sums);
        return StateAndSlices{{matmul(cx, of_sums, hidden_weight), of_cell * now(steps.forget)}, {of_sums}};
      });

  const Value of_sums = weave::flip(cx, back.slices[0], {0});
  const auto as_rows = [&](Value series) { return weave::reshape(cx, series, {length * shape[0], series.size(2)}); };
  const auto of_weight = [&](Value series) {
    return matmul(cx, swap_last_axes(cx, as_rows(of_sums)), as_rows(series));
  };
  if (!has_biases && (cx.uses_result(3) || cx.uses_result(4))) decline("the layer has no biases");
  const Value of_bias = has_biases ? sum_over(cx, of_sums, {0, 1}) : Value();
  return Arg::tuple({in_order(cx, matmul(cx, of_sums, input_weight), reverse), of_weight(x), of_weight(hiddens),
                     of_bias, of_bias, fit(cx, back.state[0], given_hidden.shape()),
                     fit(cx, back.state[1], given_cell.shape())});
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("aten::mkldnn_rnn_layer(Tensor input, Tensor weight0, Tensor weight1, Tensor weight2, Tensor weight3, "
          "Tensor hx_, Tensor cx_, bool reverse, int[] batch_sizes, int mode, int hidden_size, int num_layers, "
          "bool has_biases, bool bidirectional, bool batch_first, bool train) -> (Tensor, Tensor, Tensor, Tensor)")
      .rule(since(9), layer);
  pack.op("aten::mkldnn_rnn_layer_backward(Tensor input, Tensor weight1, Tensor weight2, Tensor weight3, "
          "Tensor weight4, Tensor hx_, Tensor cx_tmp, Tensor output, Tensor hy_, Tensor cy_, Tensor? grad_output, "
          "Tensor? grad_hy, Tensor? grad_cy, bool reverse, int mode, int hidden_size, int num_layers, "
          "bool has_biases, bool train, bool bidirectional, int[] batch_sizes, bool batch_first, Tensor workspace) -> "
          "(Tensor, Tensor, Tensor, Tensor, Tensor, Tensor, Tensor)")
      .rule(since(9), gradients);
}

}  // namespace opweave::opset9::recurrent_gradients
