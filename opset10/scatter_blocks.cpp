// The building blocks that write by index.
#include "../opset9/scatter_blocks.hpp"

namespace opweave::opset10 {

void add_scatter_blocks(Pack& pack) {
  pack.blacklist(onnx_op("Scatter"), since(11), "it was withdrawn in favour of ScatterElements");
  pack.rule("weave::scatter_node", since(11), layout::scatter_elements_with({"none"}));
  pack.rule("weave::scatter_node", since(16), layout::scatter_elements_with({"add", "mul"}));
}

}  // namespace opweave::opset10
