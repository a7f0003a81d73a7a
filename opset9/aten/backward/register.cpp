// Every file of this folder. Rules with an equal `since` run in this order.
#include <opweave/pack.hpp>

namespace opweave::opset9 {

namespace activation_gradients { void add_to(Pack& pack); }
namespace attention_gradients { void add_to(Pack& pack); }
namespace convolution_gradients { void add_to(Pack& pack); }
namespace embedding_bag_gradients { void add_to(Pack& pack); }
namespace grid_sample_gradients { void add_to(Pack& pack); }
namespace loss_gradients { void add_to(Pack& pack); }
namespace movement_gradients { void add_to(Pack& pack); }
namespace normalization_gradients { void add_to(Pack& pack); }
namespace pooling_gradients { void add_to(Pack& pack); }
namespace recurrent_gradients { void add_to(Pack& pack); }
namespace resize_gradients { void add_to(Pack& pack); }

void register_backward(Pack& pack) {
  activation_gradients::add_to(pack);
  attention_gradients::add_to(pack);
  convolution_gradients::add_to(pack);
  embedding_bag_gradients::add_to(pack);
  grid_sample_gradients::add_to(pack);
  loss_gradients::add_to(pack);
  movement_gradients::add_to(pack);
  normalization_gradients::add_to(pack);
  pooling_gradients::add_to(pack);
  recurrent_gradients::add_to(pack);
  resize_gradients::add_to(pack);
}

}  // namespace opweave::opset9
