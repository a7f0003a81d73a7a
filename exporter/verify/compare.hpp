// Decides whether a computed array is the expected one.
#pragma once

#include <opweave/config.hpp>
#include <opweave/report.hpp>

#include "ir/tensors/tensor.hpp"

namespace opweave::impl {

/// "f32[2, 3]"
std::string type_text(const Tensor& tensor);

/// How far a result moves when the program rounds in another way, or breaks its ties in another way.
struct Spread {
  std::vector<double> values;  ///< for each element, or empty
  std::int64_t count = 0;      ///< of the number of elements

  void widen(const Tensor& plain, const Tensor& disturbed);
};

struct Verdict {
  Comparison comparison;
  std::size_t differing = 0;  ///< elements
};

/// Integers and bools must be equal, and floats within the config's tolerances or its cosine similarity. The dtypes
/// must agree, but for what `float16` and `int32` change. A difference that `spread` explains is none.
Verdict compare(const Tensor& computed, const Tensor& expected, const Config& config, const Spread& spread = {});

/// Adds a further comparison of the same output to `all`, which keeps the worst of each figure.
void merge(Comparison& all, const Comparison& next);

}  // namespace opweave::impl
