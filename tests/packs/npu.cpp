// Rewrites, good and bad, with options that choose among them.
#include <opweave/weave.hpp>

using namespace opweave;

namespace {

Value add_relu(Context& cx, Value x) {
  const auto fault = cx.option("fault").as<std::string_view>();
  if (fault == "dtype") return cx.cast(x, f64);
  if (fault == "later") return cx.uses(cx.uses(x).back().outputs[0]).front().outputs[0];
  const OnnxNode sum = cx.producer(x);
  if (sum.op != "Add") decline("it does not follow an Add");
  const Value fused = cx.op("com.npu::AddRelu", sum.inputs);
  // Asked late, so that there is something to roll back.
  if (cx.uses(x).size() > 1) decline("another node reads the sum too");
  return fused;
}

/// The kernel wants each column of its weight scaled to at most 1.
Value dense(Context& cx, Value x, Value weight) {
  if (!cx.is_constant(weight) || weight.rank() != 2) decline("the weight is no constant matrix");
  const Value scale = weave::reduce(cx, "ReduceMax", cx.op("Abs", {weight}), {0}, false);
  return cx.op("com.npu::Dense", {x, weight / scale, scale}, {{"tile", cx.option("tile")}});
}

Arg dense_type(Context& cx, Value x, Value weight, Value /*scale*/) {
  const Sizes sizes = x.shape();
  Args shape(sizes.begin(), sizes.end());
  shape.back() = weight.size(1);
  return cx.make_type({.dtype = x.dtype(), .shape = shape});
}

Value gelu(Context& cx, Value x) {
  if (x.rank() != 2) decline("it takes only matrices");
  return cx.op("com.npu::Gelu", {x});
}

}  // namespace

OPWEAVE_PACK(pack, "npu") {
  pack.version("1.2.3");
  pack.option("tile", 8);
  pack.option("fault", "");
  pack.profile("npu", "opsets: 13\npack_options: {npu: {tile: 32}}");
  pack.domain("com.npu", 1)
      .op("AddRelu(T A, T B) -> T where T: f32", shaped_like(0))
      .op("Gelu(T X) -> T where T: f32", shaped_like(0))
      .op("Dense(T X, T W, T scale, *, int tile) -> T where T: f32", dense_type);
  pack.expansion("com.npu::AddRelu", since(9), [](Context& cx, Value a, Value b) { return cx.op("Relu", {a + b}); });
  pack.expansion("com.npu::Gelu", since(9), [](Context& cx, Value x) { return cx.op("Gelu", {x}); });
  pack.expansion("com.npu::Dense", since(9),
                 [](Context& cx, Value x, Value weight, Value scale) { return cx.op("MatMul", {x, weight}) * scale; });
  pack.rewrite("Relu", since(9), add_relu);
  pack.rewrite("MatMul", since(9), dense);
  pack.rewrite("Gelu", since(9), gelu);
}
