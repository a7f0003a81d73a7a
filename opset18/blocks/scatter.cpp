// The building blocks that write by index.
#include "plugins/common/scatter_blocks.hpp"

namespace opweave::opset18::scatter_blocks {

using namespace common;

void add_to(Pack& pack) { pack.rule("weave::scatter_node", since(18), common::scatter_elements_with({"max", "min"})); }

}  // namespace opweave::opset18::scatter_blocks
