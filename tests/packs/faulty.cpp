// A rule for ReLU that commits the fault that OPWEAVE_TEST_FAULT names.
#include <cstdlib>
#include <opweave/pack.hpp>
#include <stdexcept>

using namespace opweave;

namespace {

Arg relu(Context& cx, Value x) {
  const char* chosen = std::getenv("OPWEAVE_TEST_FAULT");  // NOLINT(concurrency-mt-unsafe)
  const std::string fault = chosen != nullptr ? chosen : "";
  if (fault == "throws") throw std::runtime_error("out of order");
  if (fault == "throws_a_number") throw 7;
  if (fault == "wrong_dtype") return cx.cast(x, i64);
  if (fault == "wrong_shape") return cx.op("Flatten", {x});
  if (fault == "no_tensor") return "a word";
  if (fault == "wild_handle") return Value(&cx, {OPW_TENSOR, 0, {1 << 30}});
  if (fault == "unknown_operator") return cx.op("Rellu", {x});
  if (fault == "unknown_attribute") return cx.op("Relu", {x}, {{"slope", 1}});
  if (fault == "mixed_dtypes") return x + cx.cast(x, f64);
  Value inner;
  cx.graph({}, [&](const Args&) { return Args{inner = -x}; });
  return inner;
}

}  // namespace

OPWEAVE_PACK(pack, "faulty") { pack.rule("aten::relu", since(9), relu); }
