// Attention and rotary embeddings.
//
// PyTorch's operands are [batch, heads, length, width], and these kernels' [batch, length, heads * width]. The rules
// convert both ways, and the conversions cancel against the model's own.
#include "families.hpp"

namespace opweave::microsoft {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Value merge_heads(Context& cx, Value x) {
  return weave::reshape(cx, weave::permute(cx, x, {0, 2, 1, 3}), {x.size(0), x.size(2), x.size(1) * x.size(3)});
}

Value split_heads(Context& cx, Value x, SymInt heads) {
  return weave::permute(cx, weave::reshape(cx, x, {x.size(0), x.size(1), heads, x.size(2) / heads}), {0, 2, 1, 3});
}

/// A mask as the kernels take it. It depends only on the mask and the sizes, so that layers share it.
struct Bias {
  Value scores;  ///< [batch or 1, heads or 1, queries, keys], or left out
  Value sight;   ///< the same with one key: 0 for a query that may look nowhere, else 1. Left out if there is none.
};

// PyTorch gives zeros for a query that may look nowhere, and the kernels NaN. It looks everywhere, and is then zeroed.
Bias bias_of(Context& cx, Value mask, Value query, Value key) {
  const DType dtype = query.dtype();
  if (mask.dtype() != boolean && mask.dtype() != dtype) decline("the mask is wider than the query");
  if (mask.rank() > 4) decline("the mask has too many axes");
  mask = weave::expand(cx, mask, {1, 1, query.size(2), key.size(2)});
  const bool flags = mask.dtype() == boolean;
  const Value visible = flags ? mask : ~(cx.cast(mask, f32) < double{std::numeric_limits<float>::lowest()});
  const Value sight = weave::reduce(cx, "ReduceMax", cx.cast(visible, f32), {3}, true);
  const Value sees = cx.cast(sight, boolean);
  const Value zero = cx.tensor(0, dtype);
  const auto known = sight.elements();
  const bool all_see = known && std::ranges::all_of(*known, [](const Arg& element) { return element.is(1); });
  return {flags ? where(~mask & sees, -infinity, zero) : where(sees, mask, zero),
          all_see ? Value() : cx.cast(sight, dtype)};
}

// `unidirectional` lines up the last query with the last key, where PyTorch lines up the first ones.
Bias causal_bias(Context& cx, Value query, Value key) {
  const Value later = weave::iota(cx, key.size(2)) > weave::unsqueeze(cx, weave::iota(cx, query.size(2)), {0, 1, 3});
  return {where(later, -infinity, cx.tensor(0, query.dtype())), {}};
}

/// From the kernels' result to PyTorch's.
Value finished(Context& cx, Value merged, SymInt heads, Value sight) {
  if (!sight) return split_heads(cx, merged, heads);
  if (!sight.size(1).is(1)) return split_heads(cx, merged, heads) * sight;
  return split_heads(cx, merged * weave::squeeze(cx, sight, {1}), heads);
}

void require_plain_heads(Value query, Value key, Value value, std::optional<double> scale) {
  if (query.rank() != 4 || key.rank() != 4 || value.rank() != 4) decline("needs a batch of heads");
  if (!query.size(0).same_as(key.size(0)) || !key.size(0).same_as(value.size(0)) ||
      !key.size(1).same_as(value.size(1))) {
    decline("the kernel does not broadcast");
  }
  if (query.numel().is(0) || value.numel().is(0)) decline("the kernel takes no empty tensor");
  if (scale && static_cast<float>(*scale) == 0) decline("the kernel reads a scale of 0 as its default");
}

// GroupQueryAttention is always causal, and has a cache of its own, which stays empty here. It gets no mask, since
// onnxruntime's CUDA kernel rejects its attention_bias.
Value causal_attention(Context& cx, Value query, Value key, Value value, std::optional<double> scale) {
  const SymInt length = query.size(2);
  if (!key.size(2).same_as(length)) decline("GroupQueryAttention needs as many keys as queries");
  if (*query.size(3) % 8 != 0 || !value.size(3).same_as(query.size(3))) decline("needs one head size, a multiple of 8");
  const Value last = cx.cast(weave::expand(cx, cx.ints(length - 1), {query.size(0)}), i32);
  const Args outputs = cx.ops("com.microsoft::GroupQueryAttention", 3,
                              {merge_heads(cx, query), merge_heads(cx, key), merge_heads(cx, value), Arg(), Arg(), last,
                               cx.tensor(length, i32)},
                              {{"num_heads", *query.size(1)}, {"kv_num_heads", *key.size(1)}, {"scale", scale}});
  return split_heads(cx, outputs[0].as<Value>(), query.size(1));
}

/// The node appends to the cache itself, in place if a runtime gives one buffer for the past and the present. `mask`
/// is [batch, all tokens so far], and has its zeros at the right.
Arg cached_attention(Context& cx, Value query, Value key, Value value, Value past_key, Value past_value, Value mask,
                     std::optional<double> scale, std::optional<std::int64_t> window) {
  require_plain_heads(query, key, value, scale);
  const Value last = cx.cast(weave::reduce(cx, "ReduceSum", mask, {1}, false) - 1, i32);
  const Args outputs = cx.ops(
      "com.microsoft::GroupQueryAttention", 3,
      {merge_heads(cx, query), merge_heads(cx, key), merge_heads(cx, value), past_key, past_value, last,
       cx.tensor(mask.size(1), i32)},
      {{"num_heads", *query.size(1)}, {"kv_num_heads", *key.size(1)}, {"scale", scale}, {"local_window_size", window}});
  return Arg::tuple({split_heads(cx, outputs[0].as<Value>(), query.size(1)), outputs[1], outputs[2]});
}

/// [batch, length, a * b * width] as [batch, length, b, a, width].
Value swap_heads(Context& cx, Value x, SymInt length, SymInt a, SymInt b, SymInt width) {
  return weave::permute(cx, weave::reshape(cx, x, {x.size(0), length, a, b, width}), {0, 1, 3, 2, 4});
}

/// The bias for `group` times as many queries, in `heads` heads.
Value bias_for_groups(Context& cx, Value scores, SymInt heads, SymInt group) {
  const Sizes shape = scores.shape();
  if (shape[1].is(1)) {
    heads = 1;
    scores = weave::expand(cx, weave::unsqueeze(cx, scores, {3}), {group, 1});
  } else {
    scores = weave::move_axis(cx, weave::reshape(cx, scores, {shape[0], heads, group, shape[2], shape[3]}), 2, 3);
  }
  return weave::reshape(cx, scores, {shape[0], heads, shape[2] * group, shape[3]});
}

// MultiHeadAttention has one head of keys for each of queries. Heads that share their keys count as further queries of
// one head, which spares copying the keys.
Value multi_head_attention(Context& cx, Value query, Value key, Value value, const Bias& bias,
                           std::optional<double> scale) {
  const SymInt batch = query.size(0);
  const SymInt length = query.size(2);
  const std::int64_t heads = *key.size(1);
  const std::int64_t group = *query.size(1) / heads;
  Value queries = merge_heads(cx, query);
  Value scores = bias.scores;
  if (group > 1) {
    queries = swap_heads(cx, queries, length, heads, group, query.size(3));
    queries = weave::reshape(cx, queries, {batch, length * group, query.size(3) * heads});
    if (scores) scores = bias_for_groups(cx, scores, heads, group);
  }
  // Keys of another length tend to come from a cache, which has PyTorch's layout. The kernel takes that too.
  if (key.size(2).same_as(length) || !key.size(3).same_as(value.size(3))) {
    key = merge_heads(cx, key);
    value = merge_heads(cx, value);
  }
  Value result = cx.op("com.microsoft::MultiHeadAttention", {queries, key, value, Arg(), Arg(), scores},
                       {{"num_heads", heads}, {"scale", scale}});
  if (group > 1) {
    const SymInt width = result.size(2) / heads;
    result =
        weave::reshape(cx, swap_heads(cx, result, length, group, heads, width), {batch, length, width * heads * group});
  }
  return finished(cx, result, query.size(1), bias.sight);
}

Value attention(Context& cx, Value query, Value key, Value value, std::optional<Value> mask, double dropout,
                bool causal, std::optional<double> scale, bool grouped) {
  // Dynamic batches may differ by broadcasting, which the kernels do not do.
  if (query.rank() == 4 && key.rank() == 4 && value.rank() == 4) {
    const SymInt batch = broadcast(broadcast(query.size(0), key.size(0)), value.size(0));
    for (Value* x : {&query, &key, &value}) {
      if (!x->size(0).is(1) && !x->size(0).same_as(batch)) *x = weave::expand(cx, *x, {batch, 1, 1, 1});
    }
  }
  require_plain_heads(query, key, value, scale);
  if (dropout > 0) decline("the kernel has no dropout");
  if (mask && causal) decline("takes a mask or is causal");
  if (!grouped && !key.size(1).same_as(query.size(1))) decline("the kernel does not broadcast");
  const auto with_bias = [&] {
    const Bias unmasked = causal ? causal_bias(cx, query, key) : Bias();
    return multi_head_attention(cx, query, key, value, mask ? bias_of(cx, *mask, query, key) : unmasked, scale);
  };
  if (!causal) return with_bias();
  return cx.either([&] { return causal_attention(cx, query, key, value, scale); }, with_bias);
}

// The kernel's tables are half a head wide, and are looked up by position: here, by the number of the row.
Value rotary_embedding(Context& cx, Value x, Value cos, Value sin) {
  if (!cos.size(0).same_as(sin.size(0))) decline("cos and sin differ in shape");
  const std::int64_t half = *x.size(3) / 2;
  const SymInt rows = cos.size(0) * cos.size(1);
  const auto table = [&](Value doubled) {
    return weave::reshape(cx, weave::slice(cx, doubled, 2, 0, half), {rows, half});
  };
  // A single position is where every sequence starts.
  const Value positions =
      cos.size(0).is(1) ? cx.ints(0) : weave::reshape(cx, weave::iota(cx, rows), {x.size(0), x.size(2)});
  const Value turned = cx.op("com.microsoft::RotaryEmbedding", {merge_heads(cx, x), positions, table(cos), table(sin)},
                             {{"interleaved", 0}, {"num_heads", *x.size(1)}});
  return split_heads(cx, turned, x.size(1));
}

Arg shaped(Context& cx, Value like, const Args& shape) {
  Type type = Arg(like).type();
  type.shape = shape;
  return cx.make_type(type);
}

Arg multi_head_attention_type(Context& cx, Value query, Value /*key*/, Value value) {
  const SymInt width = value.rank() == 3 ? value.size(2) : value.size(1) * value.size(3);
  return shaped(cx, query, {query.size(0), query.size(1), width});
}

Arg group_query_attention_types(Context& cx, Value query, Value key, Value /*value*/, std::optional<Value> past_key) {
  const auto heads = cx.attribute("kv_num_heads").as<SymInt>();
  const Arg cache = shaped(cx, key, {key.size(0), heads, past_key ? Arg() : Arg(key.size(1)), key.size(2) / heads});
  return Arg::tuple({query, cache, cache});
}

}  // namespace

