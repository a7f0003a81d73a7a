// The building blocks that read by index.
#include "../opset9/layout.hpp"

namespace opweave::opset10 {

void add_gather_blocks(Pack& pack) {
  pack.rule("weave::take", since(11), layout::pick);  // Gather counts negative indices from the end now
}

}  // namespace opweave::opset10
