// Layers with packed weights that take and give floats. Those with integer weights quantize each input on a grid that
// spans its own values, as PyTorch's x86 kernels do.
#include "packed.hpp"

namespace opweave::quantized {
namespace {

using Optional = std::optional<Value>;

/// The grid that spans the values of `x`, with 7 bits if the range is reduced.
Grid own_grid(Context& cx, Value x, bool reduce_range) {
  constexpr float smallest_scale = 6.1e-5F;
  constexpr double scale_of_nothing = 0.1;
  const double top = reduce_range ? 127 : 255;
  const Extent extent = Extent::of_all(cx, cx.cast(x, f32));
  const auto computed_in = [&](DType dtype) {
    const Value least = cx.cast(extent.least, dtype);
    const Value span = cx.cast(extent.greatest, dtype) - least;
    const Value step = where(span > 0, span / top, scale_of_nothing);
    const Value zero_point = cx.op("Round", {cx.cast(-least / step, f32)});
    return uniform_grid(cx, clamped(cx, cx.cast(step, f32), smallest_scale, {}), cx.cast(zero_point, i32));
  };
  return cx.either([&] { return computed_in(f64); }, [&] { return computed_in(f32); });
}

Value on_own_grid(Context& cx, Value x, bool reduce_range) {
  return round_to_grid(cx, x, own_grid(cx, x, reduce_range), Levels::of(u8));
}

/// A packed linear layer, whose weight is dequantized once however often it is applied.
class Linear {
 public:
  Linear(Context& cx, const Arg& packed, bool reduce_range)
      : cx_(cx), weight_(weight_of(cx, packed)), packed_(packed), reduce_range_(reduce_range) {}

  [[nodiscard]] bool quantizes() const { return !packed_[scales].is_none(); }
  [[nodiscard]] Value weight() const { return weight_; }
  [[nodiscard]] Arg offsets() const { return packed_[bias]; }

  Value operator()(Value x) const {
    return cx_.call("aten::linear", {quantizes() ? on_own_grid(cx_, x, reduce_range_) : x, weight_, offsets()});
  }

