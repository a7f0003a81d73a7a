// Attention.
#include "plugins/common/attention.hpp"

namespace opweave::opset18::attention_rules {
namespace {

using namespace common;

// onnxruntime broadcasts a mask over the batch and the heads only, and reads one of rank 3 in its own way.
Value mask_for_node(Context& cx, Value mask, Value query, Value key) {
  mask = weave::expand(cx, mask.dtype() == boolean ? mask : cx.cast(mask, query.dtype()), {query.size(2), key.size(2)});
  return mask.rank() == 3 ? weave::unsqueeze(cx, mask, {0}) : mask;
}

Value attention(Context& cx, Value query, Value key, Value value, std::optional<Value> mask, double dropout,
                bool causal, std::optional<double> scale, bool grouped) {
  if (dropout > 0) decline("Attention has no dropout");
  if (query.rank() != 4 || key.rank() != 4 || value.rank() != 4) decline("Attention needs a batch of heads");
  share_batch(cx, query, key, value);
  if (!query.size(0).same_as(key.size(0)) || !key.size(0).same_as(value.size(0)) ||
      !key.size(1).same_as(value.size(1)) || !(grouped || key.size(1).same_as(query.size(1)))) {
    decline("Attention does not broadcast");
  }
  if (mask && causal) decline("Attention takes a mask or is causal");
  if (mask && mask->dtype() != boolean && mask->dtype() != query.dtype()) decline("the mask is wider than the query");
  if (scale && *scale <= 0) decline("Attention takes the root of its scale");
  Value seen = mask ? mask_for_node(cx, *mask, query, key) : Value();
  if (causal && may_be_single_query(query.size(2), key.size(2))) seen = causal_mask(cx, query.size(2), key.size(2));
  const Value result =
      cx.op("Attention", {query, key, value, seen}, {{"is_causal", causal && !seen ? 1 : 0}, {"scale", scale}});
  cx.assume_shape(result, joined(sizes_before(query, 3), {value.size(3)}));
  return mask ? zero_blind_queries(cx, result, *mask) : result;
}

// ONNX's tables are half a head wide, and do not broadcast over the batch.
Value rotary_embedding(Context& cx, Value x, Value cos, Value sin) {
  const auto table = [&](Value doubled) {
    return weave::expand(cx, weave::slice(cx, doubled, 2, 0, x.size(3) / 2), {x.size(0), 1, 1});
  };
  return cx.assume_shape(cx.op("RotaryEmbedding", {x, table(cos), table(sin)}, {{"interleaved", 0}}), x.shape());
}

}  // namespace

void add_to(Pack& pack) {
  pack.rule("aten::scaled_dot_product_attention", since(23), attention);
  pack.rule("weave::rotary_embedding", since(23), rotary_embedding);
}

}  // namespace opweave::opset18::attention_rules
