// Every file of this folder. Rules with an equal `since` run in this order.
#include <opweave/pack.hpp>

namespace opweave::opset9 {

namespace activation_rules { void add_to(Pack& pack); }
namespace arithmetic_rules { void add_to(Pack& pack); }
namespace bits_rules { void add_to(Pack& pack); }
namespace comparison_rules { void add_to(Pack& pack); }
namespace complex_rules { void add_to(Pack& pack); }
namespace complex_functions_rules { void add_to(Pack& pack); }
namespace conversion_rules { void add_to(Pack& pack); }
namespace division_rules { void add_to(Pack& pack); }
namespace float_parts_rules { void add_to(Pack& pack); }
namespace logic_rules { void add_to(Pack& pack); }
namespace power_rules { void add_to(Pack& pack); }
namespace trigonometry_rules { void add_to(Pack& pack); }
namespace unary_rules { void add_to(Pack& pack); }

void register_elementwise(Pack& pack) {
  activation_rules::add_to(pack);
  arithmetic_rules::add_to(pack);
  bits_rules::add_to(pack);
  comparison_rules::add_to(pack);
  complex_rules::add_to(pack);
  complex_functions_rules::add_to(pack);
  conversion_rules::add_to(pack);
  division_rules::add_to(pack);
  float_parts_rules::add_to(pack);
  logic_rules::add_to(pack);
  power_rules::add_to(pack);
  trigonometry_rules::add_to(pack);
  unary_rules::add_to(pack);
}

}  // namespace opweave::opset9
