// The building blocks that write by index.
#include "plugins/common/scatter_blocks.hpp"

namespace opweave::opset10::scatter_blocks {

using namespace common;

void add_to(Pack& pack) {
  pack.blacklist(onnx_op("Scatter"), since(11), "it was withdrawn in favour of ScatterElements");
  pack.rule("weave::scatter_node", since(11), common::scatter_elements_with({"none"}));
  pack.rule("weave::scatter_node", since(16), common::scatter_elements_with({"add", "mul"}));
  pack.rule("weave::add_slices", since(16), add_slices_by_element);
}

}  // namespace opweave::opset10::scatter_blocks
