// Batch and instance normalization.
#include <opweave/pack.hpp>

namespace opweave::opset10 {

void add_batch_norm(Pack& pack) {
  // With one output it means the same. The outputs for training, which changed, are caught by the schema.
  pack.harmless(since(14), {"BatchNormalization"});
  pack.harmless(since(15), {"BatchNormalization"});
}

}  // namespace opweave::opset10
