// Trigonometry that ONNX has no node for.
#include "plugins/common/elementwise.hpp"

namespace opweave::opset9::trigonometry_rules {
namespace {

using namespace common;

/// Finds the angle in the first quadrant, and mirrors it. Equal sides are a special case, for 0 / 0 and inf / inf.
Value atan2(Value y, Value x) {
  const Value rise = abs(y);
  const Value run = abs(x);
  const Value acute = atan(where(equal(rise, run), cast(rise > 0, y.dtype()), rise / run));
  return negate_if(sign_bit(y), where(sign_bit(x), pi - acute, acute));
}

Value sinc(Value x) { return where(equal(x, 0), 1, sin(x * pi) / (x * pi)); }

}  // namespace

void add_to(Pack& pack) {
  for (const char* name : {"aten::atan2", "aten::arctan2"}) {
    binary_op(pack, name).promotes_to_float("self other").computes_in_float32().rule(since(9), formula(atan2));
  }
  float_functions(pack, {{{"aten::sinc", "aten::special_sinc"}, sinc},
                         {{"aten::deg2rad"}, [](Value x) { return x * (pi / 180); }},
                         {{"aten::rad2deg"}, [](Value x) { return x * (180 / pi); }}});
}

}  // namespace opweave::opset9::trigonometry_rules
