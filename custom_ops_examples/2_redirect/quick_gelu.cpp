// Sends an operator that opweave already converts to a kernel of onnxruntime's own domain.
#include <opweave/pack.hpp>

using namespace opweave;

namespace {

Value silu(Context& cx, Value x) {
  if (x.dtype() != f32) decline("QuickGelu has a kernel for float32 only");
  return cx.op("com.microsoft::QuickGelu", {x}, {{"alpha", 1.0}});  // x * sigmoid(alpha * x)
}

}  // namespace

OPWEAVE_PACK(pack, "quick_gelu") {
  pack.domain("com.microsoft", 1).op("QuickGelu(T X, *, float alpha=1.702) -> T where T: f16 f32 f64", shaped_like(0));
  pack.rule("aten::silu", since(9), silu);
}