 private:
  Context& cx_;
  Value weight_;
  Arg packed_;
  bool reduce_range_;
};

void add_linear_layers(Pack& pack, bool relu) {
  const auto rule = [relu](Context& cx, const AllArguments& all) {
    const Args& a = all.items;
    const Value y = Linear(cx, a[1], a.size() > 2 && a[2].as<bool>())(a[0].as<Value>());
    return relu ? cx.call("aten::relu", {y}) : y;
  };
  const std::string operands = std::string("(Tensor X, ") + packed_classes + "LinearPackedParamsBase W_prepack";
  pack.op((relu ? "quantized::linear_relu_dynamic" : "quantized::linear_dynamic") + operands +
          ", bool reduce_range=False) -> Tensor Y")
      .rule(since(9), rule);
  pack.op((relu ? "quantized::linear_relu_dynamic_fp16" : "quantized::linear_dynamic_fp16") + operands +
          ") -> Tensor Y")
      .rule(since(9), rule);
}

void add_convolutions(Pack& pack) {
  const auto add = [&](const std::string& name, const char* type, Value (*compute)(Context&, Value, const Arg&)) {
    pack.op(name + "(Tensor qx, " + packed_classes + type +
            "PackedParamsBase packed_weight, bool reduce_range=False) -> Tensor")
        .rule(since(9), [compute](Context& cx, Value x, const Arg& packed, bool reduce_range) {
          // PyTorch rounds the result to the grid of the input.
          const Grid grid = own_grid(cx, x, reduce_range);
          const Levels levels = Levels::of(u8);
          return round_to_grid(cx, compute(cx, round_to_grid(cx, x, grid, levels), packed), grid, levels);
        });
  };
  add("quantized::conv1d_dynamic", "Conv2d", convolve);
  add("quantized::conv2d_dynamic", "Conv2d", convolve);
  add("quantized::conv3d_dynamic", "Conv3d", convolve);
  add("quantized::conv_transpose1d_dynamic", "Conv2d", convolve_transposed);
  add("quantized::conv_transpose2d_dynamic", "Conv2d", convolve_transposed);
  add("quantized::conv_transpose3d_dynamic", "Conv3d", convolve_transposed);
}

// Embeddings. The reader gives [integers, scales, zero points], and the zero points have fractions.

/// The rows of the table at a vector of indices. Only those are dequantized.
Value rows_at(Context& cx, const Arg& packed, Value indices) {
  if (!packed.is_container()) decline("does not know how this table is packed");
  const auto pick = [&](Value table) { return cx.call("aten::index_select", {table, 0, indices}); };
  const Value steps = pick(packed[scales].as<Value>());
  const Value offsets = steps * pick(packed[zero_points].as<Value>());
  return dequantize(cx, pick(packed[integers].as<Value>()), {steps, {}, 0}) - weave::unsqueeze(cx, offsets, {1});
}

Value embedding(Context& cx, const Arg& packed, Value indices) {
  const Value rows = rows_at(cx, packed, weave::reshape(cx, indices, {indices.numel()}));
  Sizes shape = indices.shape();
  shape.push_back(rows.size(1));
  return weave::reshape(cx, rows, shape);
}

Value embedding_bag(Context& cx, const Arg& packed, Value indices, Optional offsets, bool /*scales_gradient*/,
                    std::int64_t mode, bool pruned, Optional factors, const Arg& /*mapping*/, bool has_last_offset) {
  if (mode != 0 || pruned) decline("only sums the rows of a table that is not pruned");
  Value rows = embedding(cx, packed, indices);
  if (factors) rows = rows * weave::unsqueeze(cx, weave::reshape(cx, cx.cast(*factors, f32), indices.shape()), {-1});
  if (indices.rank() == 2 && !offsets && !has_last_offset) return weave::reduce(cx, "ReduceSum", rows, {1}, false);
  if (indices.rank() != 1 || !offsets) decline("needs a vector of indices with offsets, or a matrix without");
  // A row belongs to the last bag that starts at or before it.
  const SymInt count = indices.size(0);
  const SymInt bags = offsets->size(0);
  const Value starts = cx.call("aten::index_add", {weave::full(cx, {count + 1}, 0, i64), 0, cx.cast(*offsets, i64),
                                                   weave::full(cx, {bags}, 1, i64)});
  const Value owners = cx.call("aten::cumsum", {weave::slice(cx, starts, 0, 0, count), 0}) - 1;
  const Value sums = cx.call("aten::index_add", {weave::full(cx, {bags, rows.size(1)}, 0, f32), 0, owners, rows});
  return has_last_offset ? weave::slice(cx, sums, 0, 0, -1) : sums;
}

void add_embeddings(Pack& pack) {
  const std::string table = std::string("(") + packed_classes + "EmbeddingPackedParamsBase weight, Tensor indices, ";
  pack.op("quantized::embedding_byte" + table + "bool pruned_weights=False) -> Tensor").rule(since(9), embedding);
  pack.op("quantized::embedding_bag_byte" + table +
          "Tensor? offsets=None, bool scale_grad_by_freq=False, int mode=0, bool pruned_weights=False, "
          "Tensor? per_sample_weights=None, Tensor? compressed_indices_mapping=None, "
          "bool include_last_offset=False) -> Tensor")
      .rule(since(9), embedding_bag);
}

// Recurrent layers. ONNX's nodes cannot quantize the state at each step, so those with integer weights are Scans.

/// The next state, from the two products and the state before: the hidden values and, for an LSTM, the cell's.
using Step = Values (*)(Context& cx, Value from_input, Value from_hidden, const Values& state);

Values gates_of(Context& cx, Value all, int count) {
  return weave::split(cx, all, -1, Sizes(count, all.size(-1) / count));
}

Values lstm_step(Context& cx, Value from_input, Value from_hidden, const Values& state) {
  if (state.size() != 2) decline("needs the hidden values and the cell's");
  const Values gates = gates_of(cx, from_input + from_hidden, 4);
  const auto open = [&](std::size_t gate) { return cx.op("Sigmoid", {gates[gate]}); };
  const Value cell = (open(1) * state[1]) + (open(0) * cx.op("Tanh", {gates[2]}));
  return {open(3) * cx.op("Tanh", {cell}), cell};
}

Values gru_step(Context& cx, Value from_input, Value from_hidden, const Values& state) {
  const Values outer = gates_of(cx, from_input, 3);
  const Values inner = gates_of(cx, from_hidden, 3);
  const auto open = [&](std::size_t gate) { return cx.op("Sigmoid", {outer[gate] + inner[gate]}); };
  const Value candidate = cx.op("Tanh", {outer[2] + (open(0) * inner[2])});
  return {candidate + (open(1) * (state[0] - candidate))};
}

Values tanh_step(Context& cx, Value from_input, Value from_hidden, const Values& /*state*/) {
  return {cx.op("Tanh", {from_input + from_hidden})};
}

Values relu_step(Context& cx, Value from_input, Value from_hidden, const Values& /*state*/) {
  return {cx.op("Relu", {from_input + from_hidden})};
}

Values state_in(const Arg& given) {
  Values state = given.is_container() ? given.as<Values>() : Values{given.as<Value>()};
  if (state.empty()) decline("needs a state");
  return state;
}

/// One layer in one direction. The reader gives [for the input, for the state, whether the range is reduced].
struct Direction {
  Linear input;
  Linear hidden;

  Direction(Context& cx, const Arg& packed)
      : input(cx, known(packed)[0], packed[2].as<bool>()), hidden(cx, packed[1], packed[2].as<bool>()) {}

