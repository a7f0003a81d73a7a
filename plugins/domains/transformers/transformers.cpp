// The operators that the transformers library registers with PyTorch.
#include <opweave/pack.hpp>

using namespace opweave;

OPWEAVE_PACK(pack, "transformers") {
  // Mixtures of experts call this where PyTorch's own grouped product lacks a kernel.
  pack.op("transformers::grouped_mm_fallback(Tensor input, Tensor weight, Tensor offs) -> Tensor")
      .rule(since(9), [](Context& cx, Value rows, Value weights, Value offsets) {
        return cx.call("aten::_grouped_mm", {rows, weights, offsets});
      });
}
