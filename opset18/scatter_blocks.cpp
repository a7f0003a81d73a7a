// The building blocks that write by index.
#include "../opset9/scatter_blocks.hpp"

namespace opweave::opset18 {

void add_scatter_blocks(Pack& pack) {
  pack.rule("weave::scatter_node", since(18), layout::scatter_elements_with({"max", "min"}));
}

}  // namespace opweave::opset18
