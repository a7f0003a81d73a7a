// Telling the user of a form that is right, but takes far longer than PyTorch's kernel.
#pragma once

#include <opweave/pack.hpp>

namespace opweave::common {

/// `what` says what the model does, and `cure` names the ONNX operator that a target has from `opset` on.
inline void warn_costly(Context& cx, const std::string& what, const std::string& cure, int opset) {
  cx.warn("this is costly at large sizes: " + what + "; export at opset " + std::to_string(opset) +
          " or later, for a target that has " + cure);
}

}  // namespace opweave::common
