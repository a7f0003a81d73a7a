// Every file of this folder. Rules with an equal `since` run in this order.
#include <opweave/pack.hpp>

namespace opweave::opset9 {

namespace fft_rules { void add_to(Pack& pack); }
namespace stft_rules { void add_to(Pack& pack); }
namespace window_functions_rules { void add_to(Pack& pack); }

void register_signal(Pack& pack) {
  fft_rules::add_to(pack);
  stft_rules::add_to(pack);
  window_functions_rules::add_to(pack);
}

}  // namespace opweave::opset9
