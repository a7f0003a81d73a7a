// torch.onnx.ops: ONNX nodes that a program asks for by name.
#include "plugins/common/onnx_ops.hpp"

#include <cmath>

#include "plugins/common/attention.hpp"

namespace opweave::opset9::onnx_ops_rules {
namespace {

using namespace common;

// Attention and RotaryEmbedding mean what PyTorch computes for them.

/// [batch, length, heads * width] as [batch, heads, length, width], which stays as it is.
Value split_heads(Context& cx, Value x, SymInt heads) {
  if (x.rank() == 4) return x;
  return weave::move_axis(cx, weave::reshape(cx, x, {x.size(0), x.size(1), heads, x.size(2) / heads}), 1, 2);
}

/// Undoes split_heads for `original`.
Value laid_out_like(Context& cx, Value x, Value original) {
  if (original.rank() == 4) return x;
  return weave::reshape(cx, weave::move_axis(cx, x, 1, 2), {x.size(0), x.size(2), x.size(1) * x.size(3)});
}

/// The scores after each step: the product, the mask, the cap and the softmax.
Values stages_of_scores(Context& cx, const AttentionCall& call, Value query, Value key) {
  const double scale = call.scale ? *call.scale : 1 / std::sqrt(static_cast<double>(*query.size(3)));
  const Value product = matmul(cx, query * scale, swap_last_axes(cx, repeat_heads(cx, key, query.size(1))));
  Value masked = product;
  if (call.causal) masked = masked + additive_mask(cx, causal_mask(cx, query.size(2), key.size(2)), query.dtype());
  if (call.mask) masked = masked + additive_mask(cx, *call.mask, query.dtype());
  const Value capped = call.softcap > 0 ? cx.op("Tanh", {masked / call.softcap}) * call.softcap : masked;
  const DType precision = call.softmax_dtype && is_floating(*call.softmax_dtype) ? *call.softmax_dtype : query.dtype();
  return {product, masked, capped, cx.cast(weave::softmax(cx, cx.cast(capped, precision), -1), query.dtype())};
}

Arg attention(Context& cx, const AllArguments& arguments) {
  const AttentionCall call(arguments.items);
  if (call.scores_stage < 0 || call.scores_stage > 3) decline("has an unknown qk_matmul_output_mode");
  const auto after = [&](std::optional<Value> past, Value x) {
    x = split_heads(cx, x, call.key_heads);
    return past ? weave::concat(cx, {*past, x}, 2) : x;
  };
  const Value query = split_heads(cx, call.query, call.query_heads);
  const Value key = after(call.past_key, call.key);
  const Value value = after(call.past_value, call.value);
  const bool plain = call.softcap == 0 && call.scores_stage == 0 && !call.softmax_dtype;
  const Values stages = plain && !cx.uses_result(3) ? Values(4) : stages_of_scores(cx, call, query, key);
  const Value mixed =
      plain ? cx.call("aten::scaled_dot_product_attention", {query, key, value, call.mask, 0.0, call.causal},
                      {{"scale", call.scale}, {"enable_gqa", true}})
            : matmul(cx, stages[3], repeat_heads(cx, value, query.size(1)));
  return Arg::tuple({laid_out_like(cx, mixed, call.query), key, value, stages[call.scores_stage]});
}

Value rotary_embedding(Context& cx, Value input, Value cos, Value sin, std::optional<Value> positions, bool interleaved,
                       SymInt heads, SymInt width) {
  const Value x = split_heads(cx, input, heads);
  if (width.is(0)) width = x.size(3);
  const auto table = [&](Value cache) {
    return weave::unsqueeze(cx, positions ? weave::take(cx, cache, 0, *positions) : cache, {1});
  };
  const auto half = [&](int which) {
    return interleaved ? weave::slice(cx, x, 3, which, width, 2)
                       : weave::slice(cx, x, 3, width / 2 * which, width / 2 * (which + 1));
  };
  Values parts{table(cos) * half(0) - table(sin) * half(1), table(sin) * half(0) + table(cos) * half(1)};
  if (interleaved)
    parts = {weave::reshape(cx, cx.call("aten::stack", {parts, 4}), joined(sizes_before(x, 3), {width}))};
  if (!width.same_as(x.size(3))) parts.push_back(weave::slice(cx, x, 3, width, weave::to_end));
  return laid_out_like(cx, weave::concat(cx, parts, 3), input);
}

// Symbolic nodes have no meaning in PyTorch, and are written as they are given.

constexpr int lowest_opset = 9;
constexpr int highest_opset = 26;

struct SymbolicNode {
  Args inputs;
  std::string op;
  std::vector<Type> results;
  Attributes attributes;
  std::string domain;
  std::optional<int> version;

