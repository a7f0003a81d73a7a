// Singular vectors and eigenvectors have arbitrary signs, which no output of a model may depend on.
#pragma once

#include <opweave/pack.hpp>

namespace opweave::opset9::signs {

/// A result of the current node that is a batch of matrices of vectors.
struct Vectors {
  std::size_t result;
  bool as_rows = false;  ///< they are the conjugated rows, and not the columns
  SymInt surplus = 0;    ///< if above 0, this many only complete the basis, and can be any that do
  SymInt unique_count;   ///< how many come before those
};

/// Declines unless it is proven that the outputs are the same for every choice of signs or, if the vectors are complex,
/// of phases. Vectors of one number in different results share theirs.
void require_no_effect(Context& cx, const std::vector<Vectors>& results);

}  // namespace opweave::opset9::signs
