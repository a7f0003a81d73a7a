// Products and lookups whose weights are quantized in blocks. The pack `quantize` calls these two building blocks.
//
// A weight has one row for each output feature, or for each entry of a table. `levels` is uint8 [rows, blocks, bytes of
// a block], with the first of two 4-bit levels in the low half. The middle level stands for 0. `scales` is
// [rows, blocks]. The last block of a row is padded.
#include "families.hpp"

namespace opweave::microsoft {
namespace {

Value matmul_in_blocks(Context& cx, Value x, Value levels, Value scales, std::int64_t columns, std::int64_t bits) {
  constexpr int int8_activations = 4;
  const auto product = [&](Value rows) {
    return cx.op("com.microsoft::MatMulNBits", {rows, levels, cx.cast(scales, x.dtype())},
                 {{"K", columns},
                  {"N", levels.size(0)},
                  {"bits", bits},
                  {"block_size", levels.size(2) * 8 / bits},
                  {"accuracy_level", int8_activations}});
  };
  return x.rank() > 1 ? product(x) : weave::squeeze(cx, product(weave::unsqueeze(cx, x, {0})), {0});
}

/// `shape` is that of the table, whose last axis is its columns. The indices pick along its first axis.
Value gather_in_blocks(Context& cx, Value indices, Value levels, Value scales, Sizes shape, std::int64_t bits) {
  const SymInt columns = shape.back();
  const SymInt block = levels.size(2) * 8 / bits;
  const auto with_last = [&](Value x, SymInt size) {
    shape.back() = size;
    return weave::reshape(cx, x, shape);
  };
  const Values inputs{with_last(levels, levels.size(1) * levels.size(2)), indices, with_last(scales, scales.size(1))};
  const Value padded =
      cx.op("com.microsoft::GatherBlockQuantized", inputs,
            {{"bits", bits}, {"block_size", block}, {"gather_axis", 0}, {"quantize_axis", std::ssize(shape) - 1}});
  return weave::slice(cx, padded, -1, 0, columns);
}

Arg matmul_type(Context& cx, const AllArguments& inputs) {
  Type type = inputs.items.at(0).type();
  if (type.shape) type.shape->back() = cx.attribute("N");
  return cx.make_type(type);
}

Arg gather_type(Context& cx, Value levels, Value indices, Value scales) {
  Sizes shape = indices.shape();
  const Sizes table = levels.shape();
  shape.insert(shape.end(), table.begin() + 1, table.end());
  shape.back() = shape.back() * 8 / cx.attribute("bits").as<std::int64_t>();
  return cx.make_type({.dtype = scales.dtype(), .shape = Args(shape.begin(), shape.end())});
}

}  // namespace

void add_block_quantized(Pack& pack, Domain& domain) {
  domain
      .op("MatMulNBits(T A, u8 B, T scales, *, int K, int N, int bits, int block_size, int accuracy_level) -> T "
          "where T: f16 f32",
          matmul_type)
      .op("GatherBlockQuantized(u8 data, I indices, T scales, *, int bits, int block_size, int gather_axis, "
          "int quantize_axis) -> T where T: f16 f32, I: i32 i64",
          gather_type);
  pack.op("weave::matmul_in_blocks(Tensor x, Tensor levels, Tensor scales, int columns, int bits) -> Tensor")
      .rule(since(9), matmul_in_blocks);
  pack.op("weave::gather_in_blocks(Tensor indices, Tensor levels, Tensor scales, SymInt[] shape, int bits) -> Tensor")
      .rule(since(9), gather_in_blocks);
}

}  // namespace opweave::microsoft
