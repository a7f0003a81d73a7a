// The gradients of attention, from the shares of the keys, which are computed again.
#include "plugins/common/attention.hpp"

#include <cmath>

namespace opweave::opset9::attention_gradients {
namespace {

using namespace common;

/// The sum over the run of the query's heads that each head of `served` serves.
Value summed_by_head(Context& cx, Value x, Value served) {
  if (x.size(-3).same_as(served.size(-3))) return x;
  return sum_over(cx, weave::reshape(cx, x, shape_with(x, -3, {served.size(-3), x.size(-3) / served.size(-3)})), {-3});
}

std::tuple<Value, Value, Value> attention(Context& cx, Value g, Value query, Value key, Value value, Value result,
                                          const Arg& /*logsumexp*/, double dropout, bool causal, const Arg& mask,
                                          const Scalar& scale) {
  if (dropout > 0) decline("needs the forward pass's dropout mask");
  const Value keys = repeat_heads(cx, key, query.size(-3));
  const Value values = repeat_heads(cx, value, query.size(-3));
  const Value shares = cx.call<std::pair<Value, Value>>("aten::_scaled_dot_product_attention_math",
                                                        {query, keys, values, mask, 0.0, causal}, {{"scale", scale}})
                           .second;
  const Value factor =
      scale.is_none() ? 1 / cx.op("Sqrt", {cx.tensor(query.size(-1), g.dtype())}) : cx.tensor(scale, g.dtype());
  const Value scores =
      shares * (matmul(cx, g, swap_last_axes(cx, values)) - sum_over(cx, g * result, {-1}, true)) * factor;
  return {matmul(cx, scores, keys), summed_by_head(cx, matmul(cx, swap_last_axes(cx, scores), query), key),
          summed_by_head(cx, matmul(cx, swap_last_axes(cx, shares), g), value)};
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("aten::_scaled_dot_product_flash_attention_for_cpu_backward(Tensor grad_out, Tensor query, Tensor key, "
          "Tensor value, Tensor out, Tensor logsumexp, float dropout_p, bool is_causal, *, Tensor? attn_mask=None, "
          "float? scale=None) -> (Tensor grad_query, Tensor grad_key, Tensor grad_value)")
      .computes_in_float32()
      .rule(since(9), attention);
}

}  // namespace opweave::opset9::attention_gradients
