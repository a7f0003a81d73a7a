// Recurrent layers and their cells.
#include "opset9/formulas/packing.hpp"
#include "plugins/common/layers.hpp"

namespace opweave::opset9::recurrent_rules {
namespace {

using namespace common;

using Bias = std::optional<Value>;

// One layer's parameters for one direction. Biases and the projection may be missing.
struct Weights {
  Value input;
  Value hidden;
  Value input_bias;
  Value hidden_bias;
  Value projection;
};

// A state is the hidden values and then, for an LSTM, the cell's.
using State = Values;

// A step gets the input already multiplied by its weights, which is done for all steps at once.
using Step = State (*)(Context& cx, Value from_input, const State& state, const Weights& weights);

Value from_hidden(Context& cx, const State& state, const Weights& weights) {
  return linear(cx, state[0], weights.hidden, weights.hidden_bias);
}

Values gates_of(Context& cx, Value all, int count) {
  return weave::split(cx, all, -1, Sizes(count, all.size(-1) / count));
}

Value sigmoid(Context& cx, Value x) { return cx.op("Sigmoid", {x}); }
Value tanh(Context& cx, Value x) { return cx.op("Tanh", {x}); }

State tanh_step(Context& cx, Value from_input, const State& state, const Weights& weights) {
  return {tanh(cx, from_input + from_hidden(cx, state, weights))};
}

State relu_step(Context& cx, Value from_input, const State& state, const Weights& weights) {
  return {cx.op("Relu", {from_input + from_hidden(cx, state, weights)})};
}

State gru_step(Context& cx, Value from_input, const State& state, const Weights& weights) {
  const Values outer = gates_of(cx, from_input, 3);
  const Values inner = gates_of(cx, from_hidden(cx, state, weights), 3);
  const Value candidate = tanh(cx, outer[2] + sigmoid(cx, outer[0] + inner[0]) * inner[2]);
  return {candidate + sigmoid(cx, outer[1] + inner[1]) * (state[0] - candidate)};
}

State lstm_step(Context& cx, Value from_input, const State& state, const Weights& weights) {
  const Values gates = gates_of(cx, from_input + from_hidden(cx, state, weights), 4);
  const Value cell = sigmoid(cx, gates[1]) * state[1] + sigmoid(cx, gates[0]) * tanh(cx, gates[2]);
  const Value hidden = sigmoid(cx, gates[3]) * tanh(cx, cell);
  return {weights.projection ? linear(cx, hidden, weights.projection, {}) : hidden, cell};
}

struct Kind {
  const char* op;
  Step step;
  Ints gate_order;  ///< PyTorch's gates, in the order in which ONNX stacks them
  const char* activation = nullptr;
  bool linear_before_reset = false;
  bool aborts_if_empty = false;  ///< in the runtimes whose profiles say so
};

struct Layer {
  Value outputs;  ///< [time, batch, directions * width], or with the batch first
  State last;     ///< each [directions, batch, width]
};

// [directions, gates * width, ...]
Value stacked(Context& cx, const Kind& kind, const std::vector<Weights>& directions, Value Weights::* member) {
  Values all;
  for (const Weights& weights : directions) {
    const Value gates = weights.*member;
    const SymInt width = gates.size(0) / std::ssize(kind.gate_order);
    Values ordered;
    for (const std::int64_t gate : kind.gate_order)
      ordered.push_back(weave::slice(cx, gates, 0, width * gate, width * (gate + 1)));
    all.push_back(weave::unsqueeze(cx, weave::concat(cx, ordered, 0), {0}));
  }
  return weave::concat(cx, all, 0);
}

// A part of `first` that is left out stands for zeros, and without `lengths` each sequence has all steps.
Layer layer_by_node(Context& cx, const Kind& kind, Value lengths, Value x, const State& first,
                    const std::vector<Weights>& directions, bool batch_first) {
  if (directions[0].projection) decline("LSTM has no projections");
  if (x.dtype() == f64) decline("onnxruntime registers float64 kernels that fail when they run");
  const auto all = [&](Value Weights::* member) { return stacked(cx, kind, directions, member); };
  const Value bias = directions[0].input_bias
                         ? weave::concat(cx, {all(&Weights::input_bias), all(&Weights::hidden_bias)}, 1)
                         : Value();
  const SymInt width = directions[0].hidden.size(1);
  const SymInt count = std::ssize(directions);
  const Args results = cx.ops(
      kind.op, 1 + first.size(), joined(Values{x, all(&Weights::input), all(&Weights::hidden), bias, lengths}, first),
      {{"hidden_size", *width},
       {"direction", count.is(2) ? "bidirectional" : "forward"},
       {"activations", kind.activation != nullptr ? Arg(Args(directions.size(), kind.activation)) : Arg()},
       {"linear_before_reset", kind.linear_before_reset ? Arg(1) : Arg()}});
  const Value outputs = cx.assume_shape(results[0].as<Value>(), {x.size(0), count, x.size(1), width});
  const std::int64_t time_axis = batch_first ? 1 : 0;
  const Sizes shape{x.size(time_axis), x.size(1 - time_axis), width * count};
  const Ints order = batch_first ? Ints{2, 0, 1, 3} : Ints{0, 2, 1, 3};
  Layer layer{count.is(1) ? weave::move_axis(cx, weave::squeeze(cx, outputs, {1}), 0, time_axis)
                          : weave::reshape(cx, weave::permute(cx, outputs, order), shape)};
  for (std::size_t i = 1; i < results.size(); ++i) {
    layer.last.push_back(cx.assume_shape(results[i].as<Value>(), {count, x.size(1), width}));
  }
  return layer;
}

Type type_of(Value x, std::int64_t first_axis) {
  const Sizes shape = sizes_from(x, first_axis);
  return {OPW_TENSOR, x.dtype(), Args(shape.begin(), shape.end())};
}

// A state stays as it is at the steps that `mask`, [time, batch, 1], leaves out.
Layer direction_by_scan(Context& cx, Step step, Value mask, Value x, const State& first, const Weights& weights,
                        bool backwards) {
  const Value from_input = linear(cx, x, weights.input, weights.input_bias);
  std::vector<Type> types;
  for (const Value& part : first) types.push_back(type_of(part, 0));
  const Values scanned = mask ? Values{from_input, mask} : Values{from_input};
  for (const Value& series : scanned) types.push_back(type_of(series, 1));
  const Arg body = cx.graph(types, [&](const Args& inputs) {
    const auto given = Arg(inputs).as<Values>();
    State state = step(cx, given[first.size()], {given.begin(), given.begin() + std::ssize(first)}, weights);
    for (std::size_t i = 0; mask && i < state.size(); ++i) state[i] = where(given.back(), state[i], given[i]);
    return joined(state, {state[0]});
  });
  const Ints direction{backwards ? 1 : 0};
  const Args results = cx.ops("Scan", first.size() + 1, joined(first, scanned),
                              {{"body", body},
                               {"num_scan_inputs", std::ssize(scanned)},
                               {"scan_input_directions", Ints(scanned.size(), direction[0])},
                               {"scan_output_directions", direction}});
  Layer layer{cx.assume_shape(results.back().as<Value>(), joined({x.size(0)}, first[0].shape()))};
  for (std::size_t i = 0; i < first.size(); ++i) {
    layer.last.push_back(weave::unsqueeze(cx, cx.assume_shape(results[i].as<Value>(), first[i].shape()), {0}));
  }
  return layer;
}

State concatenated(Context& cx, const std::vector<State>& states) {
  State all;
  for (std::size_t part = 0; part < states.front().size(); ++part) {
    Values pieces;
    for (const State& state : states) pieces.push_back(state[part]);
    all.push_back(weave::concat(cx, pieces, 0));
  }
  return all;
}

Layer layer_by_scan(Context& cx, const Kind& kind, Value mask, Value x, const State& first,
                    const std::vector<Weights>& directions, bool batch_first) {
  Values outputs;
  std::vector<State> lasts;
  for (std::size_t i = 0; i < directions.size(); ++i) {
    State own;
    for (const Value& part : first) own.push_back(pick(cx, part, 0, cx.tensor(i)));
    const Layer half = direction_by_scan(cx, kind.step, mask, x, own, directions[i], i == 1);
    outputs.push_back(half.outputs);
    lasts.push_back(half.last);
  }
  return {weave::move_axis(cx, weave::concat(cx, outputs, 2), 0, batch_first ? 1 : 0), concatenated(cx, lasts)};
}

// PyTorch lists the parameters by layer, then by direction.
std::vector<Weights> unpack(const Values& parameters, std::int64_t sets, bool has_biases) {
  const std::int64_t each = sets > 0 ? std::ssize(parameters) / sets : 0;
  const std::int64_t plain = has_biases ? 4 : 2;
  if (each < plain) decline("the list of weights is too short for this many layers and directions");
  std::vector<Weights> all;
  for (std::int64_t i = 0; i < sets; ++i) {
    const auto at = [&](std::int64_t offset, bool present) {
      return present ? parameters[(i * each) + offset] : Value();
    };
    all.push_back({at(0, true), at(1, true), at(2, has_biases), at(3, has_biases), at(plain, each > plain)});
  }
  return all;
}

State state_of(const Arg& given) { return given.is_container() ? given.as<State>() : State{given.as<Value>()}; }

Arg tuple_of(const Values& values) { return Arg::tuple(Args(values.begin(), values.end())); }

// All layers of one call.
struct Stack {
  std::vector<Weights> weights;
  std::int64_t ways;
  double dropout;
  bool batch_first;
};

// The outputs, then the last state.
template <class Lower>
Values through_layers(Context& cx, const Stack& stack, Value x, const State& given, const Lower& lower) {
  if (stack.batch_first) x = weave::move_axis(cx, x, 0, 1);
  std::vector<State> lasts;
  for (std::int64_t begin = 0; begin < std::ssize(stack.weights); begin += stack.ways) {
    const std::int64_t end = begin + stack.ways;
    if (begin > 0 && stack.dropout > 0) x = cx.call("aten::dropout", {x, stack.dropout, true});
    State first;
    for (const Value& part : given) first.push_back(part ? weave::slice(cx, part, 0, begin, end) : part);
    const std::vector<Weights> own(stack.weights.begin() + begin, stack.weights.begin() + end);
    const Layer layer = lower(x, first, own, stack.batch_first && end == std::ssize(stack.weights));
    x = layer.outputs;
    lasts.push_back(layer.last);
  }
  return joined({x}, concatenated(cx, lasts));
}

// For nodes that cannot take an empty batch: rows are added before the first layer, and dropped after the last.
template <class Lower>
Values with_padded_batch(Context& cx, const Stack& stack, Value x, State given, const Lower& lower) {
  const std::int64_t axis = stack.batch_first ? 0 : 1;
  const Value padded = cx.call("weave::pad_batch", {x, axis});
  for (Value& part : given) part = cx.call("weave::pad_batch", {part, 1});
  Values results = through_layers(cx, stack, padded, given, lower);
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = cx.call("weave::unpad_batch", {results[i], i == 0 ? axis : 1, x, axis});
  }
  return results;
}

Callback layers_rule(const Kind& kind) {
  return [kind](Context& cx, Value x, const Arg& given, const Values& parameters, bool has_biases, std::int64_t depth,
                double dropout, bool train, bool bidirectional, bool batch_first) {
    const std::int64_t ways = bidirectional ? 2 : 1;
    const Stack stack{unpack(parameters, depth * ways, has_biases), ways, train ? dropout : 0, batch_first};
    const auto by_node = [&](const auto&... layer) { return layer_by_node(cx, kind, {}, layer...); };
    const auto by_scan = [&](const auto&... layer) { return layer_by_scan(cx, kind, {}, layer...); };
    const bool pads = kind.aborts_if_empty && x.size(batch_first ? 0 : 1).lowest() <= 0 &&
                      cx.about(OPW_ABOUT_WORKAROUND, "empty-recurrent").as<bool>();
    const State first = state_of(given);
    return tuple_of(cx.either(
        [&] {
          return pads ? with_padded_batch(cx, stack, x, first, by_node) : through_layers(cx, stack, x, first, by_node);
        },
        [&] { return through_layers(cx, stack, x, first, by_scan); }));
  };
}

Callback packed_rule(const Kind& kind) {
  return [kind](Context& cx, Value data, Value batch_sizes, const Arg& given, const Values& parameters, bool has_biases,
                std::int64_t depth, double dropout, bool train, bool bidirectional) {
    const std::int64_t ways = bidirectional ? 2 : 1;
    const Stack stack{unpack(parameters, depth * ways, has_biases), ways, train ? dropout : 0, false};
    const State first = state_of(given);
    const Packing packing = Packing::of_batch_sizes(cx, batch_sizes, first.at(0).size(1));
    const Value x = packing.unpack(data);
    const auto by_node = [&](const auto&... layer) {
      return layer_by_node(cx, kind, cx.cast(packing.lengths(), i32), layer...);
    };
    const auto by_scan = [&](const auto&... layer) {
      return layer_by_scan(cx, kind, weave::unsqueeze(cx, packing.mask(), {2}), layer...);
    };
    Values results = cx.either([&] { return through_layers(cx, stack, x, first, by_node); },
                               [&] { return through_layers(cx, stack, x, first, by_scan); });
    results[0] = packing.pack(results[0]);
    return tuple_of(results);
  };
}

Callback cell_rule(Step step) {
  return [step](Context& cx, Value x, const Arg& given, Value input, Value hidden, Bias input_bias, Bias hidden_bias) {
    const Weights weights{input, hidden, input_bias.value_or(Value()), hidden_bias.value_or(Value())};
    const State next = step(cx, linear(cx, x, input, weights.input_bias), state_of(given), weights);
    return next.size() == 1 ? Arg(next[0]) : tuple_of(next);
  };
}

void add_kind(Pack& pack, const std::string& name, const std::string& cell, const Kind& kind) {
  const bool has_cell = kind.step == lstm_step;
  const std::string start = has_cell ? "(Tensor input, Tensor[] hx, " : "(Tensor input, Tensor hx, ";
  pack.op(name + ".input" + start +
          "Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, "
          "bool batch_first) -> " +
          (has_cell ? "(Tensor, Tensor, Tensor)" : "(Tensor, Tensor)"))
      .rule(since(9), layers_rule(kind));
  pack.op(name + ".data(Tensor data, Tensor batch_sizes, " + (has_cell ? "Tensor[]" : "Tensor") +
          " hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional) -> " +
          (has_cell ? "(Tensor, Tensor, Tensor)" : "(Tensor, Tensor)"))
      .rule(since(9), packed_rule(kind));
  pack.op(cell + start + "Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? b_hh=None) -> " +
          (has_cell ? "(Tensor, Tensor)" : "Tensor"))
      .rule(since(9), cell_rule(kind.step));
}

}  // namespace

void add_to(Pack& pack) {
  add_kind(pack, "aten::rnn_tanh", "aten::rnn_tanh_cell", {"RNN", tanh_step, {0}, "Tanh"});
  add_kind(pack, "aten::rnn_relu", "aten::rnn_relu_cell", {"RNN", relu_step, {0}, "Relu"});
  add_kind(pack, "aten::gru", "aten::gru_cell", {"GRU", gru_step, {1, 0, 2}, nullptr, true, true});
  add_kind(pack, "aten::lstm", "aten::lstm_cell", {"LSTM", lstm_step, {0, 3, 1, 2}, nullptr, false, true});
}

}  // namespace opweave::opset9::recurrent_rules