void add_attention(Pack& pack, Domain& domain) {
  domain
      .op("MultiHeadAttention(T query, T key, T value, T? bias, i32? key_padding_mask, T? attention_bias, *, "
          "int num_heads, float? scale) -> T where T: f16 f32",
          multi_head_attention_type)
      .op("GroupQueryAttention(T query, T key, T value, T? past_key, T? past_value, i32 seqlens_k, "
          "i32 total_sequence_length, T? cos_cache, T? sin_cache, i64? position_ids, T? attention_bias, *, "
          "int num_heads, int kv_num_heads, float? scale, int? local_window_size) "
          "-> (T output, T present_key, T present_value) where T: f16 f32",
          group_query_attention_types)
      .op("RotaryEmbedding(T input, i64 position_ids, T cos_cache, T sin_cache, *, int interleaved, int num_heads) "
          "-> T where T: f16 f32",
          shaped_like(0));
  pack.rule("aten::scaled_dot_product_attention", since(9), attention);
  pack.op("weave::cached_attention(Tensor query, Tensor key, Tensor value, Tensor past_key, Tensor past_value, "
          "Tensor mask, float? scale, int? window) -> (Tensor, Tensor, Tensor)")
      .rule(since(9), cached_attention);
  pack.rule("weave::rotary_embedding", since(9), rotary_embedding);
}

}  // namespace opweave::microsoft
