// Changes of dtype. ONNX has no devices, layouts or memory formats, so those matter only to aliasing.
#include "plugins/common/elementwise.hpp"
#include "plugins/common/strides.hpp"

namespace opweave::opset9::conversion_rules {
namespace {

using namespace common;

DType dtype_of(const Arg& tensor) {
  const DType dtype = tensor.type().dtype;
  if (dtype == undefined) decline("needs a tensor whose dtype is known at export");
  return tensor.kind() == OPW_COMPLEX_TENSOR ? promote(dtype, c64) : dtype;
}

Arg convert(Context& cx, const Arg& source, std::optional<DType> wanted) {
  if (!wanted) return source;
  const DType dtype = *wanted;
  if (source.kind() == OPW_COMPLEX_TENSOR || is_complex(dtype)) return cx.call<Arg>("weave::convert", {source, dtype});
  const auto x = source.as<Value>();
  if (dtype == x.dtype() || !is_floating(dtype) || bytes_of(dtype) > 1) return cx.cast(x, dtype);
  // PyTorch saturates only this one of the 8-bit floats.
  return cx.op("Cast", {x}, {{"to", dtype}, {"saturate", dtype == f8e4m3fn ? 1 : 0}});
}

/// Where an overload of `to` has its parameters. It lacks those that are left out.
struct Overload {
  static constexpr std::size_t absent = 99;
  const char* schema;
  std::size_t dtype = absent;  ///< a dtype, or a tensor that has it
  std::size_t device = absent;
  std::size_t copy = absent;
  std::size_t memory_format = absent;
};

Arg at(const AllArguments& arguments, std::size_t index) {
  return index < arguments.items.size() ? arguments.items[index] : Arg();
}

std::optional<DType> wanted_dtype(const Arg& given) {
  if (given.is_none()) return std::nullopt;
  return given.kind() == OPW_DTYPE || given.kind() == OPW_INT ? given.as<DType>() : dtype_of(given);
}

/// PyTorch returns the tensor itself if nothing would change.
bool returns_self(const Overload& overload, const AllArguments& arguments) {
  if (at(arguments, overload.copy).value_or(false)) return false;
  const auto dtype = wanted_dtype(at(arguments, overload.dtype));
  if (dtype && *dtype != dtype_of(at(arguments, 0))) return false;
  if (common::moves_to(at(arguments, overload.device))) return false;
  if (at(arguments, overload.memory_format).value_or<std::string_view>("preserve_format") != "preserve_format") {
    decline("it copies only if the tensor was in another memory format");
  }
  return true;
}

Operator declare(Pack& pack, const Overload& overload) {
  return pack.op(overload.schema).rule(since(9), [overload](Context& cx, const AllArguments& arguments) {
    return convert(cx, at(arguments, 0), wanted_dtype(at(arguments, overload.dtype)));
  });
}

}  // namespace

void add_to(Pack& pack) {
  const std::initializer_list<Overload> may_alias{
      {.schema = "aten::to.dtype(Tensor(a) self, ScalarType dtype, bool non_blocking=False, bool copy=False, "
                 "MemoryFormat? memory_format=None) -> Tensor(a)",
       .dtype = 1,
       .copy = 3,
       .memory_format = 4},
      {.schema = "aten::to.other(Tensor(a) self, Tensor other, bool non_blocking=False, bool copy=False, "
                 "MemoryFormat? memory_format=None) -> Tensor(a)",
       .dtype = 1,
       .copy = 3,
       .memory_format = 4},
      {.schema = "aten::to.device(Tensor(a) self, Device device, ScalarType dtype, bool non_blocking=False, "
                 "bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)",
       .dtype = 2,
       .device = 1,
       .copy = 4,
       .memory_format = 5},
      {.schema = "aten::to.dtype_layout(Tensor(a) self, *, ScalarType? dtype=None, Layout? layout=None, "
                 "Device? device=None, bool? pin_memory=None, bool non_blocking=False, bool copy=False, "
                 "MemoryFormat? memory_format=None) -> Tensor(a)",
       .dtype = 1,
       .device = 3,
       .copy = 6,
       .memory_format = 7},
      {.schema = "aten::type_as(Tensor self, Tensor other) -> Tensor", .dtype = 1}};
  for (const Overload& overload : may_alias) {
    declare(pack, overload)
        .aliases_if([overload](Context&, const AllArguments& arguments) { return returns_self(overload, arguments); })
        .inverse("weave::undo_alias");
  }
  declare(pack, {.schema = "aten::_to_copy(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, "
                           "Device? device=None, bool? pin_memory=None, bool non_blocking=False, "
                           "MemoryFormat? memory_format=None) -> Tensor",
                 .dtype = 1});
  declare(pack, {.schema = "prims::convert_element_type(Tensor a, ScalarType dtype) -> Tensor", .dtype = 1});
}

}  // namespace opweave::opset9::conversion_rules
