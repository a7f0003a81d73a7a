// Every file of this folder. Rules with an equal `since` run in this order.
#include <opweave/pack.hpp>

namespace opweave::opset9 {

namespace factories_rules { void add_to(Pack& pack); }
namespace ranges_rules { void add_to(Pack& pack); }

void register_factories(Pack& pack) {
  factories_rules::add_to(pack);
  ranges_rules::add_to(pack);
}

}  // namespace opweave::opset9
