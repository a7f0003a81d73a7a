// Every file of this folder. Rules with an equal `since` run in this order.
#include <opweave/pack.hpp>

namespace opweave::opset9 {

namespace aliasing_rules { void add_to(Pack& pack); }
namespace autocast_rules { void add_to(Pack& pack); }
namespace foreach_rules { void add_to(Pack& pack); }
namespace higher_order_rules { void add_to(Pack& pack); }
namespace mutation_rules { void add_to(Pack& pack); }
namespace onnx_ops_rules { void add_to(Pack& pack); }
namespace prims_rules { void add_to(Pack& pack); }
namespace scalars_rules { void add_to(Pack& pack); }
namespace snapshot_rules { void add_to(Pack& pack); }
namespace vmap_rules { void add_to(Pack& pack); }

void register_export(Pack& pack) {
  aliasing_rules::add_to(pack);
  autocast_rules::add_to(pack);
  foreach_rules::add_to(pack);
  higher_order_rules::add_to(pack);
  mutation_rules::add_to(pack);
  onnx_ops_rules::add_to(pack);
  prims_rules::add_to(pack);
  scalars_rules::add_to(pack);
  snapshot_rules::add_to(pack);
  vmap_rules::add_to(pack);
}

}  // namespace opweave::opset9
