// The block for rotary embeddings.
#include <opweave/pack.hpp>

namespace opweave::opset9::attention_blocks {

void add_to(Pack& pack) {
  // It has rules only where a target has one node for it.
  pack.op("weave::rotary_embedding(Tensor x, Tensor cos, Tensor sin) -> Tensor");
}

}  // namespace opweave::opset9::attention_blocks
