// Expansions of Einsum.
#include "opset9/formulas/einsum.hpp"

namespace opweave::opset9::einsum_expansions {

using namespace common;
using namespace einsum_formulas;

void add_to(Pack& pack) {
  pack.expansion("Einsum", since(9), [](Context& cx, const AllArguments& inputs) {
    const auto operands = Arg(inputs.items).as<Values>();
    const Value result = contract(cx, cx.attribute("equation").as<std::string>(), operands, {}, by_matmul);
    return cx.cast(result, operands[0].dtype());
  });
}

}  // namespace opweave::opset9::einsum_expansions