  static Arg known(const Arg& packed) {
    if (!packed.is_container()) decline("does not know how these weights are packed");
    return packed;
  }
};

Type type_without(Value x, std::ptrdiff_t leading_axes) {
  const Sizes shape = x.shape();
  return {OPW_TENSOR, x.dtype(), Args(shape.begin() + leading_axes, shape.end())};
}

/// The last state, and then the outputs. `running`, [time, batch, 1], marks the steps that each sequence has. The
/// others count as zeros, which widen no grid.
Values scan(Context& cx, Step step, const Direction& weights, Value x, const Values& first, Value running,
            bool backwards) {
  Values inputs = first;
  inputs.push_back(weights.input(x));  // all steps share one grid
  if (running) inputs.push_back(running);
  std::vector<Type> types;
  types.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) types.push_back(type_without(inputs[i], i < first.size() ? 0 : 1));
  const Arg body = cx.graph(types, [&](const Args& formals) {
    const auto given = Arg(formals).as<Values>();
    const auto while_running = [&](Value now, const Arg& otherwise) {
      return running ? where(given.back(), now, otherwise) : now;
    };
    const Values before(given.begin(), given.begin() + std::ssize(first));
    Values after = step(cx, given[first.size()], weights.hidden(while_running(before[0], 0)), before);
    const Value output = while_running(after[0], 0);
    for (std::size_t i = 0; i < after.size(); ++i) after[i] = while_running(after[i], before[i]);
    after.push_back(output);
    return Args(after.begin(), after.end());
  });
  const std::size_t scanned = inputs.size() - first.size();
  const std::int64_t direction = backwards ? 1 : 0;
  auto results = Arg(cx.ops("Scan", first.size() + 1, inputs,
                            {{"body", body},
                             {"num_scan_inputs", scanned},
                             {"scan_input_directions", Ints(scanned, direction)},
                             {"scan_output_directions", Ints{direction}}}))
                     .as<Values>();
  for (std::size_t i = 0; i < first.size(); ++i) cx.assume_shape(results[i], first[i].shape());
  cx.assume_shape(results.back(), {x.size(0), first[0].size(0), first[0].size(1)});
  return results;
}

/// The arguments from the first state to `bidirectional`, which all forms of the layers have.
class Stack {
 public:
  Stack(Context& cx, Step step, const Args& all, std::size_t start)
      : cx_(cx), step_(step), first_(state_in(all[start])), sides_(all[start + 6].as<bool>() ? 2 : 1) {
    if (all[start + 5].as<bool>() && !all[start + 4].is(0)) decline("drops values at random; call eval() on the model");
    for (const Arg& packed : all[start + 1].as<Args>()) directions_.emplace_back(cx, packed);
    if (directions_.empty() || std::ssize(directions_) != all[start + 3].as<std::int64_t>() * sides_)
      decline("needs weights for each layer and direction");
  }

  [[nodiscard]] bool quantizes() const {
    return std::ranges::any_of(directions_,
                               [](const Direction& d) { return d.input.quantizes() || d.hidden.quantizes(); });
  }

  /// The parameters of the float operator.
  [[nodiscard]] Values weights() const {
    Values all;
    for (const Direction& d : directions_) {
      all.insert(all.end(), {d.input.weight(), d.hidden.weight()});
      for (const Linear* layer : {&d.input, &d.hidden}) {
        const Arg given = layer->offsets();
        all.push_back(given.is_none() ? weave::full(cx_, {layer->weight().size(0)}, 0, f32) : given.as<Value>());
      }
    }
    return all;
  }

  /// The outputs for `x`, [time, batch, width], and then the last states.
  [[nodiscard]] Args run(Value x, Value running) const {
    std::vector<Values> last(first_.size());
    Values sides;
    for (std::int64_t i = 0; i < std::ssize(directions_); ++i) {
      Values first;
      for (const Value& part : first_) first.push_back(cx_.call("aten::select.int", {part, 0, i}));
      const Values results = scan(cx_, step_, directions_[i], x, first, running, i % sides_ == 1);
      for (std::size_t part = 0; part < last.size(); ++part)
        last[part].push_back(weave::unsqueeze(cx_, results[part], {0}));
      sides.push_back(results.back());
      if (std::ssize(sides) == sides_) x = weave::concat(cx_, std::exchange(sides, {}), 2);
    }
    Args results{x};
    for (const Values& part : last) results.emplace_back(weave::concat(cx_, part, 0));
    return results;
  }

