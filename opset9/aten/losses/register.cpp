// Every file of this folder. Rules with an equal `since` run in this order.
#include <opweave/pack.hpp>

namespace opweave::opset9 {

namespace class_loss_rules { void add_to(Pack& pack); }
namespace ctc_loss_rules { void add_to(Pack& pack); }
namespace distance_rules { void add_to(Pack& pack); }
namespace loss_rules { void add_to(Pack& pack); }

void register_losses(Pack& pack) {
  class_loss_rules::add_to(pack);
  ctc_loss_rules::add_to(pack);
  distance_rules::add_to(pack);
  loss_rules::add_to(pack);
}

}  // namespace opweave::opset9
