// The building blocks that read by index.
#include "plugins/common/shapes.hpp"

namespace opweave::opset10::gather_blocks {

using namespace common;

void add_to(Pack& pack) {
  pack.rule("weave::take", since(11), common::pick);  // Gather counts negative indices from the end now
}

}  // namespace opweave::opset10::gather_blocks
