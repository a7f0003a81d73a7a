// Discrete Fourier transforms. All follow from the forward one, as an inverse is that between two conjugations.
#include "plugins/common/reduction.hpp"

namespace opweave::opset9::fft_rules {
namespace {

using namespace common;

enum class Kind : std::uint8_t { complex_to_complex, real_to_half, half_to_real };

/// What a result is divided by, numbered as in PyTorch's primitives.
enum class Scaling : std::uint8_t { none, root_of_length, length };

struct Transform {
  Kind kind;
  bool forward;
};

/// With a last axis for the parts: two for a complex tensor, one for a real one.
Value as_signal(Context& cx, const Arg& x) {
  if (x.kind() == OPW_COMPLEX_TENSOR) return x.as<Complex>().pairs;
  return weave::unsqueeze(cx, at_least_float32(x.as<Value>()), {-1});
}

Value conjugated(Context& cx, Value signal) {
  return signal.size(-1).is(1) ? signal : signal * cx.tensor(Floats{1, -1}, signal.dtype());
}

Value cut_to(Context& cx, Value signal, std::int64_t axis, SymInt length) {
  return (signal.size(axis) - length).highest() <= 0 ? signal : weave::slice(cx, signal, axis, 0, length);
}

/// Each bin but the first and the middle one stands for its mirror image too, which has the same real part.
Value real_from_half(Context& cx, Value signal, std::int64_t axis, SymInt length) {
  const Value half = cut_to(cx, signal, axis, length / 2 + 1);
  const Value bins = places_along(cx, half, axis);
  const Value weights = cx.cast((bins > 0) & (bins * 2 < length), half.dtype()) + 1;
  return pick(cx, weave::dft(cx, half * weights, axis, length, false), -1, cx.tensor(0, i64));
}

/// `axes` count from the front, and the last of them is the one with half a spectrum.
Arg run(Context& cx, Transform transform, Value signal, const Ints& axes, const Sizes& lengths, Scaling scaling) {
  const auto along = [&](std::size_t i, bool half) {
    signal = weave::dft(cx, cut_to(cx, signal, axes[i], lengths[i]), axes[i], lengths[i], half);
  };
  if (axes.empty()) decline("needs a dimension to transform");
  if (!transform.forward) signal = conjugated(cx, signal);
  const std::size_t last = axes.size() - 1;
  if (transform.kind != Kind::half_to_real) along(last, transform.kind == Kind::real_to_half);
  for (std::size_t i = 0; i < last; ++i) along(i, false);
  if (transform.kind == Kind::half_to_real) {
    signal = real_from_half(cx, signal, axes[last], lengths[last]);
  } else if (!transform.forward) {
    signal = conjugated(cx, signal);
  }
  if (scaling != Scaling::none) {
    const Value count = cx.tensor(product(lengths), signal.dtype());
    signal = signal / (scaling == Scaling::length ? count : cx.op("Sqrt", {count}));
  }
  return transform.kind == Kind::half_to_real ? Arg(signal) : Arg(Complex{signal});
}

Ints signal_axes(Value signal, Ints dims) {
  for (std::int64_t& dim : dims) dim = signal.axis(dim < 0 ? dim - 1 : dim);
  return dims;
}

Sizes lengths_along(Value signal, const Ints& axes) {
  Sizes lengths;
  for (const std::int64_t axis : axes) lengths.push_back(signal.size(axis));
  return lengths;
}

using Norm = std::optional<std::string_view>;

/// torch.fft's functions, where a size of -1 or none stands for the signal's own.
Arg public_transform(Context& cx, Transform transform, const Arg& x, const std::optional<Sizes>& sizes,
                     const Dims& dims, Norm norm) {
  const Value signal = as_signal(cx, x);
  Ints trailing(sizes ? sizes->size() : signal.shape().size() - 1);
  std::iota(trailing.begin(), trailing.end(), -std::ssize(trailing));
  const Ints axes = signal_axes(signal, dims.value_or(trailing));
  Sizes lengths = lengths_along(signal, axes);
  if (transform.kind == Kind::half_to_real && !axes.empty()) lengths.back() = (lengths.back() - 1) * 2;
  for (std::size_t i = 0; sizes && i < lengths.size(); ++i) {
    if (!sizes->at(i).is(-1)) lengths[i] = sizes->at(i);
  }
  const Scaling one_way = (norm == "forward") == transform.forward ? Scaling::length : Scaling::none;
  return run(cx, transform, signal, axes, lengths, norm == "ortho" ? Scaling::root_of_length : one_way);
}

/// Declares a transform of one dimension, of two and of any number.
void add_transform(Pack& pack, const std::array<std::string, 3>& names, Transform transform) {
  const auto declare = [&](const std::string& signature, const Callback& rule) {
    pack.op(signature + ", str? norm=None) -> Tensor").rule(since(9), rule);
  };
  declare(names[0] + "(Tensor self, SymInt? n=None, int dim=-1",
          [=](Context& cx, const Arg& x, std::optional<SymInt> length, std::int64_t dim, Norm norm) {
            return public_transform(cx, transform, x, Sizes{length.value_or(-1)}, Ints{dim}, norm);
          });
  const Callback several = [=](Context& cx, const Arg& x, const std::optional<Sizes>& sizes, const Dims& dims,
                               Norm norm) { return public_transform(cx, transform, x, sizes, dims, norm); };
  declare(names[1] + "(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1]", several);
  declare(names[2] + "(Tensor self, SymInt[1]? s=None, int[1]? dim=None", several);
}

Arg primitive(Context& cx, Transform transform, const Arg& x, const Ints& dims, std::int64_t scaling,
              std::optional<SymInt> last_length = {}) {
  const Value signal = as_signal(cx, x);
  const Ints axes = signal_axes(signal, dims);
  Sizes lengths = lengths_along(signal, axes);
  if (last_length && !lengths.empty()) lengths.back() = *last_length;
  return run(cx, transform, signal, axes, lengths, static_cast<Scaling>(scaling));
}

void add_primitives(Pack& pack) {
  pack.op("aten::_fft_c2c(Tensor self, SymInt[] dim, int normalization, bool forward) -> Tensor")
      .rule(since(9), [](Context& cx, Complex x, const Ints& dims, std::int64_t scaling, bool forward) {
        return primitive(cx, {Kind::complex_to_complex, forward}, x, dims, scaling);
      });
  pack.op("aten::_fft_r2c(Tensor self, int[] dim, int normalization, bool onesided) -> Tensor")
      .rule(since(9), [](Context& cx, Value x, const Ints& dims, std::int64_t scaling, bool half) {
        return primitive(cx, {half ? Kind::real_to_half : Kind::complex_to_complex, true}, x, dims, scaling);
      });
  pack.op("aten::_fft_c2r(Tensor self, int[] dim, int normalization, SymInt last_dim_size) -> Tensor")
      .rule(since(9), [](Context& cx, Complex x, const Ints& dims, std::int64_t scaling, SymInt length) {
        return primitive(cx, {Kind::half_to_real, false}, x, dims, scaling, length);
      });
}

template <bool Inverse>
Arg shift(Context& cx, const Arg& x, const Dims& dims) {
  const Value signal = as_signal(cx, x);
  Ints all = every_axis(signal);
  all.pop_back();
  const Ints axes = signal_axes(signal, dims.value_or(all));
  Sizes amounts = lengths_along(signal, axes);
  for (SymInt& amount : amounts) amount = (amount + (Inverse ? 1 : 0)) / 2;
  return axes.empty() ? x : cx.call<Arg>("aten::roll", {x, amounts, axes});
}

template <bool Half>
Value frequencies(Context& cx, SymInt length, double spacing, std::optional<DType> dtype) {
  const Value bins = weave::iota(cx, Half ? length / 2 + 1 : length);
  const DType result = dtype.value_or(f32);
  const DType wide = promote(result, f32);
  const Value cycles = cx.cast(Half ? bins : where(bins * 2 < length, bins, bins - length), wide);
  return cx.cast(cycles / (cx.tensor(length, wide) * spacing), result);
}

}  // namespace

void add_to(Pack& pack) {
  add_transform(pack, {"aten::fft_fft", "aten::fft_fft2", "aten::fft_fftn"}, {Kind::complex_to_complex, true});
  add_transform(pack, {"aten::fft_ifft", "aten::fft_ifft2", "aten::fft_ifftn"}, {Kind::complex_to_complex, false});
  add_transform(pack, {"aten::fft_rfft", "aten::fft_rfft2", "aten::fft_rfftn"}, {Kind::real_to_half, true});
  add_transform(pack, {"aten::fft_ihfft", "aten::fft_ihfft2", "aten::fft_ihfftn"}, {Kind::real_to_half, false});
  add_transform(pack, {"aten::fft_hfft", "aten::fft_hfft2", "aten::fft_hfftn"}, {Kind::half_to_real, true});
  add_transform(pack, {"aten::fft_irfft", "aten::fft_irfft2", "aten::fft_irfftn"}, {Kind::half_to_real, false});
  add_primitives(pack);
  pack.op("aten::fft_fftshift(Tensor self, int[1]? dim=None) -> Tensor").rule(since(9), shift<false>);
  pack.op("aten::fft_ifftshift(Tensor self, int[1]? dim=None) -> Tensor").rule(since(9), shift<true>);
  const std::string signature =
      "(int n, float d=1., *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None) "
      "-> Tensor";
  pack.op("aten::fft_fftfreq" + signature).rule(since(9), frequencies<false>);
  pack.op("aten::fft_rfftfreq" + signature).rule(since(9), frequencies<true>);
}

}  // namespace opweave::opset9::fft_rules
