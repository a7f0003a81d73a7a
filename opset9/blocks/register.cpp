// Every file of this folder. Rules with an equal `since` run in this order.
#include <opweave/pack.hpp>

namespace opweave::opset9 {

namespace attention_blocks { void add_to(Pack& pack); }
namespace clip_blocks { void add_to(Pack& pack); }
namespace convolution_blocks { void add_to(Pack& pack); }
namespace dft_blocks { void add_to(Pack& pack); }
namespace dropout_blocks { void add_to(Pack& pack); }
namespace factories_blocks { void add_to(Pack& pack); }
namespace gather_blocks { void add_to(Pack& pack); }
namespace grid_sample_blocks { void add_to(Pack& pack); }
namespace normalization_blocks { void add_to(Pack& pack); }
namespace padding_blocks { void add_to(Pack& pack); }
namespace pooling_blocks { void add_to(Pack& pack); }
namespace recurrent_blocks { void add_to(Pack& pack); }
namespace reduce_blocks { void add_to(Pack& pack); }
namespace resize_blocks { void add_to(Pack& pack); }
namespace scatter_blocks { void add_to(Pack& pack); }
namespace shapes_blocks { void add_to(Pack& pack); }
namespace slicing_blocks { void add_to(Pack& pack); }
namespace softmax_blocks { void add_to(Pack& pack); }
namespace top_k_blocks { void add_to(Pack& pack); }

void register_blocks(Pack& pack) {
  attention_blocks::add_to(pack);
  clip_blocks::add_to(pack);
  convolution_blocks::add_to(pack);
  dft_blocks::add_to(pack);
  dropout_blocks::add_to(pack);
  factories_blocks::add_to(pack);
  gather_blocks::add_to(pack);
  grid_sample_blocks::add_to(pack);
  normalization_blocks::add_to(pack);
  padding_blocks::add_to(pack);
  pooling_blocks::add_to(pack);
  recurrent_blocks::add_to(pack);
  reduce_blocks::add_to(pack);
  resize_blocks::add_to(pack);
  scatter_blocks::add_to(pack);
  shapes_blocks::add_to(pack);
  slicing_blocks::add_to(pack);
  softmax_blocks::add_to(pack);
  top_k_blocks::add_to(pack);
}

}  // namespace opweave::opset9
