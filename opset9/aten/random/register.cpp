// Every file of this folder. Rules with an equal `since` run in this order.
#include <opweave/pack.hpp>

namespace opweave::opset9 {

namespace dropout_rules { void add_to(Pack& pack); }
namespace random_rules { void add_to(Pack& pack); }

void register_random(Pack& pack) {
  dropout_rules::add_to(pack);
  random_rules::add_to(pack);
}

}  // namespace opweave::opset9
