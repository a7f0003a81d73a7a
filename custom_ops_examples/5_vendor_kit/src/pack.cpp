// The pack of an imagined NPU, whose compiler takes opset 13 and four fused operators.
#include "fusions.hpp"

OPWEAVE_PACK(pack, "acme") {
  pack.version(PACK_VERSION);
  pack.option("fuse_activations", true);
  opweave::Domain domain = pack.domain("com.acme", 1);
  acme::add_convolution(pack, domain);
  acme::add_layers(pack, domain);
  acme::add_attention(pack, domain);
}