  SymbolicNode(const Args& args, bool several)
      : inputs(args[0].as<Args>()),
        op(args[1].as<std::string>()),
        domain(args[12].as<std::string>()),
        version(args[13].as<std::optional<int>>()) {
    for (std::size_t i = 0; i < (several ? args[2].size() : 1); ++i) {
      Type& type = results.emplace_back();
      type.dtype = (several ? args[2][i] : args[2]).as<DType>();
      type.shape = (several ? args[3][i] : args[3]).as<Args>();
      if (bytes_of(type.dtype) == 0 || is_complex(type.dtype)) decline("a result has a dtype that is not supported");
    }
    for (std::size_t i = 0; i < args[4].size(); ++i) {
      attributes.push_back({args[4][i].as<std::string_view>(), attribute(args, i)});
    }
  }

  /// Its type is i, f or s, with a further s for a list. Its values are a range of the list of all of that type.
  static Arg attribute(const Args& args, std::size_t index) {
    const auto type = args[5][index].as<std::string_view>();
    const std::size_t kind = type.empty() ? std::string_view::npos : std::string_view("ifs").find(type.front());
    if (kind == std::string_view::npos) decline("an attribute has an unknown type");
    const auto [first, end] = args[6][index].as<std::pair<std::size_t, std::size_t>>();
    Args values;
    for (std::size_t i = first; i < end; ++i) {
      const Arg value = args[7 + kind][i];
      values.push_back(type.front() == 'f' ? Arg(value.as<double>()) : value);
    }
    return type.size() == 1 ? Arg(values)[0] : Arg(values);
  }

  [[nodiscard]] bool is_standard() const { return domain.empty() || domain == "ai.onnx"; }

  [[nodiscard]] Args emit_foreign(Context& cx) const {
    Args types;
    for (const Type& type : results) types.push_back(cx.make_type(type));
    return cx
        .ask(cx.api().emit_opaque, (domain + "::" + op).c_str(), version.value_or(1), Arg(inputs).raw(),
             Context::dict(attributes).raw(), Arg(types).raw())
        .as<Args>();
  }

  [[nodiscard]] Args emit_standard(Context& cx) const {
    const Args outputs = cx.ops(op.c_str(), results.size(), inputs, attributes);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const auto output = outputs[i].as<Value>();
      if (output.dtype() != results[i].dtype) {
        decline(op + " gives " + std::string(name_of(output.dtype())) +
                ", which is not the dtype that the program states");
      }
      cx.assume_shape(output, *results[i].shape);
    }
    return outputs;
  }
};

// There is one rule for each opset, which takes the nodes that are written for it. So the blacklist stops a node
// whose operator has since changed its meaning.
Callback symbolic_rule(int opset, bool several) {
  return [opset, several](Context& cx, const AllArguments& arguments) -> Arg {
    const SymbolicNode node(arguments.items, several);
    if (node.is_standard() && node.version && node.version != opset) {
      decline("the node is written for opset " + std::to_string(*node.version));
    }
    try {
      const Args outputs = node.is_standard() ? node.emit_standard(cx) : node.emit_foreign(cx);
      return several ? Arg(outputs) : outputs.front();
    } catch (const Failed& invalid) {  // the program's fault, not this pack's
      decline(invalid.reason);
    }
  };
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("onnx::Attention.opset23(Tensor Q, Tensor K, Tensor V, Tensor? attn_mask=None, Tensor? past_key=None, "
          "Tensor? past_value=None, *, bool is_causal=False, SymInt kv_num_heads=0, SymInt q_num_heads=0, "
          "SymInt qk_matmul_output_mode=0, float? scale=None, float softcap=0., SymInt? softmax_precision=None) "
          "-> (Tensor, Tensor, Tensor, Tensor)")
      .rule(since(9), attention);
  pack.op("onnx::RotaryEmbedding.opset23(Tensor x, Tensor cos_cache, Tensor sin_cache, Tensor? position_ids=None, *, "
          "bool interleaved=False, SymInt num_heads=0, SymInt rotary_embedding_dim=0) -> Tensor")
      .rule(since(9), rotary_embedding);

  const std::string rest =
      "str[] attr_keys, str[] attr_types, int[][] attr_pos, int[] attr_ints, float[] attr_floats, str[] attr_strs, "
      "str[] metadata_props_keys, str[] metadata_props_values, str domain=\"\", int? version=None) -> Tensor";
  Operator one =
      pack.op("onnx_symbolic::_symbolic(Tensor?[] inputs, str op_type, int onnx_dtype, *, SymInt[] shape, " + rest);
  Operator several = pack.op(
      "onnx_symbolic::_symbolic_multi_out(Tensor?[] inputs, str op_type, int[] onnx_dtypes, *, SymInt[][] shapes, " +
      rest + "[]");
  for (int opset = lowest_opset; opset <= highest_opset; ++opset) {
    one.rule(since(opset), symbolic_rule(opset, false));
    several.rule(since(opset), symbolic_rule(opset, true));
  }
}

}  // namespace opweave::opset9::onnx_ops_rules
