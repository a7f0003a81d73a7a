// Every file of this folder. Rules with an equal `since` run in this order.
#include <opweave/pack.hpp>

namespace opweave::opset18 {

namespace dft_blocks { void add_to(Pack& pack); }
namespace grid_sample_blocks { void add_to(Pack& pack); }
namespace normalization_blocks { void add_to(Pack& pack); }
namespace padding_blocks { void add_to(Pack& pack); }
namespace recurrent_blocks { void add_to(Pack& pack); }
namespace reduce_blocks { void add_to(Pack& pack); }
namespace resize_blocks { void add_to(Pack& pack); }
namespace scatter_blocks { void add_to(Pack& pack); }

void register_blocks(Pack& pack) {
  dft_blocks::add_to(pack);
  grid_sample_blocks::add_to(pack);
  normalization_blocks::add_to(pack);
  padding_blocks::add_to(pack);
  recurrent_blocks::add_to(pack);
  reduce_blocks::add_to(pack);
  resize_blocks::add_to(pack);
  scatter_blocks::add_to(pack);
}

}  // namespace opweave::opset18
