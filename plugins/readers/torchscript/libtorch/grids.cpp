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
                                              "aten::channel_shuffle",
                                              "aten::pixel_shuffle",
                                              "aten::pixel_unshuffle",
                                              "aten::unbind",
                                              "aten::unflatten",
                                              "aten::flip",
                                              "aten::index_select",
                                              "aten::squeeze_",
                                              "aten::unsqueeze_",
                                              "aten::feature_dropout",
                                              "aten::feature_dropout_",
                                              "aten::len",
                                              "prim::unchecked_cast"};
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
                                              "aten::hardtanh_",
                                              "aten::pad",
                                              "aten::constant_pad_nd",
                                              "aten::stack",
                                              "aten::relu6_",
                                              "aten::leaky_relu_",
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

/// A sum of a quantized tensor and a number, or their product.
struct WithNumber {
  bool adds;
  bool relu;
  std::size_t tensor;  ///< which of the two operands
};

std::optional<WithNumber> with_number(const torch::jit::Node& node) {
  static const std::map<std::string_view, std::pair<bool, bool>> ops{
      {"quantized::add", {true, false}},      {"quantized::add_scalar", {true, false}},
      {"quantized::add_relu", {true, true}},  {"quantized::add_scalar_relu", {true, true}},
      {"quantized::mul", {false, false}},     {"quantized::mul_scalar", {false, false}},
      {"quantized::mul_relu", {false, true}}, {"quantized::mul_scalar_relu", {false, true}}};
  const auto found = ops.find(node.kind().toQualString());
  if (found == ops.end() || node.inputs().size() != 2) return std::nullopt;
  const bool is_first = node.input(0)->type()->kind() == c10::TypeKind::TensorType;
  return WithNumber{found->second.first, found->second.second, is_first ? 0U : 1U};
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
  if ((node.kind() == c10::aten::cat || node.kind() == c10::aten::stack) &&
      node.input(0)->node()->kind() == c10::prim::ListConstruct) {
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

void Grids::join_branches(const torch::jit::Node& node) {
  for (const torch::jit::Value* output : node.outputs()) {
    std::vector<Grid> sides;
    bool has_floats = false;
    for (const torch::jit::Block* block : node.blocks()) {
      const torch::jit::Value* given = block->outputs()[output->offset()];
      if (!contains(given)) {
        has_floats = has_floats || given->node()->kind() != c10::prim::Uninitialized;
        continue;
      }
      sides.push_back(grids_.at(given));
    }
    if (sides.empty()) continue;
    if (has_floats) fail("a tensor is quantized in one branch and not in the other; trace the model instead");
    const Grid& a = sides.front();
    const Grid& b = sides.back();
    // A scale that both branches know is not computed within either.
    const bool is_shared = sides.size() == 2 && a.scale.same_as(b.scale) && a.zero_point.same_as(b.zero_point);
    const Arg dtype = a.dtype.same_as(b.dtype) ? a.dtype : Arg();
    grids_[output] = is_shared && !dtype.is_none() ? a : Grid{.dtype = dtype};
  }
}

std::optional<Arg> Grids::follow(torch::jit::Node& node, const Operation& operation) {
  if (node.kind() == c10::prim::If) {
    join_branches(node);
    return std::nullopt;
  }
  const std::string op = node.kind().toQualString();
  std::optional<Grid> grid = of_inputs(node);
  const bool is_packed = op.starts_with("quantized::") && !rounds_to_grid(op);
  if (is_packed || op == "aten::quantize_per_tensor" || op == "aten::quantize_per_channel" ||
      op == "aten::_make_per_tensor_quantized_tensor") {
    if (op.find("dynamic") != std::string::npos || op.starts_with("quantized::embedding")) return std::nullopt;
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
  const Arg& result = operation.results.front();
  const Arg rounded = archive_.imply("aten::quantize_per_tensor", {result, grid->scale, grid->zero_point, grid->dtype});
  const Arg flag = argument_among(operation, {"inplace"});
  if (!flag.is_none() && !flag.is_literal()) fail(op + " may or may not write in place; trace the model instead");
  if (flag.is(1)) return archive_.imply("aten::copy_", {operation.arguments.front().value, rounded});
  return op.ends_with('_') ? archive_.imply("aten::copy_", {result, rounded}) : rounded;
}

bool Grids::is_query(const torch::jit::Node& node) const {
  if (const std::optional<WithNumber> form = with_number(node)) return contains(node.input(form->tensor));
  const c10::Symbol kind = node.kind();
  return (kind == c10::aten::int_repr || kind == c10::aten::q_scale || kind == c10::aten::q_zero_point ||
          std::string_view(kind.toQualString()) == "prim::is_quantized") &&
         contains(node.input(0));
}

Arg Grids::answer(const torch::jit::Node& node, const Args& arguments) {
  if (node.output()->type()->kind() == c10::TypeKind::BoolType) return true;
  const std::optional<WithNumber> form = with_number(node);
  const Grid grid = grids_.at(node.input(form ? form->tensor : 0));
  if (grid.scale.is_none()) {
    fail(
        "the scale of a quantized tensor from a list or a branch, or of one with a scale for each channel, is not "
        "known; dequantize it in the model");
  }
  if (form) {
    if (!grid.dtype.same_as(u8))
      fail(std::string(node.kind().toQualString()) + " of activations other than quint8 is not supported");
    Args operands{form->adds, grid.scale, grid.zero_point, arguments[1 - form->tensor]};
    grids_[node.output()] = {archive_.imply("weave::scale_with_number", operands),
                             archive_.imply("weave::zero_point_with_number", operands), u8};
    operands.insert(operands.begin(), arguments[form->tensor]);
    const Arg result = archive_.imply("weave::with_number", operands);
    return form->relu ? archive_.imply("aten::relu", {result}) : result;
  }
  if (node.kind() == c10::aten::int_repr)
    return archive_.imply("weave::levels", {arguments[0], grid.scale, grid.zero_point, grid.dtype});
  return node.kind() == c10::aten::q_scale ? grid.scale : grid.zero_point;
}

}  // namespace opweave::torchscript
