// Every file of this folder. Rules with an equal `since` run in this order.
#include <opweave/pack.hpp>

namespace opweave::opset9 {

namespace bessel_rules { void add_to(Pack& pack); }
namespace error_function_rules { void add_to(Pack& pack); }
namespace gamma_rules { void add_to(Pack& pack); }
namespace polynomial_rules { void add_to(Pack& pack); }

void register_special(Pack& pack) {
  bessel_rules::add_to(pack);
  error_function_rules::add_to(pack);
  gamma_rules::add_to(pack);
  polynomial_rules::add_to(pack);
}

}  // namespace opweave::opset9
