// How PyTorch's attention masks map to ONNX's.
#pragma once

#include "layers.hpp"

namespace opweave::common {

/// Each head of the keys or values serves a run of the query's heads.
inline Value repeat_heads(Context& cx, Value x, SymInt heads) {
  if (x.size(-3).same_as(heads) || x.size(-3).is(1)) return x;
  const Value repeated = weave::expand(cx, weave::unsqueeze(cx, x, {-3}), {heads / x.size(-3), 1, 1});
  return weave::reshape(cx, repeated, joined(sizes_before(x, -3), {heads, x.size(-2), x.size(-1)}));
}

/// For a kernel that does not broadcast: dynamic batches that may differ are expanded to the common one.
inline void share_batch(Context& cx, Value& query, Value& key, Value& value) {
  if (query.size(0).is(1) || key.size(0).is(1) || value.size(0).is(1)) return;
  const SymInt batch = broadcast(broadcast(query.size(0), key.size(0)), value.size(0));
  for (Value* x : {&query, &key, &value}) {
    if (!x->size(0).same_as(batch)) *x = weave::expand(cx, *x, {batch, 1, 1, 1});
  }
}

/// onnxruntime's Attention lets a single causal query see every key, and PyTorch only the first.
inline bool may_be_single_query(SymInt queries, SymInt keys) { return queries.lowest() <= 1 && !queries.same_as(keys); }

/// The first query sees only the first key, however many keys there are.
inline Value causal_mask(Context& cx, SymInt queries, SymInt keys) {
  return weave::iota(cx, keys) < iota_column(cx, queries) + 1;
}

/// What is added to the scores. A bool mask is true where a query may look. Its zero is -0, since OpenVINO
/// cannot compile an attention that shares one constant between this and `zero_blind_queries`.
inline Value additive_mask(Context& cx, Value mask, DType dtype) {
  return mask.dtype() == boolean ? where(mask, cx.tensor(-0.0, dtype), -infinity) : cx.cast(mask, dtype);
}

/// PyTorch gives zeros for a query that may look nowhere; a softmax gives NaN, and runtimes' Attention other things.
/// The test reads only the mask, so layers that share one share the test.
inline Value zero_blind_queries(Context& cx, Value result, Value mask) {
  const bool flags = mask.dtype() == boolean;
  const Value levels = flags ? cx.cast(mask, f32) : mask;
  const Value best = mask.rank() == 0 ? levels : weave::reduce(cx, "ReduceMax", levels, {-1}, true);
  const Value sees = best > (flags ? 0 : -infinity);
  const auto known = sees.elements();
  if (known && std::ranges::all_of(*known, [](const Arg& element) { return element.is(1); })) return result;
  return where(flags ? sees : sees | cx.op("IsNaN", {best}), result, 0);
}

}  // namespace opweave::common
