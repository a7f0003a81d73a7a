// Every file of this folder. Rules with an equal `since` run in this order.
#include <opweave/pack.hpp>

namespace opweave::opset9 {

namespace differences_rules { void add_to(Pack& pack); }
namespace histogram_rules { void add_to(Pack& pack); }
namespace reduction_rules { void add_to(Pack& pack); }
namespace scan_rules { void add_to(Pack& pack); }
namespace searching_rules { void add_to(Pack& pack); }
namespace segments_rules { void add_to(Pack& pack); }
namespace sorting_rules { void add_to(Pack& pack); }
namespace statistics_rules { void add_to(Pack& pack); }
namespace unique_rules { void add_to(Pack& pack); }
namespace complex_reduction_rules { void add_to(Pack& pack); }

void register_reductions(Pack& pack) {
  differences_rules::add_to(pack);
  histogram_rules::add_to(pack);
  reduction_rules::add_to(pack);
  scan_rules::add_to(pack);
  searching_rules::add_to(pack);
  segments_rules::add_to(pack);
  sorting_rules::add_to(pack);
  statistics_rules::add_to(pack);
  unique_rules::add_to(pack);
  complex_reduction_rules::add_to(pack);
}

}  // namespace opweave::opset9
