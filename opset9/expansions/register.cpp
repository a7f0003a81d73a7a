// Every file of this folder. Rules with an equal `since` run in this order.
#include <opweave/pack.hpp>

namespace opweave::opset9 {

namespace activation_expansions { void add_to(Pack& pack); }
namespace batch_norm_expansions { void add_to(Pack& pack); }
namespace casts_expansions { void add_to(Pack& pack); }
namespace comparison_expansions { void add_to(Pack& pack); }
namespace determinant_expansions { void add_to(Pack& pack); }
namespace diagonals_expansions { void add_to(Pack& pack); }
namespace division_expansions { void add_to(Pack& pack); }
namespace einsum_expansions { void add_to(Pack& pack); }
namespace error_function_expansions { void add_to(Pack& pack); }
namespace extremes_expansions { void add_to(Pack& pack); }
namespace factories_expansions { void add_to(Pack& pack); }
namespace gather_expansions { void add_to(Pack& pack); }
namespace integer_division_expansions { void add_to(Pack& pack); }
namespace logic_expansions { void add_to(Pack& pack); }
namespace matmul_expansions { void add_to(Pack& pack); }
namespace normalization_expansions { void add_to(Pack& pack); }
namespace planar_expansions { void add_to(Pack& pack); }
namespace power_expansions { void add_to(Pack& pack); }
namespace ranges_expansions { void add_to(Pack& pack); }
namespace rearranging_expansions { void add_to(Pack& pack); }
namespace recurrent_batches_expansions { void add_to(Pack& pack); }
namespace reduce_expansions { void add_to(Pack& pack); }
namespace scan_expansions { void add_to(Pack& pack); }
namespace scatter_expansions { void add_to(Pack& pack); }
namespace trigonometry_expansions { void add_to(Pack& pack); }
namespace unary_expansions { void add_to(Pack& pack); }

void register_expansions(Pack& pack) {
  activation_expansions::add_to(pack);
  batch_norm_expansions::add_to(pack);
  casts_expansions::add_to(pack);
  comparison_expansions::add_to(pack);
  determinant_expansions::add_to(pack);
  diagonals_expansions::add_to(pack);
  division_expansions::add_to(pack);
  einsum_expansions::add_to(pack);
  error_function_expansions::add_to(pack);
  extremes_expansions::add_to(pack);
  factories_expansions::add_to(pack);
  gather_expansions::add_to(pack);
  integer_division_expansions::add_to(pack);
  logic_expansions::add_to(pack);
  matmul_expansions::add_to(pack);
  normalization_expansions::add_to(pack);
  planar_expansions::add_to(pack);
  power_expansions::add_to(pack);
  ranges_expansions::add_to(pack);
  rearranging_expansions::add_to(pack);
  recurrent_batches_expansions::add_to(pack);
  reduce_expansions::add_to(pack);
  scan_expansions::add_to(pack);
  scatter_expansions::add_to(pack);
  trigonometry_expansions::add_to(pack);
  unary_expansions::add_to(pack);
}

}  // namespace opweave::opset9
