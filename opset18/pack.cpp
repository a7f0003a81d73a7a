// The pack's entry point: every folder, in the order in which rules with an equal `since` run.
#include <opweave/pack.hpp>

namespace opweave::opset18 {

namespace changes { void add_to(Pack& pack); }
void register_export(Pack& pack);
void register_layers(Pack& pack);
void register_blocks(Pack& pack);

}  // namespace opweave::opset18

OPWEAVE_PACK(pack, "opset18") {
  using namespace opweave::opset18;
  changes::add_to(pack);
  register_export(pack);
  register_layers(pack);
  register_blocks(pack);
}
