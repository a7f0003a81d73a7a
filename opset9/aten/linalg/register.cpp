// Every file of this folder. Rules with an equal `since` run in this order.
#include <opweave/pack.hpp>

namespace opweave::opset9 {

namespace einsum_rules { void add_to(Pack& pack); }
namespace lu_rules { void add_to(Pack& pack); }
namespace matmul_rules { void add_to(Pack& pack); }
namespace matrix_powers_rules { void add_to(Pack& pack); }
namespace qr_rules { void add_to(Pack& pack); }
namespace spectrum_rules { void add_to(Pack& pack); }
namespace symmetric_rules { void add_to(Pack& pack); }
namespace vector_norm_rules { void add_to(Pack& pack); }
namespace complex_linalg_rules { void add_to(Pack& pack); }

void register_linalg(Pack& pack) {
  einsum_rules::add_to(pack);
  lu_rules::add_to(pack);
  matmul_rules::add_to(pack);
  matrix_powers_rules::add_to(pack);
  qr_rules::add_to(pack);
  spectrum_rules::add_to(pack);
  symmetric_rules::add_to(pack);
  vector_norm_rules::add_to(pack);
  complex_linalg_rules::add_to(pack);
}

}  // namespace opweave::opset9