 private:
  Context& cx_;
  Step step_;
  Values first_;
  std::int64_t sides_;
  std::vector<Direction> directions_;
};

/// The quantized LSTM has two more arguments, which say which kernel runs.
void require_dynamic(const Args& a) {
  constexpr std::size_t dtype = 9;
  if (a.size() > dtype && !a[dtype].same_as(f16) && !a[dtype + 1].as<bool>()) decline("needs use_dynamic=True");
}

Callback on_sequences(Step step, const char* float_op) {
  return [step, float_op](Context& cx, const AllArguments& all) {
    const Args& a = all.items;
    require_dynamic(a);
    const Stack stack(cx, step, a, 1);
    if (!stack.quantizes())
      return cx.call<Arg>(float_op, {a[0], a[1], stack.weights(), true, a[4], 0.0, false, a[7], a[8]});
    const std::int64_t time_axis = a[8].as<bool>() ? 1 : 0;
    Args results = stack.run(weave::move_axis(cx, a[0].as<Value>(), time_axis, 0), {});
    results[0] = weave::move_axis(cx, results[0].as<Value>(), 0, time_axis);
    return Arg::tuple(results);
  };
}

Callback on_packed_sequences(Step step, const char* float_op) {
  return [step, float_op](Context& cx, const AllArguments& all) {
    const Args& a = all.items;
    require_dynamic(a);
    const Stack stack(cx, step, a, 2);
    if (!stack.quantizes())
      return cx.call<Arg>(float_op, {a[0], a[1], a[2], stack.weights(), true, a[5], 0.0, false, a[8]});
    const auto [x, lengths] =
        cx.call<std::pair<Value, Value>>("aten::_pad_packed_sequence", {a[0], a[1], false, 0.0, -1});
    const Value steps = weave::unsqueeze(cx, weave::iota(cx, x.size(0)), {1, 2});
    Args results = stack.run(x, steps < weave::unsqueeze(cx, lengths, {1}));
    results[0] = cx.call<Arg>("aten::_pack_padded_sequence", {results[0], lengths, false})[0];
    return Arg::tuple(results);
  };
}

/// The biases among the arguments are packed with the weights too. A cell always reduces the range.
Callback cell(Step step) {
  return [step](Context& cx, Value x, const Arg& before, const Arg& for_input, const Arg& for_state, const Arg&,
                const Arg&) {
    const Values state = state_in(before);
    const Values after = step(cx, Linear(cx, for_input, true)(x), Linear(cx, for_state, true)(state[0]), state);
    return after.size() == 1 ? Arg(after[0]) : Arg::tuple({after.begin(), after.end()});
  };
}

void add_recurrent(Pack& pack) {
  const std::string layers =
      " hx, __torch__.torch.classes.rnn.CellParamsBase[] params, bool has_biases, int num_layers, float dropout, "
      "bool train, bool bidirectional";
  const std::string of_lstm = ", *, ScalarType? dtype=None, bool use_dynamic=False) -> (Tensor, Tensor, Tensor)";
  pack.op("aten::quantized_lstm.input(Tensor input, Tensor[]" + layers + ", bool batch_first" + of_lstm)
      .rule(since(9), on_sequences(lstm_step, "aten::lstm.input"));
  pack.op("aten::quantized_lstm.data(Tensor data, Tensor batch_sizes, Tensor[]" + layers + of_lstm)
      .rule(since(9), on_packed_sequences(lstm_step, "aten::lstm.data"));
  pack.op("aten::quantized_gru.input(Tensor input, Tensor" + layers + ", bool batch_first) -> (Tensor, Tensor)")
      .rule(since(9), on_sequences(gru_step, "aten::gru.input"));
  pack.op("aten::quantized_gru.data(Tensor data, Tensor batch_sizes, Tensor" + layers + ") -> (Tensor, Tensor)")
      .rule(since(9), on_packed_sequences(gru_step, "aten::gru.data"));

  const std::string linear = std::string(packed_classes) + "LinearPackedParamsBase";
  const std::string weights = " hx, " + linear + " w_ih, " + linear + " w_hh, ";
  pack.op("quantized::quantized_lstm_cell_dynamic(Tensor input, Tensor[]" + weights +
          "Tensor bias_ih, Tensor bias_hh) -> (Tensor, Tensor)")
      .rule(since(9), cell(lstm_step));
  const std::string of_cell = "(Tensor input, Tensor" + weights + "Tensor b_ih, Tensor b_hh) -> Tensor";
  pack.op("quantized::quantized_gru_cell_dynamic" + of_cell).rule(since(9), cell(gru_step));
  pack.op("quantized::quantized_rnn_tanh_cell_dynamic" + of_cell).rule(since(9), cell(tanh_step));
  pack.op("quantized::quantized_rnn_relu_cell_dynamic" + of_cell).rule(since(9), cell(relu_step));
}

}  // namespace

void add_dynamic(Pack& pack) {
  for (const bool relu : {false, true}) add_linear_layers(pack, relu);
  add_convolutions(pack);
  add_embeddings(pack);
  add_recurrent(pack);
}

}  // namespace opweave::quantized
