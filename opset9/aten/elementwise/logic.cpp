// Logical and bitwise operators. Integers are in two's complement, and sums and products wrap.
#include "opset9/formulas/logic.hpp"

#include "plugins/common/elementwise.hpp"

namespace opweave::opset9::logic_rules {
namespace {

using namespace common;
using namespace logic_formulas;

void add_connective(Pack& pack, const std::string& logical, const std::string& name, const std::string& python_name,
                    const std::string& node) {
  binary_op(pack, logical).rule(since(9), [node](Context& cx, Value a, Value b) {
    return cx.op(node.c_str(), {cast(a, boolean), cast(b, boolean)});
  });
  const Callback bitwise = [node](Context& cx, Value a, Value b) {
    return cx.op((a.dtype() == boolean ? node : "Bitwise" + node).c_str(), {a, b});
  };
  binary_overloads(pack, name, OPW_PROMOTE_COMMON, bitwise);
  binary_overloads(pack, python_name, OPW_PROMOTE_COMMON, bitwise);
  binary_op(pack, name + ".Scalar_Tensor", "Scalar").promotes("self other").rule(since(9), bitwise);
}

void add_shift(Pack& pack, const std::string& name, const std::string& python_name, const Callback& rule) {
  binary_overloads(pack, python_name, OPW_PROMOTE_COMMON, rule);
  for (Operator op : {binary_op(pack, name + ".Tensor"), binary_op(pack, name + ".Tensor_Scalar", "Tensor", "Scalar"),
                      binary_op(pack, name + ".Scalar_Tensor", "Scalar")}) {
    op.promotes("self other").rule(since(9), rule);
  }
}

}  // namespace

void add_to(Pack& pack) {
  add_connective(pack, "aten::logical_and", "aten::bitwise_and", "aten::__and__", "And");
  add_connective(pack, "aten::logical_or", "aten::bitwise_or", "aten::__or__", "Or");
  add_connective(pack, "aten::logical_xor", "aten::bitwise_xor", "aten::__xor__", "Xor");
  unary_op(pack, "aten::logical_not").rule(since(9), [](Context&, Value x) { return ~cast(x, boolean); });
  unary_op(pack, "aten::bitwise_not").rule(since(9), [](Context&, Value x) {
    return unary(x.dtype() == boolean ? "Not" : "BitwiseNot", x);
  });
  add_shift(pack, "aten::bitwise_left_shift", "aten::__lshift__", formula(shift_left));
  add_shift(pack, "aten::bitwise_right_shift", "aten::__rshift__", formula(shift_right));
}

}  // namespace opweave::opset9::logic_rules
