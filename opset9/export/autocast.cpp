// The casts that an autocast block implies: its graph has no nodes for them.
#include <array>
#include <opweave/pack.hpp>

namespace opweave::opset9::autocast_rules {
namespace {

/// Those that autocast runs in 16 bits on every device.
bool is_narrowed(std::string_view op) {
  constexpr auto prefixes =
      std::to_array<std::string_view>({"aten::conv", "aten::_convolution", "aten::scaled_dot_product"});
  constexpr auto names = std::to_array<std::string_view>({"aten::addbmm", "aten::addmm", "aten::baddbmm", "aten::bmm",
                                                          "aten::einsum", "aten::linear", "aten::matmul", "aten::mm",
                                                          "aten::prelu", "aten::linalg_vecdot"});
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return op.starts_with(prefix); }) ||
         std::ranges::find(names, op) != names.end();
}

bool is_castable(const Arg& value) {
  return value.kind() == OPW_TENSOR && is_floating(value.type().dtype) && value.type().dtype != f64;
}

bool holds(const Arg& value, DType dtype) {
  if (!value.is_container()) return is_castable(value) && value.type().dtype == dtype;
  return std::ranges::any_of(value.as<Args>(), [&](const Arg& item) { return holds(item, dtype); });
}

Arg cast_all(Context& cx, const Arg& value, DType dtype) {
  if (!value.is_container()) return is_castable(value) ? Arg(cx.cast(value.as<Value>(), dtype)) : value;
  Args items = value.as<Args>();
  for (Arg& item : items) item = cast_all(cx, item, dtype);
  return items;
}

/// Which operators autocast widens depends on the device and the version of PyTorch, so the recorded result tells.
Arg autocast(Context& cx, std::string_view op, const Arg& arguments, const Arg& setting) {
  const bool on_cpu = setting[0].as<std::string_view>() == "cpu";
  const DType narrow = setting[1].value_or(on_cpu ? bf16 : f16);
  const Arg results = cx.about(OPW_ABOUT_RESULTS);
  const DType recorded = results.size() > 0 && results[0].kind() == OPW_SOURCE ? results[0].type().dtype : undefined;
  if (recorded == f32 && is_narrowed(op)) {
    if (on_cpu)
      decline(
          "the file records float32 where autocast gives 16 bits, as torch 2.6 and 2.7 do; save it with a newer one");
    cx.warn("autocast for another device had no effect when the program was saved, and has none in the model");
  }
  if (recorded == narrow && (is_narrowed(op) || !holds(arguments, narrow))) return cast_all(cx, arguments, narrow);
  return recorded == f32 && !op.starts_with("aten::view.dtype") ? cast_all(cx, arguments, f32) : arguments;
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("weave::autocast(str op, Any arguments, Any setting) -> Any").rule(since(9), autocast);
}

}  // namespace opweave::opset9::autocast_rules
