// Attention, and the fused layers of torch.nn that are built on it.
#include "plugins/common/attention.hpp"

#include <cmath>

namespace opweave::opset9::attention_rules {
namespace {

using namespace common;

using Mask = std::optional<Value>;

Value scaled(Context& cx, Value query, const Scalar& scale) {
  if (!scale.is_none()) return query * cx.tensor(scale, query.dtype());
  const SymInt width = query.size(-1);
  if (width.known()) return query * (1 / std::sqrt(static_cast<double>(*width)));
  return query / cx.op("Sqrt", {cx.tensor(width, query.dtype())});
}

// Scores are float32 at least: in 16 bits, adding a mask overflows. `mask` takes in the causal one.
Value scores_of(Context& cx, Value query, Value key, Mask& mask, bool causal, const Scalar& scale) {
  Value scores = matmul(cx, scaled(cx, widened(cx, query), scale), swap_last_axes(cx, widened(cx, key)));
  if (causal) {
    const Value earlier = causal_mask(cx, query.size(-2), key.size(-2));
    if (mask) {
      mask = where(earlier, additive_mask(cx, *mask, scores.dtype()), -infinity);
    } else {
      scores = scores + additive_mask(cx, earlier, scores.dtype());
    }
  }
  return mask ? scores + additive_mask(cx, *mask, scores.dtype()) : scores;
}

// The result, and the share of each key in it.
std::pair<Value, Value> attend(Context& cx, Value query, Value key, Value value, Mask mask, double dropout, bool causal,
                               const Scalar& scale, bool grouped) {
  const DType dtype = query.dtype();
  if (grouped) {
    key = repeat_heads(cx, key, query.size(-3));
    value = repeat_heads(cx, value, query.size(-3));
  }
  Value shares = weave::softmax(cx, scores_of(cx, query, key, mask, causal, scale), -1);
  if (dropout > 0) shares = cx.call("aten::dropout", {shares, dropout, true});
  const auto finished = [&](Value x) { return cx.cast(mask ? zero_blind_queries(cx, x, *mask) : x, dtype); };
  return {finished(matmul(cx, shares, widened(cx, value))), finished(shares)};
}

Value attention(Context& cx, Value query, Value key, Value value, Mask mask, double dropout, bool causal,
                const Scalar& scale, bool grouped) {
  return attend(cx, query, key, value, mask, dropout, causal, scale, grouped).first;
}

std::pair<Value, Value> attention_with_shares(Context& cx, Value query, Value key, Value value, Mask mask,
                                              double dropout, bool causal, Mask dropout_mask, const Scalar& scale,
                                              bool grouped) {
  if (dropout_mask) decline("a given dropout mask is not supported");
  return attend(cx, query, key, value, mask, dropout, causal, scale, grouped);
}

// Where one of PyTorch's attention kernels has its arguments, after the query, key and value; `scale` is its last.
struct Kernel {
  const char* schema;
  int mask;  ///< 0 if it takes none
  int dropout;
  std::size_t results;
};

Callback rule_for(const Kernel& kernel) {
  return [kernel](Context& cx, const AllArguments& arguments) {
    const Args& args = arguments.items;
    const bool on_cpu = kernel.results == 2;
    if (!on_cpu) decline_if_used(cx, 1, kernel.results);
    const bool grouped = !args[0].as<Value>().size(-3).same_as(args[1].as<Value>().size(-3));
    const Value result = cx.call("aten::scaled_dot_product_attention",
                                 {args[0], args[1], args[2], kernel.mask == 0 ? Arg() : args[kernel.mask],
                                  args[kernel.dropout], args[kernel.dropout + 1]},
                                 {{"scale", args.back()}, {"enable_gqa", grouped}});
    if (!on_cpu || !cx.uses_result(1)) return padded_results({result}, kernel.results);
    const auto query = args[0].as<Value>();
    auto mask = args[kernel.mask].as<Mask>();
    const Value scores = scores_of(cx, query, repeat_heads(cx, args[1].as<Value>(), query.size(-3)), mask,
                                   args[kernel.dropout + 1].as<bool>(), args.back());
    const Value totals = cx.call("aten::logsumexp", {scores, Ints{-1}});
    return Arg::tuple({result, where(equal(totals, -infinity), 0, totals)});
  };
}

// The layers' masks hide a key where they are not zero. Type 1 is [batch, keys]; the others broadcast as they are.
Mask visible_keys(Context& cx, Mask mask, std::optional<std::int64_t> type) {
  if (!mask) return {};
  const Value visible = ~cx.cast(*mask, boolean);
  return type == 1 && visible.rank() == 2 ? weave::unsqueeze(cx, visible, {1, 2}) : visible;
}

std::pair<Value, Value> multi_head_attention(Context& cx, Value query, Value key, Value value, SymInt width,
                                             SymInt heads, Value in_weight, Value in_bias, Value out_weight,
                                             Value out_bias, Mask mask, bool need_weights, bool average_weights,
                                             std::optional<std::int64_t> mask_type) {
  const auto projected = [&](Value x, int part) {
    const auto rows = [&](Value all) { return weave::slice(cx, all, 0, width * part, width * (part + 1)); };
    const Value y = linear(cx, x, rows(in_weight), rows(in_bias));
    return weave::move_axis(cx, weave::reshape(cx, y, {x.size(0), x.size(1), heads, width / heads}), 1, 2);
  };
  const Args inputs{projected(query, 0), projected(key, 1), projected(value, 2), visible_keys(cx, mask, mask_type)};
  const Value mixed = cx.call("aten::scaled_dot_product_attention", inputs);
  const Value result =
      linear(cx, weave::reshape(cx, weave::move_axis(cx, mixed, 1, 2), query.shape()), out_weight, out_bias);
  if (!need_weights || !cx.uses_result(1)) return {result, {}};
  const Value shares = cx.call<std::pair<Value, Value>>("aten::_scaled_dot_product_attention_math", inputs).second;
  return {result, average_weights ? mean_over(cx, shares, {1}) : shares};
}

Value encoder_layer(Context& cx, Value x, SymInt width, SymInt heads, Value in_weight, Value in_bias, Value out_weight,
                    Value out_bias, bool use_gelu, bool norm_first, double eps, Value norm_weight_1, Value norm_bias_1,
                    Value norm_weight_2, Value norm_bias_2, Value up_weight, Value up_bias, Value down_weight,
                    Value down_bias, Mask mask, std::optional<std::int64_t> mask_type) {
  const auto residual = [&](Value y, Value weight, Value bias, const auto& branch) {
    const auto normalized = [&](Value z) { return cx.call("aten::layer_norm", {z, Sizes{width}, weight, bias, eps}); };
    return norm_first ? y + branch(normalized(y)) : normalized(y + branch(y));
  };
  x = residual(x, norm_weight_1, norm_bias_1, [&](Value y) {
    return multi_head_attention(cx, y, y, y, width, heads, in_weight, in_bias, out_weight, out_bias, mask, false, false,
                                mask_type)
        .first;
  });
  return residual(x, norm_weight_2, norm_bias_2, [&](Value y) {
    return linear(cx, cx.call(use_gelu ? "aten::gelu" : "aten::relu", {linear(cx, y, up_weight, up_bias)}), down_weight,
                  down_bias);
  });
}

constexpr std::array kernels{
    Kernel{"aten::_scaled_dot_product_flash_attention_for_cpu(Tensor query, Tensor key, Tensor value, "
           "float dropout_p=0., bool is_causal=False, *, Tensor? attn_mask=None, float? scale=None) "
           "-> (Tensor output, Tensor logsumexp)",
           5, 3, 2},
    Kernel{"aten::_scaled_dot_product_flash_attention(Tensor query, Tensor key, Tensor value, float dropout_p=0., "
           "bool is_causal=False, bool return_debug_mask=False, *, float? scale=None) -> (Tensor output, "
           "Tensor logsumexp, Tensor cum_seq_q, Tensor cum_seq_k, SymInt max_q, SymInt max_k, Tensor rng_state, "
           "Tensor unused, Tensor debug_attn_mask)",
           0, 3, 9},
    Kernel{"aten::_scaled_dot_product_efficient_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_bias, "
           "bool compute_log_sumexp, float dropout_p=0., bool is_causal=False, *, float? scale=None) "
           "-> (Tensor output, Tensor log_sumexp, Tensor philox_seed, Tensor philox_offset)",
           3, 5, 4},
    Kernel{"aten::_scaled_dot_product_cudnn_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_bias, "
           "bool compute_log_sumexp, float dropout_p=0., bool is_causal=False, bool return_debug_mask=False, *, "
           "float? scale=None) -> (Tensor output, Tensor logsumexp, Tensor cum_seq_q, Tensor cum_seq_k, SymInt max_q, "
           "SymInt max_k, Tensor philox_seed, Tensor philox_offset, Tensor debug_attn_mask)",
           3, 5, 9},
};

}  // namespace

void add_to(Pack& pack) {
  pack.op("aten::scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, "
          "float dropout_p=0., bool is_causal=False, *, float? scale=None, bool enable_gqa=False) -> Tensor")
      .rule(since(9), attention);
  pack.op("aten::_scaled_dot_product_attention_math(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, "
          "float dropout_p=0., bool is_causal=False, Tensor? dropout_mask=None, *, float? scale=None, "
          "bool enable_gqa=False) -> (Tensor, Tensor)")
      .rule(since(9), attention_with_shares);
  for (const Kernel& kernel : kernels) pack.op(kernel.schema).rule(since(9), rule_for(kernel));

  pack.op("aten::_native_multi_head_attention(Tensor query, Tensor key, Tensor value, int embed_dim, int num_head, "
          "Tensor qkv_weight, Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias, Tensor? mask=None, "
          "bool need_weights=True, bool average_attn_weights=True, int? mask_type=None) -> (Tensor, Tensor)")
      .rule(since(9), multi_head_attention);
  pack.op("aten::_transformer_encoder_layer_fwd(Tensor src, int embed_dim, int num_heads, Tensor qkv_weight, "
          "Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias, bool use_gelu, bool norm_first, float eps, "
          "Tensor norm_weight_1, Tensor norm_bias_1, Tensor norm_weight_2, Tensor norm_bias_2, Tensor ffn_weight_1, "
          "Tensor ffn_bias_1, Tensor ffn_weight_2, Tensor ffn_bias_2, Tensor? mask=None, int? mask_type=None) -> "
          "Tensor")
      .rule(since(9), encoder_layer);
}

}  // namespace opweave::opset9::attention_rules
