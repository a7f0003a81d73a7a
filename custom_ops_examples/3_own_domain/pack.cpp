// Exports an operator that ONNX has no equivalent for into a domain of its own.
#include <opweave/pack.hpp>

using namespace opweave;

namespace {

Value running_median(Context& cx, Value x, std::int64_t radius) {
  if (x.rank() == 0) decline("needs an axis to run along");
  return cx.op("example.signal::RunningMedian", {x}, {{"radius", radius}});
}

}  // namespace

OPWEAVE_PACK(pack, "signal") {
  pack.domain("example.signal", 1).op("RunningMedian(T X, *, int radius) -> T where T: f32", shaped_like(0));
  pack.op("signal::running_median(Tensor x, int radius=1) -> Tensor").rule(since(9), running_median);
}
