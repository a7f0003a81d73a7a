// The pack's entry point: every folder, in the order in which rules with an equal `since` run.
#include <opweave/pack.hpp>

namespace opweave::opset9 {

void register_export(Pack& pack);
void register_elementwise(Pack& pack);
void register_special(Pack& pack);
void register_factories(Pack& pack);
void register_shapes(Pack& pack);
void register_indexing(Pack& pack);
void register_layers(Pack& pack);
void register_losses(Pack& pack);
void register_linalg(Pack& pack);
void register_random(Pack& pack);
void register_reductions(Pack& pack);
void register_signal(Pack& pack);
void register_backward(Pack& pack);
void register_torchscript(Pack& pack);
void register_blocks(Pack& pack);
void register_expansions(Pack& pack);
void register_patterns(Pack& pack);

}  // namespace opweave::opset9

OPWEAVE_PACK(pack, "opset9") {
  using namespace opweave::opset9;
  pack.covers(9, 9);
  register_export(pack);
  register_elementwise(pack);
  register_special(pack);
  register_factories(pack);
  register_shapes(pack);
  register_indexing(pack);
  register_layers(pack);
  register_losses(pack);
  register_linalg(pack);
  register_random(pack);
  register_reductions(pack);
  register_signal(pack);
  register_backward(pack);
  register_torchscript(pack);
  register_blocks(pack);
  register_expansions(pack);
  register_patterns(pack);
}
