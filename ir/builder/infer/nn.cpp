// The layers of neural networks.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/builder/infer/inference.hpp"

namespace opweave::impl::infer {
namespace {

/// How a kernel moves along one axis.
struct Window {
  Sym extent;  ///< with its dilation
  std::int64_t stride;
  std::int64_t before;
  std::int64_t after;
};

std::vector<Window> windows_of(const Inference& in, const Dims& kernel) {
  const std::size_t count = kernel.size();
  const auto strides = list_of(in.node, "strides", count, 1);
  const auto dilations = list_of(in.node, "dilations", count, 1);
  const auto pads = list_of(in.node, "pads", 2 * count, 0);
  std::vector<Window> windows;
  for (std::size_t i = 0; i < count; ++i) {
    if (strides[i] <= 0) in.fail("needs positive strides");
    windows.push_back({(kernel[i] - 1) * dilations[i] + 1, strides[i], pads[i], pads[count + i]});
  }
  return windows;
}

bool pads_to_same(const Inference& in) { return text_of(in.node, "auto_pad", "").starts_with("SAME"); }

Sym positions(const Inference& in, Sym length, const Window& window) {
  const std::int64_t stride = window.stride;
  if (pads_to_same(in)) return floor_div(length + (stride - 1), stride);
  const Sym room = length + window.before + window.after - window.extent;
  if (in.node.integer("ceil_mode", 0) == 0) return floor_div(room, stride) + 1;
  const Sym rounded_up = floor_div(room + (stride - 1), stride) + 1;
  if (window.after + stride - 1 < window.extent.lowest()) return rounded_up;
  // A last window that starts in the padding is dropped. Opset 22 says so, and runtimes did it before.
  return min(rounded_up, max(rounded_up - 1, floor_div(length + (window.before - 1), stride) + 1));
}

Dims slide(const Inference& in, Dims dims, const Dims& kernel) {
  const auto windows = windows_of(in, kernel);
  for (std::size_t i = 0; i < windows.size(); ++i) {
    dims[i + 2] = positions(in, dims[i + 2], windows[i]);
    in.needs(1, Formula::Op::less_or_equal, dims[i + 2]);
  }
  return dims;
}

/// The sizes of a convolution's input and weight, if the rank of either is known.
std::optional<std::pair<Dims, Dims>> input_and_weight(const Inference& in, std::size_t weight) {
  const Dims* ranked = in.dims(weight) != nullptr ? in.dims(weight) : in.dims(0);
  if (ranked == nullptr) return std::nullopt;
  if (ranked->size() < 3) in.fail("needs a rank of at least 3");
  return std::pair(in.of_rank(0, ranked->size()), in.of_rank(weight, ranked->size()));
}

template <std::size_t Weight>
void conv(const Inference& in) {
  auto operands = input_and_weight(in, Weight);
  if (!operands) return;
  auto& [dims, weight] = *operands;
  std::ignore = in.same(dims[1], weight[1] * in.node.integer("group", 1));
  dims[1] = weight[0];
  in.set(slide(in, dims, {weight.begin() + 2, weight.end()}));
}

void conv_transpose(const Inference& in) {
  auto operands = input_and_weight(in, 1);
  if (!operands) return;
  auto& [dims, weight] = *operands;
  dims[1] = weight[1] * in.node.integer("group", 1);
  const auto windows = windows_of(in, {weight.begin() + 2, weight.end()});
  const auto extra = list_of(in.node, "output_padding", windows.size(), 0);
  const auto wanted = list_of(in.node, "output_shape", windows.size(), -1);
  for (std::size_t i = 0; i < windows.size(); ++i) {
    const Window& window = windows[i];
    Sym& length = dims[i + 2];
    if (wanted[i] >= 0) {
      length = wanted[i];
    } else if (pads_to_same(in)) {
      length = length * window.stride;
    } else {
      length = (length - 1) * window.stride + window.extent + (extra[i] - window.before - window.after);
    }
  }
  in.set(dims);
}

void pool(const Inference& in) {
  const auto* kernel = in.node.attribute<std::vector<std::int64_t>>("kernel_shape");
  if (kernel == nullptr) in.fail("needs a kernel_shape");
  const Dims result = slide(in, in.of_rank(0, kernel->size() + 2), {kernel->begin(), kernel->end()});
  in.set(result, 0);
  in.set(result, 1);
}

void global_pool(const Inference& in) {
  Dims result = in.first(2);
  std::fill(result.begin() + 2, result.end(), 1);
  in.set(std::move(result));
}

void col_to_image(const Inference& in) {
  const auto image = in.elements(1);
  const auto block = in.elements(2);
  if (!image || !block) return;
  const Dims columns = in.of_rank(0, 3);
  Dims result{columns[0], floor_div(columns[1], product(*block))};
  result.insert(result.end(), image->begin(), image->end());
  in.set(std::move(result));
}

/// Only where the precision of the product cannot matter.
std::optional<Sym> scaled_length(Sym length, double scale) {
  if (!(scale > 0 && scale < 1e6)) return std::nullopt;
  if (length.known()) {
    const double exact = static_cast<double>(length.value()) * scale;
    if (std::floor(exact) != std::floor(static_cast<float>(exact)) || exact > 1e15) return std::nullopt;
    return static_cast<std::int64_t>(exact);
  }
  for (std::int64_t denominator = 1; denominator <= 64; denominator *= 2) {
    const double numerator = scale * static_cast<double>(denominator);
    if (numerator == std::floor(numerator))
      return floor_div(length * static_cast<std::int64_t>(numerator), denominator);
  }
  return std::nullopt;
}

/// The new length of each of `lengths`, by the node's sizes or scales.
std::optional<Dims> resized(const Inference& in, const Dims& lengths) {
  if (auto sizes = in.elements(3); sizes && !sizes->empty()) {
    if (text_of(in.node, "keep_aspect_ratio_policy", "stretch") != "stretch") return std::nullopt;
    if (sizes->size() != lengths.size()) in.fail("needs one size for each axis");
    return sizes;
  }
  const Value* scales = in.node.input(in.node.inputs.size() == 2 ? 1 : 2);
  if (scales == nullptr || !scales->is_constant() || scales->data->numel() != std::ssize(lengths)) return std::nullopt;
  if (text_of(in.node, "coordinate_transformation_mode", "") == "tf_crop_and_resize") return std::nullopt;
  const auto factors = scales->data->reals();
  Dims result;
  for (std::size_t i = 0; i < lengths.size(); ++i)
    result.push_back(in.or_unknown(scaled_length(lengths[i], factors[i])));
  return result;
}

void resize(const Inference& in) {
  Dims result = in.first();
  std::vector<std::int64_t> axes(result.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (const auto* chosen = in.node.attribute<std::vector<std::int64_t>>("axes")) axes = *chosen;
  Dims lengths;
  for (const std::int64_t axis : axes) lengths.push_back(result[axis_of(in.node, axis, result.size())]);
  const auto changed = resized(in, lengths);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    result[axis_of(in.node, axes[i], result.size())] = changed ? (*changed)[i] : in.unknown();
  }
  in.set(std::move(result));
}

void grid_sample(const Inference& in) {
  const Dims& image = in.first(3);
  const Dims grid = in.of_rank(1, image.size());
  Dims result{in.same(image[0], grid[0]), image[1]};
  result.insert(result.end(), grid.begin() + 1, grid.end() - 1);
  in.set(std::move(result));
}

void affine_grid(const Inference& in) {
  auto size = in.elements(1);
  if (!size) return;
  if (size->size() < 4) in.fail("needs 4 or 5 sizes");
  size->erase(size->begin() + 1);
  size->emplace_back(std::ssize(*size) - 1);
  in.set(std::move(*size));
}

void batch_normalization(const Inference& in) {
  if (const Dims* dims = in.dims(0)) in.set(*dims);
  for (std::size_t i = 1; i < in.node.outputs.size(); ++i) in.set(in.of_rank(3, 1), i);
}

void layer_normalization(const Inference& in) {
  for (std::size_t i = 1; i < in.node.outputs.size(); ++i) {
    if (in.node.outputs[i] != nullptr) in.type(i).dtype = static_cast<DType>(in.node.integer("stash_type", OPW_F32));
  }
  if (in.dims(0) == nullptr) return;
  Dims dims = in.first();
  in.set(dims);
  std::fill(dims.begin() + static_cast<std::ptrdiff_t>(in.axis(-1, dims.size())), dims.end(), 1);
  in.set(dims, 1);
  in.set(dims, 2);
}

void recurrent(const Inference& in) {
  const Dims x = in.of_rank(0, 3);
  const Sym hidden = in.of_rank(2, 3)[2];
  const Sym directions = text_of(in.node, "direction", "") == "bidirectional" ? 2 : 1;
  const bool batch_first = in.node.integer("layout", 0) != 0;
  in.set(batch_first ? Dims{x[0], x[1], directions, hidden} : Dims{x[0], directions, x[1], hidden});
  const Dims state = batch_first ? Dims{x[0], directions, hidden} : Dims{directions, x[1], hidden};
  in.set(state, 1);
  in.set(state, 2);
}

/// An operand of Attention as [batch, heads, length, size of a head].
Dims by_heads(const Inference& in, std::size_t input, std::string_view heads_attribute) {
  if (in.first().size() != 3) return in.of_rank(input, 4);
  const Dims dims = in.of_rank(input, 3);
  const std::int64_t heads = in.node.integer(heads_attribute, 0);
  if (heads <= 0) in.fail("needs the numbers of heads");
  return {dims[0], heads, dims[1], floor_div(dims[2], heads)};
}

void attention(const Inference& in) {
  const Dims query = by_heads(in, 0, "q_num_heads");
  const Dims key = by_heads(in, 1, "kv_num_heads");
  const Dims value = by_heads(in, 2, "kv_num_heads");
  const bool packed = in.first().size() == 3;
  in.set(packed ? Dims{query[0], query[2], query[1] * value[3]} : Dims{query[0], query[1], query[2], value[3]});
  const Sym total = in.node.input(4) != nullptr ? in.of_rank(4, 4)[2] + key[2] : key[2];
  in.set({key[0], key[1], total, key[3]}, 1);
  in.set({value[0], value[1], total, value[3]}, 2);
  in.set({query[0], query[1], query[2], total}, 3);
}

}  // namespace

void add_nn(Handlers& handlers) {
  handlers.always({"Conv", "ConvInteger", "DeformConv"}, conv<1>);
  handlers.always({"QLinearConv"}, conv<3>);
  handlers.always({"ConvTranspose"}, conv_transpose);
  handlers.always({"AveragePool", "LpPool", "MaxPool"}, pool);
  handlers.ranked({"GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool"}, global_pool);
  handlers.always({"Col2Im"}, col_to_image);
  handlers.ranked({"Resize", "Upsample"}, resize);
  handlers.ranked({"GridSample"}, grid_sample);
  handlers.always({"AffineGrid"}, affine_grid);
  handlers.always({"BatchNormalization"}, batch_normalization);
  handlers.always({"LayerNormalization"}, layer_normalization);
  handlers.always({"GRU", "LSTM", "RNN"}, recurrent);
  handlers.ranked({"Attention"}, attention);
}

}  // namespace opweave::impl::infer
