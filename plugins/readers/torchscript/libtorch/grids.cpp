#include "grids.hpp"

#include <set>

namespace opweave::torchscript {
namespace {

/// On a quantized tensor these give real numbers that lie on its grid again, or no tensor at all.
bool keeps_grid(std::string_view op) {
  static const std::set<std::string_view> ops{"aten::relu",
                                              "aten::relu_",
                                              "aten::max_pool1d",
                                              "aten::max_pool2d",
                                              "aten::max_pool3d",
                                              "aten::flatten",
                                              "aten::view",
                                              "aten::reshape",
                                              "aten::permute",
                                              "aten::transpose",
                                              "aten::contiguous",
                                              "aten::squeeze",
                                              "aten::unsqueeze",
                                              "aten::slice",
                                              "aten::select",
                                              "aten::chunk",
                                              "aten::split",
                                              "aten::dropout",
                                              "aten::dropout_",
                                              "aten::upsample_nearest1d",
                                              "aten::upsample_nearest2d",
                                              "aten::upsample_nearest3d",
                                              "aten::clone",
                                              "aten::detach",
                                              "aten::size",
                                              "aten::dim",
                                              "aten::numel",
                                              "prim::device",
                                              "prim::ListConstruct",
                                              "prim::ListUnpack",
                                              "prim::TupleConstruct",
                                              "prim::TupleUnpack",
                                              "aten::__getitem__",
                                              "aten::expand",
                                              "aten::expand_as",
                                              "aten::as_strided",
                                              "aten::t",
                                              "aten::repeat",
                                              "aten::narrow",
                                              "aten::split_with_sizes",
                                              "aten::channel_shuffle"};
  return ops.contains(op);
}

/// These compute with the real numbers, and round to the grid of their first input.
bool rounds_to_grid(std::string_view op) {
  static const std::set<std::string_view> ops{"aten::adaptive_avg_pool1d",
                                              "aten::adaptive_avg_pool2d",
                                              "aten::adaptive_avg_pool3d",
                                              "aten::avg_pool1d",
                                              "aten::avg_pool2d",
                                              "aten::avg_pool3d",
                                              "aten::mean",
                                              "aten::hardtanh",
                                              "aten::clamp",
                                              "aten::relu6",
                                              "quantized::relu6",
                                              "aten::leaky_relu",
                                              "aten::gelu",
                                              "aten::cat",
                                              "aten::upsample_bilinear2d"};
  return ops.contains(op);
}

/// The scale and the zero point, as quint8, of the functions that have a bounded range.
std::optional<std::pair<double, std::int64_t>> fixed_grid(std::string_view op) {
  if (op == "aten::sigmoid" || op == "aten::hardsigmoid") return {{1.0 / 256, 0}};
  if (op == "aten::tanh") return {{1.0 / 128, 128}};
  return std::nullopt;
}

/// The first of those arguments that the operation has.
Arg argument_among(const Operation& operation, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(operation.arguments, name, &Named::name);
    if (found != operation.arguments.end()) return found->value;
  }
  return {};
}

}  // namespace

std::optional<Grids::Grid> Grids::of_inputs(const torch::jit::Node& node) const {
  if (node.kind() == c10::aten::cat && node.input(0)->node()->kind() == c10::prim::ListConstruct) {
    const auto parts = node.input(0)->node()->inputs();
    return !parts.empty() && contains(parts.front()) ? std::optional(grids_.at(parts.front())) : std::nullopt;
  }
  std::optional<Grid> grid;
  for (const torch::jit::Value* input : node.inputs()) {
    if (!contains(input)) continue;
    const Grid& own = grids_.at(input);
    grid = grid && node.kind() != c10::aten::expand_as
               ? Grid{.dtype = grid->dtype.same_as(own.dtype) ? own.dtype : Arg()}
               : grid.value_or(own);
  }
  return grid;
}

void Grids::assign(const torch::jit::Node& node, const Grid& grid) {
  // What is taken out of a tuple that was just made has the grid that it had before.
  const torch::jit::Node* tuple = node.kind() == c10::prim::TupleUnpack ? node.input(0)->node() : nullptr;
  for (const torch::jit::Value* output : node.outputs()) {
    const c10::TypePtr& type = output->type();
    const bool numbers = type->isSubtypeOf(*c10::NumberType::get()) || type->isSubtypeOf(*c10::ListType::ofInts());
    if (tuple != nullptr && tuple->kind() == c10::prim::TupleConstruct) {
      if (const torch::jit::Value* item = tuple->input(output->offset()); contains(item))
        grids_[output] = grids_.at(item);
    } else if (!numbers && type->kind() != c10::TypeKind::DeviceObjType) {
      grids_[output] = grid;
    }
  }
}

std::optional<Arg> Grids::follow(torch::jit::Node& node, const Operation& operation) {
  const std::string op = node.kind().toQualString();
  std::optional<Grid> grid = of_inputs(node);
  const bool is_packed = op.starts_with("quantized::") && !rounds_to_grid(op);
  if (is_packed || op == "aten::quantize_per_tensor" || op == "aten::_make_per_tensor_quantized_tensor") {
    if (op.find("dynamic") != std::string::npos) return std::nullopt;
    if (grid && !grid->dtype.same_as(u8)) fail(op + " of activations other than quint8 is not supported");
    const Arg dtype = argument_among(operation, {"dtype"});
    assign(node, {argument_among(operation, {"output_scale", "Y_scale_i", "scale"}),
                  argument_among(operation, {"output_zero_point", "Y_zero_point_i", "zero_point"}),
                  dtype.is_none() ? Arg(u8) : dtype});
    return std::nullopt;
  }
  if (!grid || op == "aten::dequantize") return std::nullopt;
  const auto fixed = grid->dtype.same_as(u8) ? fixed_grid(op) : std::nullopt;
  if (fixed) grid = {fixed->first, fixed->second, u8};
  const bool rounds = fixed || (rounds_to_grid(op) && !grid->scale.is_none());
  if (!rounds && !keeps_grid(op)) fail(op + " of a quantized tensor is not supported; dequantize before it");
  assign(node, *grid);
  if (!rounds) return std::nullopt;
  return archive_.imply("aten::quantize_per_tensor",
                        {operation.results.front(), grid->scale, grid->zero_point, grid->dtype});
}

bool Grids::is_query(const torch::jit::Node& node) const {
  const c10::Symbol kind = node.kind();
  return (kind == c10::aten::int_repr || kind == c10::aten::q_scale || kind == c10::aten::q_zero_point) &&
         contains(node.input(0));
}

Arg Grids::answer(const torch::jit::Node& node, const Arg& tensor) {
  const Grid& grid = grids_.at(node.input(0));
  if (grid.scale.is_none())
    fail("the scale of a quantized tensor from a list is not known; dequantize it in the model");
  if (node.kind() == c10::aten::int_repr)
    return archive_.imply("weave::levels", {tensor, grid.scale, grid.zero_point, grid.dtype});
  return node.kind() == c10::aten::q_scale ? grid.scale : grid.zero_point;
}

}  // namespace opweave::torchscript
