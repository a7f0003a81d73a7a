// Every file of this folder. Rules with an equal `since` run in this order.
#include <opweave/pack.hpp>

namespace opweave::opset9 {

namespace gathering_rules { void add_to(Pack& pack); }
namespace scattering_rules { void add_to(Pack& pack); }
namespace sparse_rules { void add_to(Pack& pack); }
namespace subscripts_rules { void add_to(Pack& pack); }

void register_indexing(Pack& pack) {
  gathering_rules::add_to(pack);
  scattering_rules::add_to(pack);
  sparse_rules::add_to(pack);
  subscripts_rules::add_to(pack);
}

}  // namespace opweave::opset9
