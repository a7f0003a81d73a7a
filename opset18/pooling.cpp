// Pooling.
#include <opweave/pack.hpp>

namespace opweave::opset18 {

void add_pooling(Pack& pack) {
  pack.harmless(since(18), {"LpPool"});
  pack.harmless(since(19), {"AveragePool"});
  // ceil_mode now drops a last window that starts in the padding. Runtimes always did; only inference changes.
  pack.harmless(since(22), {"MaxPool", "AveragePool", "LpPool", "MaxUnpool", "GlobalAveragePool", "GlobalMaxPool",
                            "GlobalLpPool"});
}

}  // namespace opweave::opset18
