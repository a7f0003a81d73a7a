// Numbers, which a subgraph or an operator can only take and give as tensors.
#pragma once

#include <opweave/pack.hpp>

namespace opweave::common {

inline bool is_truth(const Scalar& number) {
  return number.kind() == OPW_BOOL || (number.kind() == OPW_NUMBER && number.type().dtype == boolean);
}

/// An integer, or a bool, which Python counts as one.
inline bool is_whole(const Scalar& number) {
  return number.kind() == OPW_INT || number.kind() == OPW_SIZE || is_truth(number);
}

/// The one element of a tensor, as Python would have it.
inline Scalar number_in(Context& cx, Value x) {
  if (is_integer(x.dtype())) return cx.to_size(x);
  return cx.to_number(x.dtype() == boolean ? x : cx.cast(x, f64));
}

}  // namespace opweave::common
