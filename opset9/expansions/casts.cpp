// Expansions of Cast, for toolchains that convert only between some dtypes, or that saturate where ONNX wraps.
#include "plugins/common/elementwise.hpp"

namespace opweave::opset9::casts_expansions {
namespace {

using namespace common;

bool fits_float32(DType dtype) { return dtype == boolean || (is_integer(dtype) && bits_of(dtype) <= 16); }

Value through_float32(Context& cx, Value x) {
  const auto to = cx.attribute("to").as<DType>();
  if (is_integer(x.dtype()) && is_integer(to) && fits_float32(to)) {
    const std::int64_t count = std::int64_t{1} << bits_of(to);
    const std::int64_t offset = is_unsigned(to) ? 0 : count / 2;
    x = cx.op("Mod", {cast(x, bits_of(x.dtype()) > 32 ? i64 : i32) + offset, count}, {{"fmod", 0}}) - offset;
  } else if (!fits_float32(x.dtype())) {
    decline("float32 does not hold every value");
  }
  return cast(cast(x, f32), to);
}

Value by_cast_like(Context& cx, Value x) {
  if (cx.attribute("to").as<DType>() != i64) decline("float32 does not hold every value");
  return cx.op("CastLike", {x, cx.tensor(0, i64)});
}

}  // namespace

void add_to(Pack& pack) {
  pack.expansion("Cast", since(9), through_float32);
  pack.expansion("Cast", since(9), by_cast_like);
}

}  // namespace opweave::opset9::casts_expansions
