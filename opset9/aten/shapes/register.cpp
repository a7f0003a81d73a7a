// Every file of this folder. Rules with an equal `since` run in this order.
#include <opweave/pack.hpp>

namespace opweave::opset9 {

namespace diagonals_rules { void add_to(Pack& pack); }
namespace joining_rules { void add_to(Pack& pack); }
namespace padding_rules { void add_to(Pack& pack); }
namespace rearranging_rules { void add_to(Pack& pack); }
namespace slicing_rules { void add_to(Pack& pack); }
namespace splitting_rules { void add_to(Pack& pack); }
namespace views_rules { void add_to(Pack& pack); }

void register_shapes(Pack& pack) {
  diagonals_rules::add_to(pack);
  joining_rules::add_to(pack);
  padding_rules::add_to(pack);
  rearranging_rules::add_to(pack);
  slicing_rules::add_to(pack);
  splitting_rules::add_to(pack);
  views_rules::add_to(pack);
}

}  // namespace opweave::opset9
