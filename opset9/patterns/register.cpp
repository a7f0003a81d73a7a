// Every file of this folder. Rules with an equal `since` run in this order.
#include <opweave/pack.hpp>

namespace opweave::opset9 {

namespace contraction_patterns { void add_to(Pack& pack); }
namespace layers_patterns { void add_to(Pack& pack); }
namespace quantized_layers_patterns { void add_to(Pack& pack); }

void register_patterns(Pack& pack) {
  quantized_layers_patterns::add_to(pack);
  contraction_patterns::add_to(pack);
  layers_patterns::add_to(pack);
}

}  // namespace opweave::opset9
