// Every file of this folder. Rules with an equal `since` run in this order.
#include <opweave/pack.hpp>

namespace opweave::opset18 {

namespace onnx_ops_rules { void add_to(Pack& pack); }

void register_export(Pack& pack) { onnx_ops_rules::add_to(pack); }

}  // namespace opweave::opset18
