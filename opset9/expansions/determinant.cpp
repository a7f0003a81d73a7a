// Expansions of Det.
#include "opset9/formulas/lu.hpp"

namespace opweave::opset9::determinant_expansions {

using namespace common;
using namespace lu_formulas;

using namespace linalg;

void add_to(Pack& pack) {
  pack.expansion("Det", since(9), [](Context& cx, Value a) { return product_of(cx, signed_diagonal(cx, a)); });
}

}  // namespace opweave::opset9::determinant_expansions
