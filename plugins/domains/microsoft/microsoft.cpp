// onnxruntime's com.microsoft domain. What these rules decline is left to the opset packs.
#include "families.hpp"

OPWEAVE_PACK(pack, "microsoft") {
  opweave::Domain domain = pack.domain("com.microsoft", 1);
  opweave::microsoft::add_attention(pack, domain);
  opweave::microsoft::add_layers(pack, domain);
  opweave::microsoft::add_block_quantized(pack, domain);
}
