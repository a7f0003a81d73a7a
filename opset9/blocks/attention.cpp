// The block for rotary embeddings.
#include "plugins/common/attention.hpp"

#include <cmath>

namespace opweave::opset9::attention_blocks {

using namespace common;

void add_to(Pack& pack) {
  // It has rules only where a target has one node for it.
  pack.op("weave::rotary_embedding(Tensor x, Tensor cos, Tensor sin) -> Tensor");
}

}  // namespace opweave::opset9::attention_blocks
