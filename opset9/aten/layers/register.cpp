// Every file of this folder. Rules with an equal `since` run in this order.
#include <opweave/pack.hpp>

namespace opweave::opset9 {

namespace attention_rules { void add_to(Pack& pack); }
namespace batch_norm_rules { void add_to(Pack& pack); }
namespace convolution_rules { void add_to(Pack& pack); }
namespace embedding_bag_rules { void add_to(Pack& pack); }
namespace grid_sample_rules { void add_to(Pack& pack); }
namespace normalization_rules { void add_to(Pack& pack); }
namespace observer_rules { void add_to(Pack& pack); }
namespace packed_sequences_rules { void add_to(Pack& pack); }
namespace pooling_rules { void add_to(Pack& pack); }
namespace recurrent_rules { void add_to(Pack& pack); }
namespace resize_rules { void add_to(Pack& pack); }
namespace softmax_rules { void add_to(Pack& pack); }

void register_layers(Pack& pack) {
  attention_rules::add_to(pack);
  batch_norm_rules::add_to(pack);
  convolution_rules::add_to(pack);
  embedding_bag_rules::add_to(pack);
  grid_sample_rules::add_to(pack);
  normalization_rules::add_to(pack);
  observer_rules::add_to(pack);
  packed_sequences_rules::add_to(pack);
  pooling_rules::add_to(pack);
  recurrent_rules::add_to(pack);
  resize_rules::add_to(pack);
  softmax_rules::add_to(pack);
}

}  // namespace opweave::opset9
