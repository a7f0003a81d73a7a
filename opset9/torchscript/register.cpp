// Every file of this folder. Rules with an equal `since` run in this order.
#include <opweave/pack.hpp>

namespace opweave::opset9 {

namespace control_flow_rules { void add_to(Pack& pack); }
namespace lists_rules { void add_to(Pack& pack); }
namespace numbers_rules { void add_to(Pack& pack); }
namespace tensor_lists_rules { void add_to(Pack& pack); }
namespace traced_rules { void add_to(Pack& pack); }

void register_torchscript(Pack& pack) {
  control_flow_rules::add_to(pack);
  lists_rules::add_to(pack);
  numbers_rules::add_to(pack);
  tensor_lists_rules::add_to(pack);
  traced_rules::add_to(pack);
}

}  // namespace opweave::opset9
