// Where the diagonal of a matrix lies.
#pragma once

#include "plugins/common/moving.hpp"

namespace opweave::opset9::diagonals_formulas {

using namespace common;

/// For each row, the column in which the diagonal `offset` meets it; it broadcasts against a row of column numbers.
inline Value diagonal_columns(Context& cx, SymInt rows, const Arg& offset) {
  return weave::unsqueeze(cx, weave::iota(cx, rows) + offset, {1});
}

inline Value on_diagonal(Context& cx, SymInt rows, SymInt columns, SymInt offset) {
  return equal(weave::iota(cx, columns), diagonal_columns(cx, rows, offset));
}

}  // namespace opweave::opset9::diagonals_formulas
