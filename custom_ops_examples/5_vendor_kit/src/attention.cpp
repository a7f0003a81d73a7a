// softmax(scale * Q K + bias) V, found from its last MatMul. K comes transposed.
#include <cmath>

#include "fusions.hpp"

namespace acme {
namespace {

constexpr double infinity = HUGE_VAL;

Sizes batch_of(Value x) {
  Sizes sizes = x.shape();
  if (sizes.size() < 2) decline("it multiplies a vector");
  sizes.resize(sizes.size() - 2);
  return sizes;
}

/// With these sizes before its last two axes.
Sizes batched(Sizes batch, Value x) {
  batch.insert(batch.end(), {x.size(-2), x.size(-1)});
  return batch;
}

Value before_reshapes(Context& cx, Value x) {
  const OnnxNode node = cx.producer(x);
  const bool reshapes = node.op == "Reshape" || node.op == "Squeeze" || node.op == "Unsqueeze";
  return reshapes ? before_reshapes(cx, node.inputs[0]) : x;
}

/// Goes back through multiplications by a number, which it gathers in `scale`, and through reshapes.
Value unscaled(Context& cx, Value reshaped, double& scale) {
  const Value x = before_reshapes(cx, reshaped);
  const OnnxNode node = cx.producer(x);
  const std::optional<double> factor = node.op == "Mul" || node.op == "Div" ? node.inputs[1].number() : std::nullopt;
  if (!factor) return x;
  scale *= node.op == "Mul" ? *factor : 1 / *factor;
  return unscaled(cx, node.inputs[0], scale);
}

/// Whether `flags` tells which rows of `scores` hold anything but -inf, as a decomposed program computes that.
bool marks_unmasked_rows(Context& cx, Value flags, Value scores) {
  // `any` is a maximum or, where the rows may be empty, a sum.
  const Value sum = operand_of(cx, flags, "Greater", 0);
  const Value any = sum ? sum : operand_of(cx, flags, "Cast");
  const Value unmasked = operand_of(cx, operand_of(cx, any, sum ? "ReduceSum" : "ReduceMax"), "Cast");
  if (!operand_of(cx, operand_of(cx, unmasked, "Not"), "Equal", -infinity).same_as(scores)) return false;
  Sizes rows = scores.shape();
  rows.back() = 1;
  return same_sizes(any.shape(), rows);
}

Value attention(Context& cx, Value weights, Value value) {
  // A decomposed program merges the batch and the heads for each MatMul, and zeroes the rows that are all masked.
  const OnnxNode guard = cx.producer(before_reshapes(cx, weights));
  const bool guarded = guard.op == "Where" && guard.inputs[2].number() == 0;
  const OnnxNode softmax = guarded ? cx.producer(guard.inputs[1]) : guard;
  if (softmax.op != "Softmax") decline("its left side is no softmax");
  const Value scores = softmax.inputs[0];
  if (scores.axis(softmax.attribute("axis").as<std::optional<int>>().value_or(-1)) != scores.rank() - 1)
    decline("the softmax is not over the last axis");
  if (guarded && !marks_unmasked_rows(cx, guard.inputs[0], scores)) decline("the softmax is masked afterwards");
  if (cx.uses(softmax.outputs[0]).size() > 1) decline("another node reads the softmax too");

  const OnnxNode sum = cx.producer(scores);
  const Value bias = sum.op == "Add" ? sum.inputs[1] : Value();
  const Value unbiased = bias ? sum.inputs[0] : scores;
  double scale = 1;
  const OnnxNode product = cx.producer(unscaled(cx, unbiased, scale));
  if (product.op != "MatMul") decline("the scores are no product");

  // Only the axes before the last two may have been split or merged, and nothing but the bias broadcast.
  const Sizes batch = batch_of(scores);
  const Value query = product.inputs[0];
  const Value key = product.inputs[1];
  if (!same_sizes(batch_of(query), batch_of(key)) || !same_sizes(batch_of(weights), batch_of(value)) ||
      !same_sizes(unbiased.shape(), scores.shape()) ||
      !same_sizes(batched(batch, product.outputs[0]), scores.shape()) ||
      !same_sizes(batched(batch, weights), scores.shape()) || !weights.numel().same_as(scores.numel())) {
    decline("the shapes are not those of attention");
  }
  const auto operand = [&](Value x) { return weave::reshape(cx, unscaled(cx, x, scale), batched(batch, x)); };
  const Values inputs{operand(query), operand(key), weave::reshape(cx, value, batched(batch, value)), bias};
  const Value result = cx.op("com.acme::Attention", inputs, {{"scale", scale}, {"zero_masked_rows", guarded ? 1 : 0}});
  return weave::reshape(cx, result, batched(batch_of(weights), result));
}

Arg attention_type(Context& cx, Value query, Value /*key*/, Value value, std::optional<Value> /*bias*/) {
  const Sizes sizes = query.shape();
  Args shape(sizes.begin(), sizes.end());
  shape.back() = value.size(-1);
  return cx.make_type({.dtype = query.dtype(), .shape = shape});
}

Value expanded(Context& cx, Value query, Value key, Value value, std::optional<Value> bias) {
  Value scores = cx.op("MatMul", {query * cx.attribute("scale"), key});
  if (bias) scores = scores + *bias;
  Value weights = weave::softmax(cx, scores, -1);
  if (cx.attribute("zero_masked_rows").is(1))
    weights = where(equal(weave::reduce(cx, "ReduceMax", scores, {-1}, true), -infinity), 0, weights);
  return cx.op("MatMul", {weights, value});
}

}  // namespace

void add_attention(Pack& pack, Domain& domain) {
  domain.op("Attention(T Q, T K, T V, T? bias, *, float scale, int zero_masked_rows) -> T where T: f16 f32",
            attention_type);
  pack.expansion("com.acme::Attention", since(9), expanded);
  // Softmax has worked along one axis only since opset 13.
  pack.rewrite("MatMul", since(13), attention);
}

}  // namespace acme
