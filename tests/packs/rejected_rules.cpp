// One operator, with a rule for each way to be rejected.
#include <opweave/pack.hpp>

using namespace opweave;

OPWEAVE_PACK(pack, "rejected_rules") {
  pack.op("mylib::first(Tensor x, float scale=1.0) -> Tensor")
      .rule(since(20), [](Context&, Value x, double) { return x; })
      .rule(since(13), [](Context&, Value, double) -> Value { decline("only on Sundays"); })
      .rule(since(13), [](Context&, Value x) { return x; })
      .rule(since(13), [](Context& cx, Value x, double) { return cx.op("Multinomial", {cx.cast(x, i64)}); })
      .rule(since(13), [](Context& cx, Value x, double) { return cx.op("RandomNormalLike", {x}); })
      .rule(since(13), [](Context& cx, Value x, double) { return cx.op("Optional", {x}); })
      .rule(since(9), [](Context& cx, Value x, double) { return cx.op("Softmax", {x}); });
}
