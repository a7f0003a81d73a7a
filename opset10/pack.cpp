// The pack's entry point: every folder, in the order in which rules with an equal `since` run.
#include <opweave/pack.hpp>

namespace opweave::opset10 {

namespace changes { void add_to(Pack& pack); }
void register_blocks(Pack& pack);

}  // namespace opweave::opset10

OPWEAVE_PACK(pack, "opset10") {
  using namespace opweave::opset10;
  changes::add_to(pack);
  register_blocks(pack);
}
